// The head of the page and the advice above the list: where the archive stands, and what to do next.

import { byId, make, named, setOptions } from "./dom.js";
import { baseName, colour, counted, number, percent, sentence, times } from "./format.js";
import { place } from "./place.js";

const interval = ({ accuracy, low, high }) => `${percent(accuracy)} (${percent(low)} to ${percent(high)})`;

function figures({ counts, classes, estimate, measured }) {
  const { given, sure, unsure } = counts;
  const all = Object.values(counts).reduce((sum, count) => sum + count, 0);
  const guessed = sure + unsure ? `, ${number(sure)} sure and ${number(unsure)} unsure guesses` : "";
  return [
    `${counted(all, "recording")}: ${number(given)} labelled${guessed}. ${number(classes.length)} ${classes.length === 1 ? "class" : "classes"}.`,
    estimate.accuracy === undefined
      ? guessed && " Accuracy cannot be estimated yet."
      : ` Estimated accuracy ${interval(estimate)}.`,
    measured.answers ? ` Measured: ${measured.right} of ${measured.answers} right, ${interval(measured)}.` : "",
  ].join("");
}

function suspectAdvice({ wrong, low, high, judged }) {
  if (!judged) return "There are too few labels to tell which are wrong.";
  return `About ${number(wrong)} of ${number(judged)} labels seem wrong (likely ${number(low)} to ${number(high)}).`;
}

function sampleAdvice({ answers, right, untold }) {
  const so = answers ? `${right} of ${answers} right so far` : "No answers yet";
  return `${so}${untold ? `; you could not tell ${untold}` : ""}. Recordings come in a drawn order. Fifty answers measure the accuracy to about ten points.`;
}

function advice(state, total) {
  const like = { start_s: place.like_start_s, end_s: place.like_end_s };
  return {
    groups: ["The archive in groups of similar sound. Play a typical passage of each, and name what you hear."],
    map: ["Passages that sound alike lie close together. Click a dot to play it. Ringed dots are labelled."],
    recordings: [counted(total, "recording"), place.group === null ? "." : ` with a passage in group ${place.group}.`],
    next: ["Labels for these passages teach the most. The list is made anew after each answer."],
    suspect: [suspectAdvice(state.wrong)],
    sample: [sampleAdvice(state.measured)],
    decisions: [
      `${counted(total, "decision")}, newest first, kept in `,
      make("bdi", { title: state.corrections }, baseName(state.corrections)),
      ".",
    ],
    search: ["Most like ", named(baseName(place.like)), ` ${times(like)}`, ", with their similarity."],
  }[place.view];
}

function written({ running, error, current, possible }) {
  if (running) return ["Writing the tables and the report…"];
  if (error) return [`Not written: ${error}`];
  if (current) return ["The tables hold every decision."];
  return [possible ? "The tables lack your latest decisions." : "Run `dvc repro` to put your decisions in the tables."];
}

export function showProblem(text) {
  byId("problem").textContent = sentence(text);
  byId("problem").hidden = !text;
}

// `total` is the length of the list in view.
export function showSummary(state, total) {
  document.title = `${state.name} · naghma review`;
  byId("name").textContent = state.name;
  setOptions(byId("task"), state.tasks);
  byId("task").value = state.task;
  byId("task").hidden = state.tasks.length < 2;
  for (const tab of document.querySelectorAll("nav button")) tab.ariaCurrent = String(tab.dataset.view === place.view);

  byId("figures").textContent = figures(state);
  byId("figures").title = state.no_estimate;
  byId("fitting").textContent = state.fitting ? "Updating the guesses…" : "Guesses are up to date.";
  byId("written").replaceChildren(...written(state.writing));
  byId("write").hidden = !state.writing.possible;
  byId("write").disabled = state.writing.running;
  showProblem(state.problem);

  state.classes.forEach(colour);
  setOptions(byId("classes"), state.classes);
  setOptions(byId("filter-label"), state.classes, "Any class");
  byId("filter-label").value = place.label;
  byId("advice").replaceChildren(...advice(state, total));
}
