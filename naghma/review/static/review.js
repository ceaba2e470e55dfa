// Draws the view that the server sends, and turns keys into requests. The page moves on only when one succeeds.

import { byId, make, named } from "./dom.js";
import { compare, show, thumbnail } from "./player.js";

const EXCLUDED = "(excluded)";
const COMPARE_KEYS = "QWER";
const tabs = [...document.querySelectorAll("nav button")];
const positions = {};
// Places skipped since the last decision. Undo returns to these before it takes a decision back.
let skipped = [];
let view = null;
let busy = false;

const number = (value) => value.toLocaleString("en");
const percent = (share) => (share > 0.99 ? ">99%" : share < 0.01 ? "<1%" : `${Math.round(100 * share)}%`);
const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}.`;

function complain(message) {
  byId("error").textContent = message;
  byId("error").hidden = !message;
}

async function request(path, body) {
  if (busy) return false;
  busy = true;
  document.body.ariaBusy = "true";
  try {
    const response = await fetch(path, body && { method: "POST", body: JSON.stringify(body) });
    if (!response.ok) throw new Error(await response.text());
    view = await response.json();
    complain("");
    draw();
    return true;
  } catch (error) {
    const why = error instanceof TypeError ? "the server does not answer; start `naghma review` again" : error.message;
    complain(`${body ? "Not saved" : "Not loaded"}: ${why}`);
    return false;
  } finally {
    busy = false;
    document.body.ariaBusy = "false";
  }
}

function go(queue, position) {
  return request(`view?queue=${queue}${position === undefined ? "" : `&position=${position}`}`);
}

async function decide(label) {
  const { queue, position, item } = view;
  if (!(await request("decide", { queue, position, seen: item.label, label, note: byId("note").value }))) return;
  skipped = [];
  byId("status").replaceChildren("Saved: ", named(item.file), " is ", named(label ?? "excluded"));
}

async function skip() {
  const { queue, position } = view;
  if (!(await go(queue, position + 1))) return;
  skipped.push([queue, position]);
  byId("undo").disabled = false;
}

async function undo() {
  if (busy) return;
  if (skipped.length) return go(...skipped.pop());
  if (await request("undo", { queue: view.queue })) byId("status").replaceChildren("Undone: ", named(view.undone));
}

function keyed(codes, shown, onclick, className, ...children) {
  const button = make("button", { onclick, className }, make("kbd", {}, shown), ...children);
  button.dataset.key = codes;
  return button;
}

function advice() {
  const { wrong, low, high, judged } = view.estimate;
  if (view.queue === "next") return "Labels here teach the most. Label a few for each class, then run naghma again.";
  if (view.queue === "sample") return "Answer these in order. Fifty answers measure the accuracy to about ten points.";
  if (!judged) return "There are too few labels to tell which are wrong.";
  return `About ${number(wrong)} of ${number(judged)} labels seem wrong (likely ${number(low)} to ${number(high)}).`;
}

function listEntry({ position, file, label, guess, score, decided }) {
  const mark = !decided ? (score === null ? "" : percent(score)) : label === EXCLUDED ? "✕" : "✓";
  const button = make(
    "button",
    { onclick: () => go(view.queue, position), title: file, className: decided ? "decided" : "" },
    make("span", { className: "name" }, named(file.split("/").pop())),
    make("span", { className: "mark" }, mark),
    make("small", {}, named(label || (guess && `${guess}?`)), ...(!decided && label && guess !== label ? [" → ", named(guess), "?"] : [])),
  );
  button.ariaCurrent = String(position === view.position);
  return make("li", {}, button);
}

function question({ label, guess, decided }) {
  if (label === EXCLUDED) return ["Excluded"];
  if (!label) return guess ? ["Is this ", named(guess), "?"] : ["What is this?"];
  if (decided) return [decided.old_label === label ? "Confirmed as " : "Now labelled ", named(label)];
  return ["Labelled ", named(label), ...(guess === label ? [] : [", but sounds like ", named(guess)])];
}

function explanation({ decided, score, reason, confidence, guess }) {
  if (decided) return `Decided${decided.who && ` by ${decided.who}`}. Choosing again adds a new decision.`;
  if (score !== null) return `${sentence(reason)} Chance that the label is wrong: ${percent(score)}.`;
  return `${sentence(reason)}${guess && ` Confidence: ${percent(confidence)}.`}`;
}

function neighbourCard(neighbour, place) {
  const key = COMPARE_KEYS[place];
  const card = keyed(`Key${key}`, key, () => compare(neighbour, card), "", make("b", {}, named(neighbour.label)));
  card.title = neighbour.file;
  card.prepend(make("img", { src: thumbnail(neighbour), alt: "" }));
  card.append(make("small", {}, named(neighbour.file.split("/").pop())));
  return card;
}

function drawItem(item) {
  byId("place").textContent = `${number(view.position + 1)} of ${number(view.queues[view.queue].total)}`;
  // Each part of the path stands apart, or a Persian folder's name would reorder what follows it.
  const path = item.file.split("/").flatMap((part) => ["/", named(part)]).slice(1);
  byId("file").replaceChildren(...path, item.pitch_track ? " (a pitch track, played as a tone)" : "");
  byId("question").replaceChildren(...question(item));
  byId("reason").textContent = explanation(item);
  const verb = item.label === item.confirm ? "Keep " : "Yes, ";
  const confirm = keyed("Enter NumpadEnter", "Enter", () => decide(item.confirm), "confirm", make("span", {}, verb, named(item.confirm)));
  const options = item.options.map((name, place) => {
    const codes = `Digit${place + 1} Numpad${place + 1}`;
    return keyed(codes, place + 1, () => decide(name), name === item.guess ? "suggested" : "", named(name));
  });
  byId("choices").replaceChildren(...(item.confirm ? [confirm] : []), ...options);
  byId("typed").value = byId("note").value = "";
  byId("neighbours").replaceChildren(...item.neighbours.map(neighbourCard));
  if (!item.neighbours.length) byId("neighbours").append("There is nothing to compare it with.");
}

function draw() {
  const { item, queue } = view;
  const { total, done } = view.queues[queue];
  positions[queue] = item ? view.position : undefined;
  history.replaceState(null, "", `#${queue}`);
  document.title = `${view.name} · naghma review`;
  byId("name").textContent = view.name;
  for (const tab of tabs) {
    const counts = view.queues[tab.dataset.queue];
    tab.ariaCurrent = String(tab.dataset.queue === queue);
    tab.lastChild.textContent = `${number(counts.done)} / ${number(counts.total)}`;
  }
  byId("advice").textContent = advice();
  byId("listed").replaceChildren(...view.listed.map(listEntry));
  byId("classes").replaceChildren(...view.classes.map((value) => make("option", { value })));
  byId("status").replaceChildren("Decisions are saved at once to ", named(view.corrections));
  byId("item").hidden = byId("skip").disabled = !item;
  byId("finished").hidden = Boolean(item);
  byId("finished").firstElementChild.textContent = total
    ? `End of the queue: ${number(done)} of ${number(total)} decided`
    : "There is nothing in this queue";
  byId("back").disabled = !view.position;
  byId("undo").disabled = !view.can_undo && !skipped.length;
  document.activeElement.blur();
  if (item) drawItem(item);
  show(item);
}

