// Where the user is: the view, its filters and the open passage. It is kept in the page's address.

const TEXTS = ["task", "view", "find", "label", "status", "like", "file"];
const NUMBERS = ["group", "like_start_s", "like_end_s", "start_s", "end_s", "top"];

export const place = {};

export const NO_FILTERS = {
  find: "",
  label: "",
  status: "",
  group: null,
  like: "",
  like_start_s: null,
  like_end_s: null,
  top: null,
};
export const NO_PASSAGE = { file: "", start_s: null, end_s: null };

export const passageOf = ({ file, start_s, end_s }) => ({ file, start_s, end_s });
export const samePassage = (one, other) =>
  one.file === other.file && one.start_s === other.start_s && one.end_s === other.end_s;

// What decides which rows the list holds.
export function listQuery() {
  const { task, view, find, label, status, group, like, like_start_s, like_end_s } = place;
  return { task, view, find, label, status, group, like, like_start_s, like_end_s };
}

export function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  for (const name of TEXTS) place[name] = given.get(name) ?? "";
  for (const name of NUMBERS)
    place[name] = given.get(name) && Number(given.get(name)) >= 0 ? Number(given.get(name)) : null;
}

// `remember` adds an entry to the browser's history, so that Back returns to the place before.
export function setPlace(changes, { remember = false } = {}) {
  Object.assign(place, changes);
  const given = Object.entries(place).filter(([, value]) => value !== null && value !== "");
  const address = `#${new URLSearchParams(given)}`;
  if (address === location.hash) return;
  if (remember) history.pushState({ own: true }, "", address);
  else history.replaceState(history.state, "", address);
}
