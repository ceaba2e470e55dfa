// The line at the foot of the page, which says what the last action did.

import { byId } from "./dom.js";

function show(kind, parts) {
  byId("notice").className = kind;
  byId("notice").replaceChildren(...parts);
}

export const say = (...parts) => show("", parts);
export const warn = (...parts) => show("warning", parts);