// Keys go by their place on the keyboard, so they work under a Persian or Devanagari layout too.
document.addEventListener("keydown", (event) => {
  const { target, code, key } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (target.matches("#typed, #note")) {
    if (key === "Enter" && target.id === "typed" && target.value.trim()) decide(target.value);
    else if (key === "Enter" || key === "Escape") target.blur();
    return;
  }
  // Someone who has tabbed to a control expects it to take its usual keys.
  if (target.matches("button") && (key === "Enter" || key === " ")) return;
  if (target.matches("#seek") && key.startsWith("Arrow")) return;
  const button = [...document.querySelectorAll("[data-key]")].find((each) => each.dataset.key.split(" ").includes(code));
  if (!button && code !== "KeyN") return;
  event.preventDefault();
  // A key held down must not decide on recordings that were never heard.
  if (event.repeat) return;
  if (!button) byId("typed").focus();
  else if (button.offsetParent) button.click();
});
document.addEventListener("pointerup", (event) => event.target.closest("button, #seek")?.blur());

for (const tab of tabs) tab.onclick = () => go(tab.dataset.queue, positions[tab.dataset.queue]);
byId("exclude").onclick = () => decide(null);
byId("back").onclick = () => go(view.queue, view.position - 1);
byId("skip").onclick = skip;
byId("undo").onclick = undo;

go(tabs.map((tab) => tab.dataset.queue).find((queue) => location.hash === `#${queue}`) ?? "suspect");
