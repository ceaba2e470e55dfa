// The list beside the player. Only the rows in sight are fetched and drawn, so its length does not matter.

import { get } from "./api.js";
import { byId } from "./dom.js";
import { listQuery, place, samePassage, setPlace } from "./place.js";

const PAGE = 100;
const SPARE_ROWS = 5;
const SCROLL_PAUSE_MS = 200;
const list = byId("list");
let query = null;
let pages = new Map();
let total = 0;
let draws = 0;
let drawRow = null;

const rowHeight = () => Number.parseFloat(getComputedStyle(list).getPropertyValue("--row"));

function page(number) {
  const own = pages;
  if (!own.has(number)) {
    const reply = get("rows", { ...query, offset: number * PAGE, limit: PAGE });
    own.set(number, reply);
    reply.catch(() => own.delete(number));
  }
  return own.get(number);
}

async function rowsBetween(first, last) {
  const numbers = Array.from(
    { length: Math.floor(last / PAGE) - Math.floor(first / PAGE) + 1 },
    (_, at) => Math.floor(first / PAGE) + at,
  );
  const replies = await Promise.all(numbers.map(page));
  return replies.flatMap(({ rows }) => rows).filter(({ position }) => first <= position && position <= last);
}

export async function drawList() {
  draws += 1;
  const [turn, height] = [draws, rowHeight()];
  const top = Math.floor(list.scrollTop / height);
  const rows = await rowsBetween(
    Math.max(0, top - SPARE_ROWS),
    top + Math.ceil(list.clientHeight / height) + SPARE_ROWS,
  );
  if (turn !== draws) return;
  const drawn = new Map([...byId("rows").children].map((element) => [element.dataset.shows, element]));
  const elements = rows.map((row) => {
    // A row that has not changed stays in the page, and so keeps the focus and a click that has begun on it.
    const shows = JSON.stringify([query, row, (row.typical ?? [row]).map((each) => samePassage(each, place))]);
    const element = drawn.get(shows) ?? drawRow(row);
    drawn.delete(shows);
    element.dataset.shows = shows;
    element.style.top = `${row.position * height}px`;
    return element;
  });
  for (const gone of drawn.values()) gone.remove();
  for (const [at, element] of elements.entries()) {
    if (!element.isConnected) byId("rows").insertBefore(element, byId("rows").children[at] ?? null);
  }
}

// Fetches the list anew, and returns its length.
export async function loadList() {
  const moved = JSON.stringify(query) !== JSON.stringify(listQuery());
  const own = new Map();
  [query, pages] = [listQuery(), own];
  const reply = await page(Math.floor((place.top ?? 0) / PAGE));
  if (pages !== own) return total;
  total = reply.total;
  list.dataset.view = query.view;
  byId("rows").style.height = `${total * rowHeight()}px`;
  if (moved) list.scrollTop = (place.top ?? 0) * rowHeight();
  await drawList();
  return total;
}

// The row of the open passage, if it is among those that have been fetched.
export async function openRow() {
  const replies = await Promise.all(pages.values());
  return replies
    .flatMap(({ rows }) => rows)
    .find((row) => (row.typical ?? [row]).some((each) => samePassage(each, place)));
}

// The first row from `position` on that is `wanted`.
export async function findRow(position, wanted) {
  for (let number = Math.floor(position / PAGE); number * PAGE < total; number += 1) {
    const found = (await page(number)).rows.find((row) => row.position >= position && wanted(row));
    if (found) return found;
  }
  return null;
}

export function scrollToRow({ position }) {
  const [top, height] = [position * rowHeight(), rowHeight()];
  if (top < list.scrollTop || top + height > list.scrollTop + list.clientHeight) list.scrollTop = top - 2 * height;
}

// `rowElement(row)` draws one row, and `onError` gets what goes wrong while the user scrolls.
export function setUpList(rowElement, onError) {
  drawRow = rowElement;
  let paused = null;
  list.onscroll = () => {
    drawList().catch(onError);
    // Browsers limit how often the address may change.
    clearTimeout(paused);
    paused = setTimeout(() => setPlace({ top: Math.round(list.scrollTop / rowHeight()) || null }), SCROLL_PAUSE_MS);
  };
  window.onresize = () => query && drawList().catch(onError);
}
