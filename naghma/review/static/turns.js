// Runs the user's actions one after another, so that none is lost or overtaken while a request is under way.

import { byId } from "./dom.js";
import { sentence } from "./format.js";
import { say, warn } from "./notice.js";

const SLOW_MS = 1500;
const WAITING = "Waiting for the server…";
let last = Promise.resolve();
let pending = 0;
let begun = 0;

export const busy = () => pending > 0;

// A function that tells whether an action has begun since this call, which makes what was fetched meanwhile stale.
export function watchTurns() {
  const then = begun;
  return () => begun !== then;
}

async function run(action) {
  const timer = setTimeout(() => warn(WAITING), SLOW_MS);
  try {
    await action();
  } catch (error) {
    warn(sentence(error.message));
  }
  clearTimeout(timer);
  if (byId("notice").textContent === WAITING) say();
  pending -= 1;
  document.body.ariaBusy = String(busy());
  if (!busy()) document.dispatchEvent(new Event("idle"));
}

export function inTurn(action) {
  pending += 1;
  begun += 1;
  document.body.ariaBusy = "true";
  last = last.then(() => run(action));
}
