// Numbers, times and classes as the page shows them.

export const number = (value) => value.toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const percent = (share) => `${Math.round(100 * share)}%`;
export const chance = (share) => (share > 0.99 ? ">99%" : share < 0.01 ? "<1%" : percent(share));
export const sentence = (text) => text && `${text[0].toUpperCase()}${text.slice(1).replace(/\.$/, "")}.`;
export const baseName = (file) => file.split("/").pop();

export function clock(seconds) {
  const whole = Math.floor(seconds);
  const [hours, minutes] = [Math.floor(whole / 3600), Math.floor(whole / 60) % 60];
  const padded = (value) => String(value).padStart(2, "0");
  return `${hours ? `${hours}:${padded(minutes)}` : minutes}:${padded(whole % 60)}`;
}

// The seconds in "90", "1:30" or "0:01:30", and NaN for any other text.
export function parseClock(text) {
  if (!/^\d+(:[0-5]?\d){0,2}$/.test(text.trim())) return Number.NaN;
  return text.split(":").reduce((total, part) => 60 * total + Number(part), 0);
}

// Empty for a whole recording.
export const times = ({ start_s, end_s }) => (start_s === null ? "" : `${clock(start_s)}–${clock(Math.ceil(end_s))}`);

const hues = new Map();

// A class keeps its colour while the page is open. Steps of the golden angle keep any number of hues apart.
export function colour(label) {
  if (!label) return "hsl(40 5% 62%)";
  if (!hues.has(label)) hues.set(label, (172 + 137.5 * hues.size) % 360);
  return `oklch(${hues.get(label) % 2 < 1 ? 72 : 80}% 0.13 ${hues.get(label)})`;
}
