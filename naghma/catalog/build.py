"""From a listing to a catalogue: content keys, corrections, groups and the split."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd
from scipy.cluster.hierarchy import DisjointSet

from naghma.catalog.annotations import OTHERS, Part, annotations_of, with_others
from naghma.catalog.apply import (
    History,
    about_hidden_label,
    by_recording,
    reasons_table,
    renamed,
    with_classes,
    with_history,
    with_table_spellings,
)
from naghma.catalog.classes import listed_names
from naghma.catalog.corrections import EXCLUDED, corrections_table, read_corrections, with_exclusion_mark
from naghma.catalog.holdout import LabelPool, held_out, still_held_out, truth_table
from naghma.catalog.keys import content_keys
from naghma.catalog.label_rows import LabelRow
from naghma.catalog.matching import Identities, Matcher
from naghma.catalog.records import (
    LISTING,
    RECORDINGS,
    SPANS,
    Baseline,
    Catalog,
    leading_labels,
    with_columns,
    with_split,
)
from naghma.catalog.replay import replay
from naghma.catalog.sheets import row_error
from naghma.catalog.spans import inside_recording
from naghma.errors import InputError
from naghma.settings import data

logger = logging.getLogger(__name__)

MAX_CLASSES = 2000


def build_catalog(
    listing: pd.DataFrame,
    spans: pd.DataFrame,
    corrections: Path,
    settings: data.Catalog,
    *,
    root: Path,
    task: str = "instrument",
    tasks: Sequence[str] = (),
    identities: Identities | None = None,
) -> LabelPool:
    """The catalogue with every training label, and the truth that only evaluation may read.

    `corrections` need not exist. `root` is what the listing's relative paths start from; they stay relative. `tasks`
    are all the tasks of a run that has several. `identities` is what earlier runs saw, and is added to.
    """
    table, spans = with_columns(listing, LISTING).sort_values("file", ignore_index=True), with_columns(spans, SPANS)
    timed = spans[spans["label"] != ""]
    leading = leading_labels(timed)
    table["label"] = [leading.get(file) or with_exclusion_mark(label) for file, label in _pairs(table, "file", "label")]
    labels = {*table["label"].unique(), *timed["label"].unique()} - {""}
    _check(table, labels)
    root = root.resolve()
    paths = {file: root / path for file, path in _pairs(table, "file", "path")}
    keys, reasons = content_keys(paths)
    table = table.assign(key=[keys.get(file, "") for file in table["file"].tolist()])

    rows, matcher = read_corrections(corrections), Matcher(table, paths, identities or Identities())
    matches = matcher.matches(corrections, rows, {})
    history = by_recording(renamed(rows, matches), task, tasks, corrections)
    hidden = {name for text in table["truth"].unique() for name in text.split("|")}
    history = with_table_spellings(history, sorted(labels | hidden), task)
    _check_times(history, paths, corrections)
    matcher.remember(rows, matches)

    table = _with_sides(table[table["key"] != ""], timed, settings)
    table["truth"] = _corrected_truth(table, history, corrections)
    annotations = annotations_of(table, spans[spans["file"].isin(table["file"])])
    _warn_of_lost_classes(labels, set(annotations["label"].unique()))
    # The label table itself may exclude a recording.
    history = {file: [] for file in annotations.loc[annotations["label"] == EXCLUDED, "file"].tolist()} | history
    baseline = Baseline(table[:0], matches=matches, tasks=tuple(tasks))
    catalog = Catalog(table, annotations, corrections_table([]), reasons_table(reasons), task, baseline)
    stand_ins = [""] * bool(settings.labels_per_class) + [OTHERS] * bool(settings.commonest_classes)
    catalog = with_history(catalog, history, corrections, stand_ins=stand_ins)

    classes = _commonest(catalog.recordings["label"], settings.commonest_classes)
    catalog = with_classes(catalog, classes)
    others = {
        name: with_others(catalog.recordings[name], classes) for name in ("original_label", "truth", "original_truth")
    }
    table = with_split(catalog.recordings.assign(**others, test=still_held_out))
    catalog = replace(catalog, recordings=with_columns(table, RECORDINGS))
    return LabelPool(catalog, truth_table(table), settings.labels_per_class, settings.draw_seed)


def _with_sides(table: pd.DataFrame, spans: pd.DataFrame, settings: data.Catalog) -> pd.DataFrame:
    """The readable recordings with their groups, and whether they are held out or their labels hidden."""
    marked = table.loc[(table["split"] != "") | table["fold"].notna(), "source"]
    table = table.assign(group=_merged_groups, official=table["source"].isin(marked) & (settings.split == "official"))
    return table.assign(
        original_label=table["label"],
        original_truth=table["truth"],
        # Drawn before the corrections, so that they change the scores and not which recordings are scored.
        test=held_out(table, spans, settings),
        hidden=(table["truth"] != "") & (table["label"] == ""),
    )


def _pairs(table: pd.DataFrame, first: str, second: str) -> list[tuple[str, str]]:
    return list(zip(table[first].tolist(), table[second].tolist(), strict=True))


def _check(table: pd.DataFrame, classes: set[str]) -> None:
    repeated = table.loc[table["file"].duplicated(), "file"]
    if len(repeated):
        raise InputError(f"two sources both hold a recording named '{repeated.iat[0]}'")
    if len(classes) > MAX_CLASSES:
        raise InputError(f"there are {len(classes):,} different labels, and the limit is {MAX_CLASSES:,}")


def _warn_of_lost_classes(labels: set[str], readable: set[str]) -> None:
    """A class whose files can all not be read would otherwise vanish unnoticed."""
    if lost := sorted(set(listed_names(labels)) - {*listed_names(readable), EXCLUDED}):
        message = "These classes have no labelled recording that can be read, so nothing can get them: %s"
        logger.warning(message, ", ".join(lost))


def _check_times(history: History, paths: Mapping[str, Path], path: Path) -> None:
    """Refuse a typed passage that lies far outside its recording, as in a label table. Review's rows have a key."""
    for file, rows in history.items():
        for row in rows:
            if row.start_s is not None and row.end_s is not None and not row.key and not row.undone_at:
                typed = LabelRow(str(path), row.row, file, row.new_label, row.start_s, row.end_s)
                inside_recording(file, paths[file], [typed])


