// A recording's timeline: its pieces and a row for each task. Dragging selects a passage or moves a boundary.

import { movedBoundary } from "./boundary.js";
import { byId, make, named, stretch } from "./dom.js";
import { between, onPress } from "./drag.js";
import { clock, colour, parseClock, times } from "./format.js";
import { warn } from "./notice.js";
import { now, seek } from "./player.js";

// A shorter recording is seen whole in the spectrogram, and has a timeline only if its labels change.
const SHORTEST_S = 12;
const RULER_STEPS_S = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200];
const RULER_MARK_PX = 70;
const MOST_ZOOM = 64;
// What each drawn block stands for: `{task, segment}`, and `side` too for a boundary's handle.
const meanings = new WeakMap();
let item = null;
let zoom = 1;

const whole = () => ({ start_s: 0, end_s: item.duration_s });

function ruler() {
  const most = (zoom * byId("scroller").clientWidth) / RULER_MARK_PX;
  const step = RULER_STEPS_S.find((each) => item.duration_s / each <= most) ?? RULER_STEPS_S.at(-1);
  const marks = Array.from({ length: Math.ceil(item.duration_s / step) }, (_, at) => {
    const passage = { start_s: at * step, end_s: Math.min((at + 1) * step, item.duration_s) };
    return stretch(make("span", {}, clock(passage.start_s)), passage, whole());
  });
  return make("div", { className: "lane ruler" }, ...marks);
}

function block(task, segment, className, text) {
  const title = [times(segment), text, segment.status !== text && segment.status].filter(Boolean).join("\n");
  const element = stretch(make("div", { className, title }, named(text)), segment, whole());
  meanings.set(element, { task, segment });
  return element;
}

function segmentBlock(task, segment) {
  const element = block(task, segment, `segment ${segment.status}`, segment.label);
  element.style.setProperty("--colour", colour(segment.label));
  if (task !== item.task) return element;
  for (const side of ["start_s", "end_s"]) {
    const handle = make("i", { className: `handle ${side}`, title: "Drag to move this boundary" });
    meanings.set(handle, { task, segment, side });
    element.append(handle);
  }
  return element;
}

function showSelection(passage) {
  const selected = passage.start_s !== null;
  byId("track-selection").hidden = !selected;
  stretch(byId("track-selection"), passage, whole());
  byId("from").value = clock(passage.start_s ?? 0);
  byId("to").value = clock(Math.ceil(passage.end_s ?? item.duration_s));
  byId("whole").hidden = !selected;
}

function drawLanes() {
  const pieces = item.pieces.map((piece) => block(item.task, piece, "piece", `Piece ${piece.piece}`));
  const setAside = item.set_aside.map((segment) => block(item.task, segment, "set-aside", segment.label));
  const rows = [{ name: "pieces", lanes: [[...pieces, ...setAside]] }].concat(
    item.timeline.map(({ task, lanes }) => ({
      name: task,
      lanes: lanes.map((lane) => lane.map((segment) => segmentBlock(task, segment))),
    })),
  );
  const names = rows.flatMap(({ name, lanes }) =>
    lanes.map((_, at) => make("div", { className: name === item.task ? "lane current" : "lane" }, at ? "" : name)),
  );
  byId("lane-names").replaceChildren(make("div", { className: "lane ruler" }), ...names);
  byId("lanes").replaceChildren(
    ruler(),
    ...rows.flatMap(({ lanes }) => lanes.map((lane) => make("div", { className: "lane" }, ...lane))),
  );
  byId("track").style.width = `${100 * zoom}%`;
}

export function showTimeline(shown) {
  const moved = shown.file !== item?.file || shown.start_s !== item.start_s || shown.end_s !== item.end_s;
  if (shown.file !== item?.file) zoom = 1;
  item = shown;
  const brief = item.duration_s < SHORTEST_S && item.stretches.length < 2;
  byId("timeline").hidden = brief;
  byId("passage").hidden = brief && item.start_s === null;
  byId("zoom").hidden = item.duration_s <= item.excerpt_s;
  drawLanes();
  if (moved) showSelection(item);
}

function zoomBy(factor) {
  zoom = Math.max(1, Math.min(MOST_ZOOM, zoom * factor));
  drawLanes();
  const scroller = byId("scroller");
  scroller.scrollLeft = (scroller.scrollWidth * now()) / item.duration_s - scroller.clientWidth / 2;
}

function boundaryPress({ segment, side }, record) {
  // A refit may replace the timeline during the drag. The move is about the one that was seen.
  const seen = item;
  const moved = (seconds) => {
    const rounded = Math.min(Math.round(seconds), seen.duration_s);
    return side === "end_s" ? Math.max(rounded, segment.start_s) : Math.min(rounded, segment.end_s);
  };
  return {
    click: () => seek(segment[side] - 3),
    move: (to) =>
      showSelection({ start_s: Math.min(segment[side], moved(to)), end_s: Math.max(segment[side], moved(to)) }),
    drop: (to) => {
      showSelection(item);
      if (moved(to) !== segment[side])
        record(seen, movedBoundary(seen.stretches, segment, side, moved(to), seen.several));
    },
  };
}

function selectTyped(select) {
  const [from, to] = [parseClock(byId("from").value), parseClock(byId("to").value)];
  if (from < to && from < item.duration_s) select(between(from, to, item.duration_s));
  else warn(`Type two times such as 1:30, in order, between 0:00 and ${clock(item.duration_s)}.`);
}

// `select(passage)` opens a passage, in `passage.task` if it has one. `record(item, passages)` saves a moved boundary.
export function setUpTimeline({ select, record }) {
  onPress(byId("track"), whole, (target, from) => {
    const meaning = meanings.get(target.closest(".handle, .segment, .piece"));
    if (meaning?.side) return boundaryPress(meaning, record);
    return {
      click: () =>
        meaning
          ? select({ task: meaning.task, start_s: meaning.segment.start_s, end_s: meaning.segment.end_s })
          : seek(from),
      move: (to) => showSelection(between(from, to, item.duration_s)),
      drop: (to) => select(between(from, to, item.duration_s)),
    };
  });
  byId("passage").onkeydown = (event) => {
    if (event.key !== "Enter" || !event.target.matches("input")) return;
    event.target.blur();
    selectTyped(select);
  };
  byId("whole").onclick = () => select({ start_s: null, end_s: null });
  window.addEventListener("resize", () => item && drawLanes());
  byId("zoom-in").onclick = () => zoomBy(2);
  byId("zoom-out").onclick = () => zoomBy(1 / 2);
}
