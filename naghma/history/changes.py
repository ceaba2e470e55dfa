"""What changed in a dataset between two runs, who changed it and why, and what that did to the accuracy."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pandas as pd

from naghma.history.comparison import compare, described, verdict
from naghma.history.git import Commit
from naghma.history.record import Record, right
from naghma.reporting.rendering import percent

COLUMNS = ["file", "change", "before", "after", "by", "who", "when", "why"]
_KINDS = ("added", "removed", "renamed", "replaced", "relabelled", "reviewed", "moved", "regrouped", "retuned")
_WATCHED = {"key": "replaced", "split": "moved", "group": "regrouped", "tonic_hz": "retuned"}
_HEADINGS = {
    "replaced": "Replaced by other audio",
    "reviewed": "Reviewed, with the label unchanged",
    "moved": "Moved across the split",
    "retuned": "Given another tonic",
}

Row = dict[str, str]


@dataclass(frozen=True)
class Changes:
    """From run A to run B."""

    table: pd.DataFrame
    """`COLUMNS`, one row for each cause of each change. `change` is one of `added`, `removed`, `renamed`, `replaced`,
    `relabelled`, `reviewed`, `moved`, `regrouped` and `retuned`. `by` is `table`, `correction`, `withdrawn correction`
    or empty. Without a correction, `who`, `when` and `why` are those of the commit that recorded the change, if any."""
    effect: list[str]
    """Sentences on the accuracy."""

    def lines(self) -> list[str]:
        """The changes as text."""
        lines = [] if len(self.table) else ["The recordings, their labels and the split are the same."]
        for kind, rows in self.table.groupby("change", sort=False):
            lines.append(f"{_HEADINGS.get(str(kind), str(kind).capitalize())}: {rows['file'].nunique():,}")
            for row in rows.itertuples():
                values = " -> ".join(dict.fromkeys(str(value) for value in (row.before, row.after) if value))
                cause = ", ".join(str(part) for part in (row.by and f"by {row.by}", row.who, row.when, row.why) if part)
                lines += [f"  {row.file}: {values}", *([f"      {cause}"] if cause else [])]
        return [*lines, *self.effect]


def changes(a: Record, b: Record, steps: Sequence[tuple[Commit, pd.DataFrame]] = ()) -> Changes:
    """`steps` are the commits between the two that changed the dataset's table, each with that table, oldest first."""
    before, after = _rows(a.dataset), _rows(b.dataset)
    former = _former_names(before, after)
    old, new = _corrections(a), _corrections(b)
    pairs = [(former.get(file, file), file) for file in sorted(before.keys() - former.values() | after.keys())]
    rows = [
        {"file": file} | change
        for was, file in pairs
        for change in _changes(before.get(was), after.get(file), old.get(was, []), new.get(file, []))
    ]
    _credit_commits(rows, before, steps)
    table = pd.DataFrame(rows, columns=COLUMNS, dtype=str).fillna("")
    table = table.sort_values("change", key=lambda kinds: kinds.map(_KINDS.index), kind="stable", ignore_index=True)
    return Changes(table, _effect(a, b) if rows else [])


def _rows(dataset: pd.DataFrame) -> dict[str, Row]:
    return {row["file"]: {str(name): cell for name, cell in row.items()} for row in dataset.to_dict("records")}


def _corrections(record: Record) -> dict[str, list[Row]]:
    by_file: dict[str, list[Row]] = {}
    for row in record.corrections.to_dict("records"):
        by_file.setdefault(row.pop("file"), []).append({str(name): cell for name, cell in row.items()})
    return by_file


def _former_names(before: dict[str, Row], after: dict[str, Row]) -> dict[str, str]:
    """For each new name in `after` whose bytes had a name that is gone, that name."""
    gone: dict[str, list[str]] = {}
    for file in sorted(before.keys() - after.keys()):
        gone.setdefault(before[file]["key"], []).append(file)
    added = sorted(after.keys() - before.keys())
    return {file: names.pop(0) for file in added if (names := gone.get(after[file]["key"]))}