def _merged_groups(table: pd.DataFrame) -> list[str]:
    """Groups joined wherever they hold copies of one recording. One with no group is named by its content key."""
    groups = [(group or key, key) for group, key in _pairs(table, "group", "key")]
    sets = DisjointSet(name for pair in groups for name in pair)
    for group, key in groups:
        sets.merge(group, key)
    names: dict[str, str] = {}
    for group, _ in sorted(groups, key=lambda pair: (pair[0] == pair[1], pair[0])):
        names.setdefault(sets[group], group)
    return [names[sets[group]] for group, _ in groups]


def _corrected_truth(table: pd.DataFrame, history: History, path: Path) -> list[str]:
    truths = dict(_pairs(table, "file", "truth"))
    for file in table.loc[table["hidden"] & table["file"].isin(history), "file"].tolist():
        rows = about_hidden_label(history[file])
        if timed := next((row for row in rows if row.start_s is not None and not row.undone_at), None):
            raise row_error(path, timed.row, f"'{file}' has only a hidden label, which has no times; remove them")
        # `replay` works on passages, so each of several labels stands in as one.
        parts = [Part(place, place + 1, label) for place, label in enumerate(truths[file].split("|"))]
        truths[file] = "|".join(dict.fromkeys(part.label for part in replay(path, parts, rows) if part.label))
    return list(truths.values())


def _commonest(labels: pd.Series, count: int) -> tuple[str, ...]:
    sizes = Counter(sorted(label for label in labels.tolist() if label not in ("", OTHERS))) if count else Counter()
    return tuple(label for label, _ in sizes.most_common(count))
