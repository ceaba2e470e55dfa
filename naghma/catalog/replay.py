"""What the rows of a corrections file do to one recording's labels."""

from collections.abc import Collection, Sequence
from pathlib import Path

from naghma.catalog.annotations import Part, overlaid
from naghma.catalog.corrections import EXCLUDED, Correction
from naghma.catalog.sheets import row_error

_Passages = list[tuple[float, float]]


def replay(
    path: Path, parts: Sequence[Part], rows: Sequence[Correction], *, stand_ins: Collection[str] = ()
) -> list[Part]:
    """A recording's `parts` after its `rows`, which come from `decisions` and include those that were taken back.

    Each row is matched against the labels as they were when it was written. It therefore keeps its passages when an
    earlier decision is taken back later. `stand_ins` are labels that the settings may have shown in place of the true
    ones, which a row may therefore quote.
    """
    applied: list[tuple[Correction, _Passages]] = []
    now = list(parts)
    for place, row in enumerate(rows):
        if any(0 < earlier.undone_at < row.row for earlier, _ in applied):
            applied = [pair for pair in applied if not 0 < pair[0].undone_at < row.row]
            now = _after(parts, applied)
        if passages := _passages(now, row, stand_ins):
            applied.append((row, passages))
            now = _after(now, applied[-1:])
        # The label table may have taken in this decision, or a later one, by now.
        elif not row.undone_at and not row.is_skip:
            labels = _labels(now, row)
            if not any(later.new_label in labels for later in rows[place:] if not later.undone_at):
                raise row_error(path, row.row, _mismatch(row, labels))
    return _after(parts, [pair for pair in applied if not pair[0].undone_at])


def _after(parts: Sequence[Part], applied: list[tuple[Correction, _Passages]]) -> list[Part]:
    for row, passages in applied:
        for start_s, end_s in passages:
            parts = overlaid(parts, start_s, end_s, label=row.new_label)
    return list(parts)


def _labels(parts: Sequence[Part], row: Correction) -> list[str]:
    """The distinct labels where the row applies, or one empty label if there is none."""
    if row.start_s is not None and row.end_s is not None:
        parts = [part for part in parts if part.start_s < row.end_s and part.end_s > row.start_s]
    return list(dict.fromkeys(part.label for part in parts if part.label)) or [""]


def _passages(parts: Sequence[Part], row: Correction, stand_ins: Collection[str]) -> _Passages:
    """Where the row puts its new label: nowhere if its old label is not there."""
    labels = _labels(parts, row)
    if row.is_skip:
        return []
    if row.start_s is not None and row.end_s is not None:
        return [(row.start_s, row.end_s)] if row.old_label in ("", *labels, *stand_ins) else []
    if row.old_label in labels:
        labels = [row.old_label]
    elif row.old_label not in stand_ins and (row.old_label or row.new_label != EXCLUDED):
        return []
    return [(part.start_s, part.end_s) for part in parts if part.label in labels]


def _mismatch(row: Correction, labels: list[str]) -> str:
    def said(label: str) -> str:
        return f"'{label}'" if label else "unlabelled"

    passage = "" if row.start_s is None else f" from {row.start_s:g} to {row.end_s:g} s"
    claim = f"it takes '{row.file}'{passage} to be {said(row.old_label)}"
    return f"{claim}, but it is {', '.join(map(said, labels))}; put right or delete this row"
