"""Predictions set beside the right answers, by recording, by chunk and by window.

Each function returns a table with `file`, `part`, `label`, `original_label` and `predicted`. Where the truth lists
several labels, a prediction among them stands as the label, and otherwise the first does.
"""

from collections.abc import Sequence
from itertools import chain, repeat

import numpy as np
import pandas as pd

from naghma.catalog.classes import listed_names
from naghma.catalog.records import Catalog
from naghma.labelling.result import RESULT, Labelling


def listed(label: str, classes: Sequence[str]) -> list[str]:
    """The labels in one cell of the truth. A class whose own name holds a bar is not taken apart."""
    return [label] if label in classes else label.split("|")


def unseen(truth: pd.DataFrame, labelling: Labelling) -> pd.DataFrame:
    """The rows of `truth` that can be scored: those with a label, of recordings that were not trained on."""
    recordings = labelling.recordings
    trained_on = recordings.loc[recordings["status"] == "given", "file"]
    return truth[(truth["label"] != "") & ~truth["file"].isin(trained_on)].reset_index(drop=True)


def with_held_out_labels(catalog: Catalog, labelling: Labelling) -> pd.DataFrame:
    """`labelling.recordings` as users see them: a label that was held out for scoring stands in place of the guess."""
    recordings, catalogue = labelling.recordings, catalog.recordings
    held_out = catalogue[(catalogue["split"] == "test") & (catalogue["label"] != "")].set_index("file")["label"]
    given = recordings["file"].isin(held_out.index)
    return recordings.assign(
        label=recordings["label"].mask(given, recordings["file"].map(held_out)),
        confidence=recordings["confidence"].mask(given, 1.0),
        status=recordings["status"].mask(given, "given"),
        novel=recordings["novel"].mask(given, 0),
    )


def by_recording(truth: pd.DataFrame, labelling: Labelling, method: str) -> pd.DataFrame:
    """One row for each of `truth`, so that a recording that was skipped or left unlabelled counts as wrong."""
    recordings = labelling.recordings
    predicted = recordings["label"] if method == RESULT else labelling.best_labels(labelling.scores[method])
    table = truth.merge(recordings[["file"]].assign(predicted=predicted), on="file", how="left")
    return _with_one_label(table, labelling.classes)


def by_chunk(truth: pd.DataFrame, spans: pd.DataFrame, labelling: Labelling, method: str) -> pd.DataFrame:
    """One row a chunk of the recordings in `truth`. A recording with no chunk counts as one wrong chunk."""
    chunks = labelling.chunks.assign(
        file=labelling.recordings["file"].array.take(labelling.chunks["recording"].to_numpy(int)),
        predicted=labelling.best_labels(labelling.chunk_scores[method]),
    )
    return _with_one_label(_timed(truth.merge(chunks, on="file", how="left"), spans), labelling.classes)


def by_window(truth: pd.DataFrame, spans: pd.DataFrame, windows: pd.DataFrame, classes: list[str]) -> pd.DataFrame:
    """One row for each of the saved model's `windows` that has a truth, with its `method` and `length_s`."""
    table = truth.merge(windows.astype({"file": str, "predicted": str}), on="file")
    return _with_one_label(_timed(table.assign(end_s=table["start_s"] + table["length_s"]), spans), classes)


def out_of_fold(catalogue: pd.DataFrame, labelling: Labelling) -> pd.DataFrame:
    """One row for each label of a training recording that was also scored without its group's labels."""
    trained = catalogue.loc[catalogue["split"] == "train", ["file", "group", "label", "original_label"]]
    table = labelling.out_of_fold.merge(trained.rename(columns={"label": "leading"}), on="file")
    # Only a recording's leading label is kept as it was before the corrections.
    original = table["original_label"].where(table["label"] == table["leading"], table["label"])
    return table.assign(part="out_of_fold", original_label=original)


def confusion(table: pd.DataFrame, *, lists: bool) -> pd.DataFrame:
    """`label`, `predicted` and `count`. In a list, each missed class is paired with one that was named in error."""
    if lists:
        pairs = []
        for label, predicted in zip(table["label"], table["predicted"], strict=True):
            playing, named = set(listed_names([label])), set(listed_names([predicted]))
            pairs += [(name, name) for name in playing & named]
            pairs += zip(sorted(playing - named), chain(sorted(named - playing), repeat("")), strict=False)
        table = pd.DataFrame(pairs, columns=["label", "predicted"], dtype=str)
    return table.groupby(["label", "predicted"]).size().reset_index(name="count")


def _timed(table: pd.DataFrame, spans: pd.DataFrame) -> pd.DataFrame:
    """In a recording with timed labels, each row takes the label that overlaps it most, or goes if none does."""
    timed = table["file"].isin(spans["file"]) & table["start_s"].notna()
    labels = table["label"].to_numpy(object, copy=True)
    spans_of = spans.groupby("file")
    for file, rows in table[timed].groupby("file"):
        own = spans_of.get_group(file)
        ends = np.minimum(rows[["end_s"]].to_numpy(), own["end_s"].to_numpy())
        overlap = ends - np.maximum(rows[["start_s"]].to_numpy(), own["start_s"].to_numpy())
        labels[rows.index] = np.where(overlap.max(axis=1) > 0, own["label"].to_numpy()[overlap.argmax(axis=1)], "")
    # Timed labels are kept only as they are now, so they also stand for the original ones unless corrected.
    same = timed & (table["label"] == table["original_label"])
    table = table.assign(label=labels, original_label=table["original_label"].mask(same, labels))
    return table[labels != ""]


def _with_one_label(table: pd.DataFrame, classes: list[str]) -> pd.DataFrame:
    table = table.fillna({"predicted": ""}).astype(dict.fromkeys(["label", "original_label", "predicted"], str))
    for column in ("label", "original_label"):
        several = table[column].str.contains("|", regex=False)
        pairs = zip(table.loc[several, "predicted"], table.loc[several, column], strict=True)
        cells = ((predicted, listed(label, classes)) for predicted, label in pairs)
        table.loc[several, column] = [predicted if predicted in cell else cell[0] for predicted, cell in cells]
    return table.reset_index(drop=True)
