// The map: passages that sound alike lie near each other, and a click on a dot plays it.

import { get } from "./api.js";
import { byId, make, named } from "./dom.js";
import { colour, times } from "./format.js";
import { place, samePassage } from "./place.js";

const SVG = "http://www.w3.org/2000/svg";
const LEGEND_CLASSES = 30;
const passages = new WeakMap();

function circle(dot, byGroup, radius) {
  const element = document.createElementNS(SVG, "circle");
  const fill = colour(byGroup ? `group ${dot.group}` : dot.label);
  for (const [name, value] of Object.entries({
    cx: 100 * dot.x,
    cy: 100 * dot.y,
    r: radius,
    fill,
    class: dot.status,
  })) {
    element.setAttribute(name, value);
  }
  const title = document.createElementNS(SVG, "title");
  title.textContent = [dot.file, times(dot), dot.label, `Group ${dot.group}`].filter(Boolean).join("\n");
  element.append(title);
  passages.set(element, dot);
  return element;
}

function legendEntry(label) {
  const swatch = make("i", {});
  swatch.style.background = colour(label);
  return make("span", {}, swatch, named(label));
}

export function markOpenDot() {
  for (const element of byId("dots").children)
    element.classList.toggle("open", samePassage(passages.get(element), place));
}

// Fetches and draws the dots, and returns how many there are.
export async function loadMap() {
  const { dots } = await get("map", { task: place.task });
  const classes = [...new Set(dots.map(({ label }) => label).filter(Boolean))].sort();
  const byGroup = classes.length < 2;
  const radius = Math.max(0.7, Math.min(2, 20 / Math.sqrt(dots.length)));
  // Labelled passages are drawn last, so that no guess hides them.
  dots.sort((one, other) => (one.status === "given") - (other.status === "given"));
  byId("dots").replaceChildren(...dots.map((dot) => circle(dot, byGroup, radius)));
  byId("legend").replaceChildren(
    ...(byGroup ? ["Colours show the groups."] : classes.slice(0, LEGEND_CLASSES).map(legendEntry)),
  );
  markOpenDot();
  return dots.length;
}

export function setUpMap(open) {
  byId("dots").onclick = ({ target }) => passages.has(target) && open(passages.get(target));
}
