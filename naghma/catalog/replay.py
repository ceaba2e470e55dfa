"""Holding the rows of a corrections file to today's recordings and labels."""

import logging
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from naghma.catalog.corrections import EXCLUDED, Correction, in_force, read_corrections
from naghma.catalog.keys import former_keys
from naghma.catalog.names import Names, ambiguity
from naghma.catalog.sheets import row_error

logger = logging.getLogger(__name__)


def corrections_by_recording(
    path: Path, keys: Mapping[str, str], labels: Mapping[str, str]
) -> dict[str, list[Correction]]:
    """The rows in force, in order, under the name that each recording has today.

    `labels` has every listed recording and `keys` the readable ones.
    """
    names, copies = Names(labels), defaultdict(list)
    for file, key in keys.items():
        copies[key].append(file)
    today: dict[tuple[str, str], str] = {}
    matched = defaultdict(list)
    for row in in_force(read_corrections(path)):
        if (row.file, row.key) not in today:
            found = _candidates(path, row, names, keys, copies)
            # They hold the same bytes, so the one that was meant is the one most like the row.
            found.sort(key=lambda file: (PurePosixPath(file).name != PurePosixPath(row.file).name, file))
            found.sort(key=lambda file: labels[file] not in (row.old_label, row.new_label))
            today[row.file, row.key] = found[0] if found else ""
        if file := today[row.file, row.key]:
            matched[file].append(replace(row, file=file))
    return matched


def replay(path: Path, labels: Sequence[str], rows: Sequence[Correction], *, masks: Collection[str] = ()) -> list[str]:
    """What becomes of one recording's `labels`: one label, empty if it has none, or one for each timed part.

    `masks` are labels that the settings may have shown in place of the true ones, which a row may therefore quote.
    """
    labels = list(labels)
    for place, row in enumerate(rows):
        if row.old_label in labels:
            labels = [row.new_label if label == row.old_label else label for label in labels]
        elif row.old_label in masks or (row.new_label == EXCLUDED and not row.old_label):
            labels = [row.new_label] * len(labels)
        # The label table may have taken in this decision, or a later one, by now.
        elif not any(later.new_label in labels for later in rows[place:]):
            now = ", ".join(map(_said, dict.fromkeys(labels)))
            cause = f"it takes '{row.file}' to be {_said(row.old_label)}, but it is {now}; put right or delete this row"
            raise row_error(path, row.row, cause)
    return labels


def _said(label: str) -> str:
    return f"'{label}'" if label else "unlabelled"


def _candidates(
    path: Path, row: Correction, names: Names, keys: Mapping[str, str], copies: Mapping[str, list[str]]
) -> list[str]:
    """The recording that `row` is about, or its copies where that cannot be told. None if it no longer matters."""
    named = names.find(row.file)
    if row.key in copies:
        return [file for file in named if keys.get(file) == row.key] or list(copies[row.key])
    if named != [row.file] and len(former := former_keys(row.file) & copies.keys()) == 1:
        moved = list(copies[former.pop()])
        logger.warning("%s, row %d: '%s' is now '%s'; write that name in the row", path, row.row, row.file, moved[0])
        return moved
    if len(named) == 1:
        if row.key and named[0] in keys:
            # Editing a tag changes the bytes too, and the old label is still checked.
            logger.warning("%s, row %d: '%s' has changed since; the row is applied by name", path, row.row, named[0])
        return named
    if named:
        raise row_error(path, row.row, ambiguity(row.file, named))
    if row.new_label == EXCLUDED and (row.key or former_keys(row.file)):
        logger.info("%s, row %d: '%s' was excluded, and has since left the archive", path, row.row, row.file)
        return []
    cause = f"no recording is named '{row.file}' (the nearest is '{names.nearest(row.file)}')"
    raise row_error(path, row.row, f"{cause}; put right or delete this row")
