"""From a listing to a catalogue: content keys, corrections, groups and the split."""

from collections import Counter
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import DisjointSet

from naghma.catalog.corrections import CORRECTIONS, EXCLUDED, Correction, spelt_out
from naghma.catalog.holdout import LabelPool, held_out, still_held_out, truth_table
from naghma.catalog.keys import content_keys
from naghma.catalog.records import LISTING, SKIPPED, SPANS, Catalog, leading_labels, with_columns
from naghma.catalog.replay import corrections_by_recording, replay
from naghma.errors import InputError
from naghma.settings import data

MAX_CLASSES = 2000
OTHERS = "Others"

_RECORDINGS = ["file", "path", "source", "key", "label", "original_label", "group", "tonic_hz", "split"]
_LABELS = ("label", "original_label")
_TRUTHS = ("truth", "original_truth")


def build_catalog(
    listing: pd.DataFrame, spans: pd.DataFrame, corrections: Path, settings: data.Catalog, *, root: Path
) -> tuple[Catalog, pd.DataFrame]:
    """The catalogue, and the `TRUTH` table that only evaluation may read.

    `corrections` need not exist. `root` is what the listing's relative paths start from; they stay relative.
    """
    pool = LabelPool(*catalog_before_draw(listing, spans, corrections, settings, root=root))
    return pool.draw(settings.labels_per_class, seed=settings.draw_seed)


def catalog_before_draw(
    listing: pd.DataFrame, spans: pd.DataFrame, corrections: Path, settings: data.Catalog, *, root: Path
) -> tuple[Catalog, pd.DataFrame]:
    """What `build_catalog` returns, but with the training labels that `labels_per_class` would hide."""
    table = with_columns(listing, LISTING).sort_values("file", ignore_index=True)
    spans = with_columns(spans, SPANS)
    table["label"] = table["label"].map(spelt_out)
    table["label"] = _leading(table, spans)
    _check(table, spans)
    root = root.resolve()
    keys, reasons = content_keys({file: root / path for file, path in _pairs(table, "file", "path")})
    table = table.assign(key=[keys.get(file, "") for file in table["file"].tolist()])
    table = table.assign(original_label=table["label"], original_truth=table["truth"])

    decided = corrections_by_recording(corrections, keys, dict(_pairs(table, "file", "label")))
    table = table[table["key"] != ""].assign(group=_merged_groups)
    marked = table.loc[(table["split"] != "") | table["fold"].notna(), "source"]
    table["official"] = table["source"].isin(marked) & (settings.split == "official")
    # Drawn from the labels as they were, so that a correction changes the scores and not what they are taken on.
    table["test"] = held_out(table, spans, settings)
    table, spans = _corrected(table, spans, decided, corrections, settings)
    excluded = (table["label"] == EXCLUDED) | (table["truth"] == EXCLUDED)
    for file in table.loc[excluded, "file"].tolist():
        reasons[file] = _why_excluded(decided.get(file, []))
    table = table[~excluded]

    if settings.commonest_classes:
        table, spans = _with_others(table, spans, settings.commonest_classes)
    table["split"] = np.select([table["label"] == "", still_held_out(table)], ["unlabelled", "test"], "train")

    rows = sorted((row for rows in decided.values() for row in rows), key=lambda row: row.row)
    catalog = Catalog(
        recordings=table[_RECORDINGS].reset_index(drop=True),
        spans=with_columns(spans[spans["file"].isin(table.loc[table["label"] != "", "file"])], SPANS),
        corrections=with_columns(pd.DataFrame(map(asdict, rows)), CORRECTIONS).astype({"row": int}),
        skipped=with_columns(pd.DataFrame(sorted(reasons.items()), columns=list(SKIPPED)), SKIPPED),
    )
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


def _merged_groups(table: pd.DataFrame) -> list[str]:
    """Groups joined wherever they hold copies of one recording. One with no group is named by its content key."""
    groups = [(group or key, key) for group, key in _pairs(table, "group", "key")]
    joined = DisjointSet(name for pair in groups for name in pair)
    for group, key in groups:
        joined.merge(group, key)
    names: dict[str, str] = {}
    for group, _ in sorted(groups, key=lambda pair: (pair[0] == pair[1], pair[0])):
        names.setdefault(joined[group], group)
    return [names[joined[group]] for group, _ in groups]


def _corrected(
    table: pd.DataFrame, spans: pd.DataFrame, decided: dict[str, list[Correction]], path: Path, settings: data.Catalog
) -> tuple[pd.DataFrame, pd.DataFrame]:
    masks = [""] * bool(settings.labels_per_class) + [OTHERS] * bool(settings.commonest_classes)
    labels, truths = dict(_pairs(table, "file", "label")), dict(_pairs(table, "file", "truth"))
    timed, parts = spans["label"].to_numpy(object, copy=True), spans.groupby("file").indices
    for file, rows in decided.items():
        if file not in labels:
            continue
        if truths[file] and not labels[file]:
            # Rows are about the hidden truth until one finds the recording unlabelled, as a reviewer does.
            seen = next((place for place, row in enumerate(rows) if not row.old_label), len(rows))
            truth = dict.fromkeys(filter(None, replay(path, truths[file].split("|"), rows[:seen])))
            truths[file], rows = EXCLUDED if EXCLUDED in truth else "|".join(truth), rows[seen:]
        if file in parts:
            timed[parts[file]] = after = replay(path, timed[parts[file]].tolist(), rows, masks=masks)
            labels[file] = EXCLUDED if EXCLUDED in after else ""
        else:
            [labels[file]] = replay(path, [labels[file]], rows, masks=masks)
    gone = [file for file in parts if labels.get(file) == EXCLUDED]
    spans = spans.assign(label=timed)[(timed != "") & ~spans["file"].isin(gone)]
    table = table.assign(label=list(labels.values()), truth=list(truths.values()))
    return table.assign(label=_leading(table, spans)), spans


def _why_excluded(rows: list[Correction]) -> str:
    if not rows:
        return "its label marks it as excluded"
    return f"excluded by row {rows[-1].row} of the corrections: {rows[-1].reason}".removesuffix(": ")


def _with_others(table: pd.DataFrame, spans: pd.DataFrame, count: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    sizes = Counter(sorted(label for label in table["label"].tolist() if label not in ("", OTHERS)))
    kept = {""} | {label for label, _ in sizes.most_common(count)}

    def folded(labels: pd.Series) -> list[str]:
        parts = (text.split("|") for text in labels.tolist())
        return ["|".join(dict.fromkeys(label if label in kept else OTHERS for label in part)) for part in parts]

    table = table.assign(**{column: folded(table[column]) for column in _LABELS + _TRUTHS})
    return table, spans.assign(label=folded(spans["label"]))
