"""From a listing to a catalogue: content keys, corrections, groups and the split."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import DisjointSet

from naghma.catalog.annotations import OTHERS, Part, annotations_of, joined, with_others
from naghma.catalog.apply import about_hidden_label, by_recording, corrected, in_force, renamed, respelt, skipped_table
from naghma.catalog.corrections import EXCLUDED, Correction, read_corrections, spelt_out
from naghma.catalog.holdout import LabelPool, held_out, still_held_out, truth_table
from naghma.catalog.keys import content_keys
from naghma.catalog.label_rows import LabelRow
from naghma.catalog.matching import Identities, Matcher
from naghma.catalog.records import LISTING, RECORDINGS, SPANS, Baseline, Catalog, leading_labels, with_columns
from naghma.catalog.replay import replay
from naghma.catalog.sheets import row_error
from naghma.catalog.spans import inside_recording
from naghma.errors import InputError
from naghma.settings import data

MAX_CLASSES = 2000


def build_catalog(
    listing: pd.DataFrame, spans: pd.DataFrame, corrections: Path, settings: data.Catalog, *, root: Path
) -> tuple[Catalog, pd.DataFrame]:
    """The catalogue, and the `TRUTH` table that only evaluation may read.

    `corrections` need not exist. `root` is what the listing's relative paths start from; they stay relative.
    """
    pool = LabelPool(*catalog_before_draw(listing, spans, corrections, settings, root=root))
    return pool.draw(settings.labels_per_class, seed=settings.draw_seed)


def catalog_before_draw(
    listing: pd.DataFrame,
    spans: pd.DataFrame,
    corrections: Path,
    settings: data.Catalog,
    *,
    root: Path,
    task: str = "instrument",
    tasks: Sequence[str] = (),
    identities: Identities | None = None,
) -> tuple[Catalog, pd.DataFrame]:
    """What `build_catalog` returns, but with the training labels that `labels_per_class` would hide.

    `tasks` are all the tasks of a run that has several. `identities` is what earlier runs saw, and is added to.
    """
    table = with_columns(listing, LISTING).sort_values("file", ignore_index=True)
    spans = with_columns(spans, SPANS)
    timed = spans[spans["label"] != ""]
    table["label"] = table["label"].map(spelt_out)
    table["label"] = _leading(table, timed)
    _check(table, timed)
    root = root.resolve()
    paths = {file: root / path for file, path in _pairs(table, "file", "path")}
    keys, reasons = content_keys(paths)
    table = table.assign(key=[keys.get(file, "") for file in table["file"].tolist()])
    table = table.assign(original_label=table["label"], original_truth=table["truth"])

    rows, matcher = read_corrections(corrections), Matcher(table, paths, identities or Identities())
    matches = matcher.matches(corrections, rows, {})
    history = by_recording(renamed(rows, matches), task, tasks, corrections)
    known = {name for text in table["truth"].unique() for name in text.split("|")}
    history = respelt(history, sorted({*known, *table["label"].unique(), *timed["label"].unique()}), task)
    _check_times(history, paths, corrections)
    matcher.remember(rows, matches)

    table = table[table["key"] != ""].assign(group=_merged_groups)
    marked = table.loc[(table["split"] != "") | table["fold"].notna(), "source"]
    table["official"] = table["source"].isin(marked) & (settings.split == "official")
    # Drawn from the labels as they were, so that a correction changes the scores and not what they are taken on.
    table["test"] = held_out(table, timed, settings)
    table["hidden"] = (table["truth"] != "") & (table["label"] == "")
    table["truth"] = _corrected_truth(table, history, corrections)

    annotations = annotations_of(table, spans[spans["file"].isin(table["file"])])
    touched = table["file"].isin({*history, *annotations.loc[annotations["label"] == EXCLUDED, "file"].tolist()})
    before = table[touched]
    given = annotations["file"].isin(before["file"])
    masks = [""] * bool(settings.labels_per_class) + [OTHERS] * bool(settings.commonest_classes)
    after, changed, excluded = corrected(before, annotations[given], history, corrections, masks=masks)
    classes = _commonest(pd.concat([table.loc[~touched, "label"], after["label"]]), settings.commonest_classes)
    baseline = Baseline(with_columns(before, RECORDINGS), joined(annotations[given]), matches, tuple(tasks), classes)

    table, annotations = joined(table[~touched], after), joined(annotations[~given], changed)
    for column in ("label", "original_label", "truth", "original_truth"):
        table[column] = with_others(table[column], classes)
    annotations["label"] = with_others(annotations["label"], classes)
    table["test"] = still_held_out(table)
    table["split"] = np.select([table["label"] == "", table["test"]], ["unlabelled", "test"], "train")
    skipped = skipped_table(reasons | excluded)
    catalog = Catalog(with_columns(table, RECORDINGS), annotations, in_force(history), skipped, task, baseline)
    return catalog, truth_table(table)


def _pairs(table: pd.DataFrame, first: str, second: str) -> list[tuple[str, str]]:
    return list(zip(table[first].tolist(), table[second].tolist(), strict=True))


def _leading(table: pd.DataFrame, spans: pd.DataFrame) -> list[str]:
    leading = leading_labels(spans)
    return [leading.get(file, label) for file, label in _pairs(table, "file", "label")]


def _check(table: pd.DataFrame, spans: pd.DataFrame) -> None:
    repeated = table.loc[table["file"].duplicated(), "file"]
    if len(repeated):
        raise InputError(f"two sources both hold a recording named '{repeated.iat[0]}'")
    classes = {*table["label"].unique(), *spans["label"].unique()} - {""}
    if len(classes) > MAX_CLASSES:
        raise InputError(f"there are {len(classes):,} different labels, and the limit is {MAX_CLASSES:,}")


def _check_times(history: Mapping[str, Sequence[Correction]], paths: Mapping[str, Path], path: Path) -> None:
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


def _corrected_truth(table: pd.DataFrame, history: Mapping[str, Sequence[Correction]], path: Path) -> list[str]:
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
