// The buttons and fields that answer the question. They decide only what the user has had time to see.

import { labelOf, namesIn, SEPARATOR } from "./boundary.js";
import { byId, keyed, make, named } from "./dom.js";
import { warn } from "./notice.js";
import { samePassage } from "./place.js";
import { busy } from "./turns.js";

// A press this soon after a question appeared was meant for the one before.
const SETTLING_MS = 400;
const typed = byId("typed");
const note = byId("note");
let item = null;
let options = [];
// Where a label lists several instruments: those that are ticked, or null until a tick is changed.
let ticked = null;
let settling = null;
let decide = null;

const asked = ({ task, seen, labels, guess }) => JSON.stringify([task, seen, labels, guess]);
const ticks = () => ticked ?? (item.labels.length > 1 ? [] : namesIn(item.labels[0]));
const edited = () => typed.value.trim() || (ticked && labelOf(ticked));
const labelled = (label) => ({ passages: [{ start_s: item.start_s, end_s: item.end_s, label }] });

function answer(event, given) {
  // The second click of a double click.
  if (event.detail > 1) return;
  if (busy() || settling)
    return warn("Not recorded: you pressed before this question was ready. Listen, then press again.");
  document.activeElement.blur();
  decide(item, { ...given, note: note.value });
}

function deciding(codes, key, className, given, ...children) {
  const button = keyed(
    codes,
    key,
    { className, onclick: (event) => answer(event, given) },
    make("span", {}, ...children),
  );
  button.dataset.decides = "";
  return button;
}

const digit = (at) => [`Digit${at + 1} Numpad${at + 1}`, at + 1];
const enter = (given, ...children) => deciding("Enter NumpadEnter", "Enter", "confirm", given, ...children);

function confirmButton() {
  if (edited()) return [enter(labelled(edited()), "Save ", named(edited()))];
  if (ticked || !item.labels.length) return [];
  const what = item.labels.length > 1 ? "as the timeline shows" : named(item.labels[0]);
  return [enter({ passages: item.confirm }, item.given ? "Keep " : "Yes, ", what)];
}

function optionButton(name, at) {
  if (!item.several) {
    const all = item.labels.length > 1 ? "All " : "";
    return deciding(...digit(at), name === item.guess && !all ? "suggested" : "", labelled(name), all, named(name));
  }
  const onclick = () => {
    ticked = ticks().includes(name) ? ticks().filter((each) => each !== name) : [...ticks(), name];
    typed.value = "";
    draw();
  };
  return keyed(...digit(at), { onclick, ariaPressed: String(ticks().includes(name)) }, named(name));
}

function draw() {
  byId("choices").replaceChildren(...confirmButton(), ...options.map(optionButton));
}

// Asks whether a typed name that is no class yet means one of the `known` classes that are spelt like it.
export function offerClasses({ unknown, known, label }, created) {
  const instead = (name) =>
    item.several ? labelOf(namesIn(label).map((each) => (each === unknown ? name : each))) : name;
  const use = (name) => [{ ...labelled(instead(name)), created }, "Use ", named(name)];
  byId("choices").replaceChildren(
    enter(...use(known[0])),
    deciding(
      ...digit(0),
      "",
      { ...labelled(label), created: [...created, unknown] },
      "Make the new class ",
      named(unknown),
    ),
    ...known.slice(1).map((name, at) => deciding(...digit(at + 1), "", ...use(name))),
  );
  warn("Not saved yet: ", named(unknown), " is not a class. Did you mean ", named(known[0]), "?");
  settle();
}

function settle() {
  clearTimeout(settling);
  byId("choices").ariaDisabled = "true";
  settling = setTimeout(() => {
    settling = null;
    byId("choices").ariaDisabled = "false";
  }, SETTLING_MS);
}

// Empties the fields, and returns a function that puts their text back.
export function clearFields() {
  const before = [typed.value, note.value];
  typed.value = note.value = "";
  return () => {
    [typed.value, note.value] = before;
    draw();
  };
}

export function showChoices(shown) {
  const same = item && samePassage(item, shown) && item.task === shown.task;
  const unchanged = same && asked(item) === asked(shown);
  const confirmsSame = unchanged && JSON.stringify(item.confirm) === JSON.stringify(shown.confirm);
  // After a refit the digits keep their meaning, unless the question has changed.
  const kept = unchanged && options.length === shown.options.length;
  if (!same || item.seen !== shown.seen) ticked = null;
  item = shown;
  byId("fields").hidden = item.excluded;
  typed.placeholder = item.several ? "Type all that play, as voice; tabla" : "Type a class, then Enter";
  if (!kept && !ticked) options = unchanged ? [...new Set([...options, ...item.options])].slice(0, 9) : item.options;
  if (!kept || !confirmsSame) draw();
  if (!unchanged) settle();
}

// `onDecision(item, answer)` records an answer.
export function setUpChoices(onDecision) {
  decide = onDecision;
  typed.oninput = draw;
  typed.onfocus = () => {
    if (item.several && !typed.value && ticked?.length) typed.value = labelOf(ticked) + SEPARATOR;
  };
  typed.onkeydown = (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    // Or the page's own handler would take the same Enter for a second answer.
    event.stopPropagation();
    if (typed.value.trim()) answer(event, labelled(typed.value));
    else typed.blur();
  };
  note.onkeydown = (event) => {
    if (event.key === "Enter" && !event.isComposing) note.blur();
  };
  byId("exclude").onclick = (event) => answer(event, { action: "exclude" });
}

export const cannotTell = (event) => answer(event, { action: "cannot_tell" });
