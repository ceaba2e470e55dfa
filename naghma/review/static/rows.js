// How each view draws a row of its list.

import { byId, make, named } from "./dom.js";
import { baseName, chance, counted, times } from "./format.js";
import { place, samePassage } from "./place.js";
import { described } from "./question.js";

const button = (properties, ...children) => make("button", { type: "button", ...properties }, ...children);
const fileName = (row) =>
  make("span", { className: "name" }, named(baseName(row.file)), " ", make("small", {}, times(row)));

function opening(row, open, ...children) {
  const ariaCurrent = String(samePassage(row, place));
  return button(
    {
      className: "opens",
      title: [row.file, row.label].filter(Boolean).join("\n"),
      ariaCurrent,
      onclick: () => open(row),
    },
    ...children,
  );
}

function labelled({ label, status, suggested }) {
  if (!label) return [status === "none" ? "" : status];
  return [
    named(label),
    status === "given" ? "" : "?",
    ...(suggested && suggested !== label ? [" → ", named(suggested), "?"] : []),
  ];
}

function passageRow(row, { open }) {
  const figure = row.score === null ? "" : place.view === "search" ? row.score.toFixed(2) : chance(row.score);
  const mark = row.decided ? (row.status === "excluded" ? "✕" : "✓") : figure;
  const parts = [fileName(row), make("span", { className: "mark" }, mark), make("small", {}, ...labelled(row))];
  return make("li", { className: row.decided ? "decided" : "" }, opening(row, open, ...parts));
}

function groupRow(row, { open, showGroup }) {
  const typical = row.typical.map((passage) =>
    opening(
      passage,
      open,
      passage.status === "given" ? "✓ " : "▶ ",
      make("span", { className: "name" }, ...(passage.label ? labelled(passage) : ["Play"])),
    ),
  );
  const members = button(
    { className: "link", onclick: () => showGroup(row.group) },
    counted(row.recordings, "recording"),
  );
  const heading = make("p", {}, make("b", {}, `Group ${row.group}`), members);
  return make("li", { className: "group" }, heading, make("div", {}, ...typical));
}

function decisionRow(row, { open, takeBack }) {
  const date = new Date(row.when);
  // A date that was typed by hand is shown as it was typed.
  const when = /Z$/.test(row.when)
    ? date.toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" })
    : row.when;
  const task = row.task && !byId("task").hidden ? `${row.task}: ` : "";
  const lines = [
    make("span", { className: "name" }, named(baseName(row.file))),
    make("span", { className: "change" }, task, ...described(row)),
    make("small", {}, named(row.who), row.who && when ? ", " : "", when),
    make("small", {}, named(row.reason)),
  ];
  const opens = opening(row, open, ...lines);
  opens.title = [row.file, ...lines.slice(1).map((line) => line.textContent)].join("\n");
  const undo = row.in_force
    ? button({ className: "link", onclick: () => takeBack(row.id) }, "Take back")
    : make("small", {}, "taken back");
  return make("li", { className: row.in_force ? "decision" : "decision undone" }, opens, undo);
}

// `actions` holds `open(passage)`, `showGroup(number)` and `takeBack(id)`.
export const rowElement = (row, actions) =>
  (row.typical ? groupRow : row.changes ? decisionRow : passageRow)(row, actions);
