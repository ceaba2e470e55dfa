// What moving a boundary on the timeline says about the recording.

// So much is recorded on each side of the move, so that the boundary stays where it was put after a refit.
const CONTEXT_S = 10;
export const SEPARATOR = "; ";

export const namesIn = (label) => (label ? label.split(SEPARATOR) : []);
export const labelOf = (names) => [...new Set(names)].sort().join(SEPARATOR);

// The passages to record when the `side` ("start_s" or "end_s") of `segment` is moved to `moved_s`.
// `stretches` is the music, as passages that do not overlap. With `several`, a label lists all that plays.
export function movedBoundary(stretches, segment, side, moved_s, several) {
  const [low, high] = [Math.min(segment[side], moved_s), Math.max(segment[side], moved_s)];
  const labelAt = (seconds) =>
    stretches.find(({ start_s, end_s }) => start_s <= seconds && seconds < end_s)?.label ?? "";
  const grows = side === "end_s" ? moved_s > segment.end_s : moved_s < segment.start_s;
  const changed = (label) => {
    if (!several) return grows ? segment.label : labelAt(side === "end_s" ? segment.end_s : segment.start_s - 0.01);
    return labelOf(
      grows ? [...namesIn(label), segment.label] : namesIn(label).filter((name) => name !== segment.label),
    );
  };

  // The context ends at the next boundary, about which the user has said nothing.
  const edges = stretches.flatMap(({ start_s, end_s }) => [start_s, end_s]);
  const first = Math.max(low - CONTEXT_S, ...edges.filter((edge) => edge < low));
  const last = Math.min(high + CONTEXT_S, ...edges.filter((edge) => edge > high));
  const cuts = [...new Set([first, low, high, last, ...edges.filter((edge) => low < edge && edge < high)])].sort(
    (a, b) => a - b,
  );
  const passages = [];
  for (const [at, start_s] of cuts.slice(0, -1).entries()) {
    const before = labelAt(start_s);
    const label = low <= start_s && start_s < high ? changed(before) : before;
    const previous = passages.at(-1);
    if (previous?.label === label && previous.end_s === start_s) previous.end_s = cuts[at + 1];
    else if (label || before) passages.push({ start_s, end_s: cuts[at + 1], label });
  }
  return passages;
}
