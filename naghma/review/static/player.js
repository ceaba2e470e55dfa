// Plays a recording one excerpt at a time, with its spectrogram, and plays other passages to compare with it.

import { url } from "./api.js";
import { byId, make, stretch } from "./dom.js";
import { between, onPress } from "./drag.js";
import { clock } from "./format.js";

const CURSOR_MS = 50;
const audio = byId("audio");
const other = byId("other");
const picture = byId("picture");
let item = null;
let excerpt = null;
let stopAt = null;
let comparing = null;
let following = null;

function excerptAround({ duration_s, excerpt_s }, moment) {
  const start_s = Math.max(0, Math.min(Math.floor(moment), Math.ceil(duration_s - excerpt_s)));
  return { start_s, end_s: Math.min(start_s + excerpt_s, duration_s) };
}

const source = (kind, { file }, { start_s }) => url(kind, { file, start_s });
export const now = () => excerpt.start_s + audio.currentTime;

// A browser refuses to play before the first key or click, and a new source cuts the last one short.
const play = (element) => element.play().catch(() => {});

function showSelection(passage) {
  byId("screen-selection").hidden = passage.start_s === null;
  stretch(byId("screen-selection"), passage, excerpt);
}

function draw() {
  if (!item) return;
  const time = item.duration_s < 10 ? (seconds) => `${seconds.toFixed(1)} s` : clock;
  const cursor = { start_s: now(), end_s: now() };
  stretch(byId("screen-cursor"), cursor, excerpt);
  stretch(byId("track-cursor"), cursor, { start_s: 0, end_s: item.duration_s });
  byId("clock").value = `${time(now())} / ${time(item.duration_s)}`;
  byId("play").lastChild.textContent = audio.paused ? "Play" : "Pause";
}

function follow() {
  draw();
  clearTimeout(following);
  if (!audio.paused) following = setTimeout(follow, CURSOR_MS);
}

function load(moment) {
  excerpt = excerptAround(item, moment);
  byId("unplayable").hidden = true;
  // A browser shows the old picture until the new one has arrived.
  picture.classList.remove("loaded");
  picture.src = source("picture", item, excerpt);
  audio.src = source("sound", item, excerpt);
}

// Plays from `moment`, to the end of the selected passage if the moment lies in it.
export function seek(wanted) {
  const moment = Math.max(0, Math.min(wanted, item.duration_s - 0.05));
  const until = item.start_s === moment ? Math.min(item.end_s, moment + item.excerpt_s) : moment + 0.01;
  if (!excerpt || moment < excerpt.start_s || until > excerpt.end_s) load(moment);
  audio.currentTime = moment - excerpt.start_s;
  stopAt = item.start_s !== null && moment < item.end_s ? item.end_s : null;
  showSelection(item);
  drawTicks(moment);
  play(audio);
  draw();
}

function tick(hz, text, className = "") {
  const [low, high] = item.band_hz;
  const mark = make("span", { className }, text);
  mark.style.bottom = `${(100 * Math.log(hz / low)) / Math.log(high / low)}%`;
  return hz > low && hz < high ? [mark] : [];
}

// The scale of frequencies, with the tonic of the piece that plays at `moment`.
function drawTicks(moment) {
  const marks = item.pitch_track ? [100, 200, 400, 800] : [100, 300, 1000, 3000, 8000];
  const tonic_hz = item.pieces.find(({ end_s }) => moment < end_s)?.tonic_hz;
  byId("ticks").replaceChildren(
    ...marks.flatMap((hz) => tick(hz, hz < 1000 ? `${hz} Hz` : `${hz / 1000} kHz`)),
    ...(tonic_hz ? tick(tonic_hz, "tonic", "tonic") : []),
  );
}

// Opens `shown`, or nothing for null, and plays it.
export function showPlayer(shown) {
  if (shown?.file !== item?.file) excerpt = null;
  item = shown;
  other.pause();
  if (!item) return audio.pause();
  byId("earlier").hidden = byId("later").hidden = item.duration_s <= item.excerpt_s;
  seek(item.moment_s);
}

export function compare(neighbour, button) {
  if (comparing === button && !other.paused) return other.pause();
  comparing?.classList.remove("playing");
  comparing = button;
  const around = excerptAround(neighbour, neighbour.moment_s);
  other.src = source("sound", neighbour, around);
  other.currentTime = neighbour.moment_s - around.start_s;
  play(other);
}

export const thumbnail = (neighbour) => source("picture", neighbour, excerptAround(neighbour, neighbour.moment_s));

async function explainSilence() {
  const failed = audio.src;
  const why = await fetch(failed).then(
    (response) => (response.ok ? "the browser refused it" : response.text()),
    () => "the server has stopped",
  );
  if (failed !== audio.src) return;
  byId("unplayable").textContent = `This recording cannot be played: ${why}.`;
  byId("unplayable").hidden = false;
}

function playOrPause() {
  if (!audio.paused) audio.pause();
  else if (item.start_s !== null && now() >= item.end_s - 0.05) seek(item.start_s);
  else play(audio);
}

// `select(passage)` is called when a passage has been dragged out on the spectrogram.
export function setUpPlayer(select) {
  picture.onload = () => picture.classList.add("loaded");
  audio.onplay = () => {
    other.pause();
    follow();
  };
  audio.onpause = audio.onseeked = draw;
  audio.ontimeupdate = () => {
    if (stopAt !== null && now() >= stopAt) audio.pause();
  };
  audio.onended = () => {
    if (item && excerpt.end_s < (stopAt ?? item.duration_s) - 1) seek(excerpt.end_s);
  };
  audio.onerror = explainSilence;
  other.onplay = () => {
    audio.pause();
    comparing.classList.add("playing");
  };
  other.onpause = other.onerror = () => comparing?.classList.remove("playing");

  byId("play").onclick = playOrPause;
  byId("earlier").onclick = () => seek(now() - item.excerpt_s);
  byId("later").onclick = () => seek(now() + item.excerpt_s);
  onPress(
    byId("screen"),
    () => excerpt,
    (_, from) => ({
      click: () => seek(from),
      move: (to) => showSelection(between(from, to, item.duration_s)),
      drop: (to) => select(between(from, to, item.duration_s)),
    }),
  );
}
