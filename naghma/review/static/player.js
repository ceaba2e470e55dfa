// Plays a recording one excerpt at a time, with its spectrogram, and plays other recordings to compare with it.

import { byId, make } from "./dom.js";

const audio = byId("audio");
const other = byId("other");
let recording = null;
let start = 0;
let comparing = null;

function clock(seconds, tenths) {
  const whole = Math.floor(seconds);
  return tenths ? `${seconds.toFixed(1)} s` : `${Math.floor(whole / 60)}:${String(whole % 60).padStart(2, "0")}`;
}

function excerptStart({ duration_s, excerpt_s }, moment) {
  return Math.max(0, Math.min(Math.floor(moment), Math.ceil(duration_s - excerpt_s)));
}

export function address(kind, { row }, from) {
  return `${kind}/${row}?start=${from}`;
}

const excerptLength = () => Math.min(recording.excerpt_s, recording.duration_s - start);

// A browser refuses to play before the first key or click, and a new source cuts the last one short.
const play = (element) => element.play().catch(() => {});

function draw() {
  if (!recording) return;
  const short = recording.duration_s < 10;
  byId("cursor").style.left = `${Math.min(100, (100 * audio.currentTime) / excerptLength())}%`;
  byId("clock").value = `${clock(start + audio.currentTime, short)} / ${clock(recording.duration_s, short)}`;
  if (!byId("seek").matches(":active")) byId("seek").value = start + audio.currentTime;
  byId("play").lastChild.textContent = audio.paused ? "Play" : "Pause";
}

function follow() {
  draw();
  if (!audio.paused) requestAnimationFrame(follow);
}

function load(moment) {
  start = excerptStart(recording, moment);
  byId("unplayable").hidden = true;
  byId("picture").src = address("picture", recording, start);
  audio.src = address("sound", recording, start);
  audio.currentTime = moment - start;
}

function seek(moment) {
  moment = Math.max(0, Math.min(moment, recording.duration_s - 0.05));
  if (moment < start || moment >= start + excerptLength()) load(moment);
  else audio.currentTime = moment - start;
  play(audio);
}

function tick(hz, text, className = "") {
  const [low, high] = recording.band_hz;
  const mark = make("span", { className }, text);
  mark.style.bottom = `${(100 * Math.log(hz / low)) / Math.log(high / low)}%`;
  return hz > low && hz < high ? [mark] : [];
}

export function show(item) {
  recording = item;
  other.pause();
  if (!item) return audio.pause();
  const marks = item.pitch_track ? [100, 200, 400, 800] : [100, 300, 1000, 3000, 8000];
  byId("ticks").replaceChildren(
    ...marks.flatMap((hz) => tick(hz, hz < 1000 ? `${hz} Hz` : `${hz / 1000} kHz`)),
    ...(item.tonic_hz ? tick(item.tonic_hz, "tonic", "tonic") : []),
  );
  byId("seek").max = item.duration_s;
  byId("earlier").hidden = byId("later").hidden = item.duration_s <= item.excerpt_s;
  load(item.moment_s);
  play(audio);
  draw();
}

export function compare(neighbour, button) {
  if (comparing === button && !other.paused) return other.pause();
  comparing?.classList.remove("playing");
  comparing = button;
  const from = excerptStart(neighbour, neighbour.moment_s);
  other.src = address("sound", neighbour, from);
  other.currentTime = neighbour.moment_s - from;
  play(other);
}

export const thumbnail = (neighbour) => address("picture", neighbour, excerptStart(neighbour, neighbour.moment_s));

audio.onplay = () => {
  other.pause();
  follow();
};
audio.onpause = audio.onseeked = draw;
audio.onended = () => {
  const next = start + recording.excerpt_s;
  if (next < recording.duration_s - 1) seek(next);
};
audio.onerror = async () => {
  const source = audio.src;
  const why = await fetch(source).then(
    (response) => (response.ok ? "the browser refused it" : response.text()),
    () => "the server has stopped",
  );
  if (source !== audio.src) return;
  byId("unplayable").textContent = `This recording cannot be played: ${why}.`;
  byId("unplayable").hidden = false;
};
other.onplay = () => {
  audio.pause();
  comparing.classList.add("playing");
};
other.onpause = other.onerror = () => comparing?.classList.remove("playing");

byId("play").onclick = () => (audio.paused ? play(audio) : audio.pause());
byId("earlier").onclick = () => seek(start + audio.currentTime - recording.excerpt_s);
byId("later").onclick = () => seek(start + audio.currentTime + recording.excerpt_s);
byId("seek").onchange = (event) => seek(event.target.valueAsNumber);
byId("picture").onclick = (event) => seek(start + (excerptLength() * event.offsetX) / event.target.clientWidth);
