// Draws the page for the current place, and keeps it current while the server refits or another tab decides.

import { get } from "./api.js";
import { clearFields, showChoices } from "./choices.js";
import { byId, named } from "./dom.js";
import { drawList, findRow, loadList, scrollToRow } from "./list.js";
import { loadMap, markOpenDot } from "./map.js";
import { warn } from "./notice.js";
import { listQuery, NO_PASSAGE, passageOf, place, samePassage, setPlace } from "./place.js";
import { showPlayer } from "./player.js";
import { described, showQuestion } from "./question.js";
import { showProblem, showSummary } from "./summary.js";
import { showTimeline } from "./timeline.js";
import { busy, inTurn, watchTurns } from "./turns.js";

const POLL_MS = 300;
const POLL_TIMEOUT_MS = 10_000;
const QUEUES = ["groups", "next", "suspect", "sample"];
const NOTHING_OPEN = {
  groups: "Every group has a name. Go on under Label next.",
  map: "Click a dot to play it.",
  recordings: "Choose a recording from the list.",
  next: "There is nothing more to ask about.",
  suspect: "There are no more labels to check.",
  sample: "There is no guess to check. Guesses appear once two classes have a label.",
  decisions: "Choose a decision to hear its recording.",
  search: "Choose a passage from the list.",
};
let state = null;
let total = 0;
let listed = "";
let item = null;

// The server's revision changes with each decision, refit and rerun. The body holds the one that is drawn.
const drawn = document.body.dataset;

export const openItem = () => item;
export const inQueue = () => QUEUES.includes(place.view);

async function loadView() {
  byId("columns").dataset.view = place.view;
  byId("filters").hidden = place.view !== "recordings";
  byId("map").hidden = place.view !== "map";
  byId("list").hidden = place.view === "map";
  if (document.activeElement !== byId("find")) byId("find").value = place.find;
  byId("filter-status").value = place.status;
  byId("skip").lastChild.textContent = place.view === "sample" ? "Cannot tell" : "Skip";
  byId("skip").toggleAttribute("data-decides", place.view === "sample");
  listed = JSON.stringify(listQuery());
  total = await (place.view === "map" ? loadMap() : loadList());
  showSummary(state, total);
}

const fetchItem = () => (place.file ? get("item", { task: place.task, view: place.view, ...passageOf(place) }) : null);

function showItem(shown) {
  const moved = !shown || !item || !samePassage(shown, item);
  item = shown;
  byId("item").hidden = !item;
  byId("nothing").hidden = Boolean(item);
  byId("nothing").textContent = place.file ? "This passage cannot be opened." : NOTHING_OPEN[place.view];
  if (item) {
    showQuestion(item);
    showTimeline(item);
    showChoices(item);
  }
  if (moved) showPlayer(item);
}

// Fetches the figures and the list anew, as after a decision.
export async function reload() {
  state = await get("state", { task: place.task, view: place.view });
  drawn.revision = state.revision;
  setPlace({ task: state.task, view: place.view in NOTHING_OPEN ? place.view : state.first_view });
  await loadView();
}

// Shows the passage that the place names, or none if that fails, so that no decision goes to the one before.
export async function showPassage() {
  try {
    showItem(await fetchItem());
  } catch (error) {
    showItem(null);
    throw error;
  }
  if (place.view === "map") markOpenDot();
  else await drawList();
}

// Opens a row of the list, or nothing for null.
export async function openRowOrNothing(row, options) {
  setPlace(row ? passageOf(row) : NO_PASSAGE, options);
  if (row) scrollToRow(row);
  await showPassage();
}

// Draws the current place. A queue with nothing open begins at its first question.
export async function show() {
  if (listed !== JSON.stringify(listQuery())) await reload();
  if (place.file || !inQueue()) await showPassage();
  else await openRowOrNothing(await findRow(0, (row) => !row.decided));
}

export function go(changes) {
  if (changes.file !== undefined && changes.file !== place.file) clearFields();
  inTurn(async () => {
    setPlace(changes, { remember: true });
    await show();
  });
}

export function warnOfChange({ file, latest }) {
  const what = latest
    ? [": ", ...described(latest), ...(latest.who ? [", by ", named(latest.who)] : [])]
    : [": a decision was taken back"];
  return [named(file), " was changed elsewhere", ...what, "."];
}

// Brings the page up to date without holding up the user, and gives way if the user acts meanwhile.
async function refresh() {
  const overtaken = watchTurns();
  const fresh = await get("state", { task: place.task, view: place.view }, POLL_TIMEOUT_MS);
  if (overtaken()) return;
  state = fresh;
  if (String(fresh.revision) !== drawn.revision) {
    // A rerun may have dropped the open recording.
    const [shown] = await Promise.all([fetchItem()?.catch(() => null), loadView()]);
    if (overtaken()) return;
    if (shown && item && shown.seen !== item.seen) warn(...warnOfChange(shown));
    showItem(shown ?? null);
    drawn.revision = fresh.revision;
    if (!place.file && inQueue()) inTurn(show);
  }
  showSummary(state, total);
}

export async function keepCurrent() {
  if (state && !busy() && !document.hidden) await refresh().catch((error) => showProblem(error.message));
  setTimeout(keepCurrent, POLL_MS);
}
