// Connects the page's controls to what they do, and starts it.

import { post } from "./api.js";
import { cannotTell, setUpChoices } from "./choices.js";
import { decide, moveBoundary, skip, takeBack, undo } from "./decisions.js";
import { byId } from "./dom.js";
import { listenToKeys } from "./keys.js";
import { setUpList } from "./list.js";
import { setUpMap } from "./map.js";
import { go, keepCurrent, openItem, reload, show } from "./page.js";
import { NO_FILTERS, NO_PASSAGE, passageOf, place, readAddress, setPlace } from "./place.js";
import { setUpPlayer } from "./player.js";
import { rowElement } from "./rows.js";
import { showProblem } from "./summary.js";
import { setUpTimeline } from "./timeline.js";
import { inTurn } from "./turns.js";

const open = (passage) => go({ ...passageOf(passage), ...(passage.task ? { task: passage.task } : {}) });
const showGroup = (group) => go({ ...NO_FILTERS, view: "recordings", group });

function filter() {
  inTurn(async () => {
    setPlace({
      find: byId("find").value,
      label: byId("filter-label").value,
      status: byId("filter-status").value,
      top: null,
    });
    await show();
  });
}

function findSimilar() {
  const { file, start_s, end_s } = place;
  go({ ...NO_FILTERS, view: "search", like: file, like_start_s: start_s, like_end_s: end_s });
}

setUpList(
  (row) => rowElement(row, { open, showGroup, takeBack }),
  (error) => showProblem(error.message),
);
setUpMap(open);
setUpPlayer(go);
setUpTimeline({ select: go, record: moveBoundary });
setUpChoices(decide);
listenToKeys();

for (const tab of document.querySelectorAll("nav button")) {
  tab.onclick = () => go({ ...NO_FILTERS, ...NO_PASSAGE, view: tab.dataset.view });
}
byId("task").onchange = ({ target }) => {
  target.blur();
  go({ task: target.value, label: "", group: null, top: null });
};
byId("find").oninput = byId("filter-label").onchange = byId("filter-status").onchange = filter;
byId("similar").onclick = findSimilar;
byId("write").onclick = () => inTurn(() => post("write", {}).then(reload));
byId("back").onclick = () => history.state?.own && history.back();
byId("skip").onclick = (event) => (place.view !== "sample" ? skip() : openItem() && cannotTell(event));
byId("undo").onclick = undo;

window.onpopstate = () =>
  inTurn(async () => {
    readAddress();
    await show();
  });
window.onpopstate();
keepCurrent();
