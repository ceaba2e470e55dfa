// Records a decision, takes one back, and moves on to the next question.

import { NoAnswer, post } from "./api.js";
import { clearFields, offerClasses } from "./choices.js";
import { joined, named } from "./dom.js";
import { baseName } from "./format.js";
import { findRow, openRow } from "./list.js";
import { say, warn } from "./notice.js";
import { go, openItem, openRowOrNothing, reload, showPassage, warnOfChange } from "./page.js";
import { NO_FILTERS, passageOf, place, samePassage, setPlace } from "./place.js";
import { described } from "./question.js";
import { inTurn } from "./turns.js";

// The order of these views changes with each answer, so their next question is the first that is open.
const REORDERED = ["next", "sample"];
const skipped = [];
// The last request that got no answer. If the user repeats it, it keeps its id and is recorded once.
let unanswered = null;

// Undo takes back only what was done in this tab: its decisions, and its skips.
const undoable = () => JSON.parse(sessionStorage.getItem("undoable") ?? "[]");
const setUndoable = (steps) => sessionStorage.setItem("undoable", JSON.stringify(steps));
const remember = (step) => setUndoable([...undoable(), step]);

const stillOpen = (row) => !row.decided && !skipped.some((each) => each.view === place.view && samePassage(each, row));

async function following(row) {
  if (REORDERED.includes(place.view)) return findRow(0, (each) => stillOpen(each) && !samePassage(each, place));
  return findRow(row ? row.position + 1 : 0, place.view === "recordings" ? () => true : stillOpen);
}

async function send(body) {
  const content = JSON.stringify(body);
  // The letter keeps a spreadsheet from taking the id for a number.
  const id =
    unanswered?.content === content ? unanswered.id : `d${crypto.randomUUID().replaceAll("-", "").slice(0, 12)}`;
  unanswered = { content, id };
  const reply = await post("decide", { ...body, id });
  unanswered = null;
  return reply;
}

async function save(item, answer, { stay }) {
  const restoreFields = clearFields();
  const row = stay || ["map", "decisions"].includes(place.view) ? null : await openRow();
  // Found first, since a refit may take the decided row out of the list.
  let next = row && (await following(row));
  const { task, file, seen, guess } = item;
  let reply;
  try {
    reply = await send({
      task,
      file,
      seen,
      guess,
      view: place.view,
      ...answer,
    });
  } catch (error) {
    restoreFields();
    throw new Error(`${error instanceof NoAnswer ? "perhaps not saved" : "not saved"}: ${error.message}`);
  }
  if (reply.unknown) {
    restoreFields();
    return offerClasses(reply, answer.created ?? []);
  }
  await reload();
  if (reply.stale) {
    await showPassage();
    restoreFields();
    return warn("Not saved: ", ...warnOfChange(openItem()), " Decide again if you disagree.");
  }
  if (reply.decision) remember({ id: reply.decision.id, place: { ...place } });
  if (REORDERED.includes(place.view) && row) next = await following(row);
  await (row && (next || place.view !== "recordings") ? openRowOrNothing(next, { remember: true }) : showPassage());
  const news = reply.created.length ? [" New class: ", ...joined(reply.created.map(named), ", "), "."] : [];
  if (reply.decision) say("Saved ", named(baseName(file)), ": ", ...described(reply.decision), ".", ...news);
  else say("Nothing to save: ", named(baseName(file)), " already stands so.");
}

export const decide = (item, answer) => inTurn(() => save(item, answer, { stay: false }));
export const moveBoundary = (item, passages) =>
  inTurn(() => save(item, { passages, note: "boundary moved" }, { stay: true }));

export function skip() {
  clearFields();
  inTurn(async () => {
    if (!place.file || place.view === "map") return;
    const row = await openRow();
    skipped.push({ view: place.view, ...passageOf(row ?? place) });
    remember({ place: { ...place } });
    await openRowOrNothing(await following(row), { remember: true });
  });
}

async function takeBackNow(decision) {
  const reply = await post("take-back", { decision });
  await reload();
  await showPassage();
  if (reply.already) warn("That decision had already been taken back.");
  else say("Taken back, for ", named(baseName(reply.decision.file)), ": ", ...described(reply.decision), ".");
}

export const takeBack = (decision) => inTurn(() => takeBackNow(decision));

export function undo() {
  inTurn(async () => {
    const steps = undoable();
    const step = steps.pop();
    if (!step) {
      go({ ...NO_FILTERS, view: "decisions" });
      return warn("This tab has nothing to undo. Any earlier decision can be taken back from this list.");
    }
    setPlace(step.place, { remember: true });
    if (step.id) await takeBackNow(step.id);
    else {
      skipped.pop();
      await reload();
      await showPassage();
    }
    setUndoable(steps);
  });
}
