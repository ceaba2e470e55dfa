// Presses the button that shows the key. Keys go by their place on the keyboard, so they work under any layout.

import { byId } from "./dom.js";
import { busy } from "./turns.js";

// Keys that were pressed during a request, to be carried out in order after it.
const held = [];

function buttonFor(code) {
  const buttons = [...document.querySelectorAll("[data-key]")];
  return buttons.find((each) => each.dataset.key.split(" ").includes(code) && each.offsetParent);
}

function onKey(event) {
  const { target, code, key } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (target.matches("input, select")) {
    if (key === "Escape") target.blur();
    return;
  }
  // Someone who has tabbed to a button expects it to take its usual keys.
  if (target.matches("button") && (key === "Enter" || key === " ")) return;
  const button = buttonFor(code);
  if (!button && code !== "KeyN") return;
  event.preventDefault();
  if (event.repeat) return;
  if (!button) byId("typed").focus();
  // A deciding key is not held, since it would decide a passage that has not been heard. Its button says so.
  else if (busy() && !("decides" in button.dataset)) held.push(code);
  else button.click();
}

export function listenToKeys() {
  document.addEventListener("keydown", onKey);
  document.addEventListener("idle", () => {
    while (held.length && !busy()) buttonFor(held.shift())?.click();
  });
  // Or the next Enter would press the clicked button again.
  document.addEventListener("pointerup", (event) => event.target.closest("button")?.blur());
}
