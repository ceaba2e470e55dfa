// The words above the open passage, and the labelled passages to compare it with.

import { byId, joined, keyed, make, named } from "./dom.js";
import { baseName, chance, sentence, times } from "./format.js";
import { compare, thumbnail } from "./player.js";

const COMPARE_KEYS = "QWER";
let compared = "";

function question({ excluded, given, labels, guess, latest }) {
  const name = named(labels[0] ?? "");
  if (excluded) return ["Excluded"];
  if (!labels.length) return ["What is this?"];
  if (labels.length > 1) return [given ? "Labelled in passages" : "Is the timeline right?"];
  if (!given) return ["Is this ", name, "?"];
  return ["Labelled ", name, ...(latest || guess === labels[0] ? [] : [", but sounds like ", named(guess)])];
}

// What a decision in `item.latest` or in the list of decisions did.
export function described({ changes }) {
  const parts = changes.map((change) => {
    const { old_label, new_label } = change;
    const when = change.start_s === null ? "" : `${times(change)} `;
    if (!old_label && !new_label) return make("span", {}, "could not tell");
    if (old_label === new_label) return make("span", {}, when, "kept ", named(new_label));
    return make("span", {}, when, named(old_label || "no label"), " → ", named(new_label || "no label"));
  });
  return joined(parts, "; ");
}

function explanation({ latest, given, excluded, wrong, reason, confidence, labels }) {
  if (latest && (given || excluded))
    return ["Last decision", ...(latest.who ? [", by ", named(latest.who)] : []), ": ", ...described(latest), "."];
  if (wrong !== null) return [`${sentence(reason)} Chance that the label is wrong: ${chance(wrong)}.`];
  if (!labels.length && !reason)
    return ["Listen, then type what you hear. Guesses appear once two classes have a label."];
  return [sentence(reason), confidence === null ? "" : ` Confidence: ${chance(confidence)}.`];
}

function neighbourCard(neighbour, at) {
  const key = COMPARE_KEYS[at];
  const card = keyed(`Key${key}`, key, { title: neighbour.file }, make("b", {}, named(neighbour.label)));
  card.onclick = () => compare(neighbour, card);
  card.prepend(make("img", { src: thumbnail(neighbour), alt: "" }));
  card.append(make("small", {}, named(baseName(neighbour.file))));
  return card;
}

export function showQuestion(item) {
  // Each part of the path stands apart, or a Persian folder's name would reorder what follows it.
  const path = joined(item.file.split("/").map(named), "/");
  const passage = item.start_s === null ? "" : ` · ${times(item)}`;
  byId("file").replaceChildren(...path, passage, item.pitch_track ? " (a pitch track, played as a tone)" : "");
  byId("question").replaceChildren(...question(item));
  byId("reason").replaceChildren(...explanation(item));
  byId("comparison").hidden = !item.neighbours.length;
  if (JSON.stringify(item.neighbours) === compared) return;
  compared = JSON.stringify(item.neighbours);
  byId("neighbours").replaceChildren(...item.neighbours.map(neighbourCard));
}