def _changes(was: Row | None, now: Row | None, old: list[Row], new: list[Row]) -> Iterator[Row]:
    """The changes to one recording, which is absent from at most one run. `old` and `new` are its corrections."""
    causes = [_cause("correction", row) for row in _missing(new, old)]
    # Who withdrew a correction is not on record, so the commit is credited.
    causes += [{"by": "withdrawn correction"} for _ in _missing(old, new)[:1]]
    if was is None or now is None:
        row = was or now or {}
        kind, side = ("added", "after") if was is None else ("removed", "before")
        state = f"{_label(row)} ({row['split']})" if row["label"] else "(no label)"
        yield from ({"change": kind, side: state} | cause for cause in causes or [{}])
        return
    if was["file"] != now["file"]:
        yield {"change": "renamed", "before": was["file"], "after": now["file"]}
    same = _label(was) == _label(now)
    if was["table_label"] != now["table_label"] and (old or new):
        # Shown apart, since a correction may hide the edit.
        labels = (row["table_label"] or "(no label)" for row in (was, now))
        yield {"change": "relabelled", "by": "table"} | dict(zip(("before", "after"), labels, strict=True))
    elif not same and not causes:
        causes = [{"by": "table"}]
    change = {"change": "reviewed" if same else "relabelled", "before": _label(was), "after": _label(now)}
    yield from (change | cause for cause in causes)
    for column, kind in _WATCHED.items():
        # Gaining or losing a label is not also a move.
        if was[column] != now[column] and not (kind == "moved" and "" in (was["label"], now["label"])):
            yield {"change": kind, "before": was[column] or "(none)", "after": now[column] or "(none)"}


def _label(row: Row) -> str:
    return row["passages"] or row["label"] or "(no label)"


def _missing(rows: list[Row], others: list[Row]) -> list[Row]:
    left = Counter(tuple(row.items()) for row in rows) - Counter(tuple(row.items()) for row in others)
    return [dict(items) for items in left.elements()]


def _cause(by: str, correction: Row) -> Row:
    return {"by": by, "who": correction["who"], "when": correction["when"], "why": correction["reason"]}


def _credit_commits(rows: list[Row], start: dict[str, Row], steps: Sequence[tuple[Commit, pd.DataFrame]]) -> None:
    """Give each change that has no author the last commit that made such a change to its recording."""
    unexplained = [row for row in rows if not row.get("who")]
    files, latest = {row["file"] for row in unexplained}, dict[tuple[str, str], Commit]()
    for commit, dataset in steps:
        state = _rows(dataset[dataset["file"].isin(files)])
        for file in files & (start.keys() | state.keys()):
            was, now = start.get(file), state.get(file)
            kinds = {change["change"] for change in _changes(was, now, [], [])}
            latest |= {(file, kind): commit for kind in kinds | ({"renamed"} if was is None else set())}
        start = state
    for row in unexplained:
        if found := latest.get((row["file"], row["change"])):
            why = "; ".join(filter(None, [row.get("why"), f"commit {found.id[:7]}: {found.subject}"]))
            row |= {"who": found.who, "when": row.get("when") or found.when, "why": why}


def _effect(a: Record, b: Record) -> list[str]:
    comparison = compare(a, b)
    pairs = comparison.pairs
    if comparison.difference is None:
        return ["No recording with a known label is scored in both runs, so accuracy cannot be compared."]
    figures = {
        "A's predictions against A's labels": right(pairs["label_a"], pairs["predicted_a"]).mean(),
        "A's predictions against B's labels": pairs["right_a"].mean(),
        "B's predictions against B's labels": pairs["right_b"].mean(),
    }
    lines = [f"Accuracy on the {described(pairs)} that both runs score:"]
    lines += [f"  {name}: {percent(figure, 1)}" for name, figure in figures.items()]
    lines += ["From the second line to the third:", *verdict(pairs, comparison.difference)]
    if comparison.settings:
        lines.append(f"These settings changed too: {', '.join(comparison.settings)}.")
    return lines
