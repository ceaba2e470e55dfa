"""The checks on a catalogue's labels, in memory, so that they can be repeated after each decision."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from naghma.auditing import suspects
from naghma.auditing.copies import copies_table
from naghma.auditing.lists import check_lists
from naghma.auditing.result import Audit
from naghma.auditing.spelling import find_spellings
from naghma.catalog.records import Catalog
from naghma.classify.scores import pooled, unit
from naghma.classify.threads import one_blas_thread
from naghma.labelling.overlaps import overlaps
from naghma.labelling.result import Labelling


@one_blas_thread()
def check_labels(
    catalog: Catalog,
    labelling: Labelling,
    copy_sets: Mapping[str, int],
    chunk_vectors: np.ndarray | None,
    *,
    references: int,
    rng: np.random.Generator,
) -> Audit:
    """Judge each label on the sound that it was given to: a whole recording, or the passage under a timed label.

    `copy_sets` numbers the recordings that have copies. `chunk_vectors` follow `labelling.chunks`, and are needed only
    if the catalogue has timed labels.
    """
    recordings = labelling.recordings[["file", "duration_s"]].reset_index(names="row").merge(catalog.recordings)
    recordings["copies"] = recordings["file"].map(copy_sets).fillna(0).astype(int)
    whole = recordings[(recordings["label"] != "") & ~recordings["file"].isin(catalog.spans["file"])]
    labelled = whole.assign(start_s=np.nan, end_s=np.nan, checked=whole["file"].isin(catalog.corrections["file"]))
    vectors = labelling.vectors[whole["row"]]
    if len(timed := _timed(catalog, recordings)):
        assert chunk_vectors is not None
        labelled = pd.concat([labelled, timed])
        vectors = np.vstack([vectors, _passage_vectors(timed, labelling, chunk_vectors)])
    labelled = labelled.assign(unjudged=np.where(vectors.any(axis=1), "", "it has no music")).reset_index(drop=True)

    if labelling.lists:
        ranked, spellings, small_classes, estimate = check_lists(labelled, vectors, rng=rng)
        return Audit(ranked, copies_table(recordings), spellings, small_classes, estimate)
    verdicts = suspects.judge(labelled, vectors, references=references, rng=rng)
    spellings = find_spellings(labelled["label"].value_counts().to_dict(), verdicts.sound_apart)
    ranked, estimate = suspects.rank(labelled, verdicts, dict(zip(spellings["label"], spellings["other"], strict=True)))
    return Audit(ranked, copies_table(recordings), spellings, suspects.small_classes(labelled, verdicts), estimate)


def _timed(catalog: Catalog, recordings: pd.DataFrame) -> pd.DataFrame:
    """A row for each timed label. It is `checked` if corrections cover half of it."""
    timed = catalog.spans.merge(recordings.drop(columns="label"))
    timed = timed[timed["start_s"] < timed["duration_s"]].reset_index(drop=True)
    timed["end_s"] = np.minimum(timed["end_s"], timed["duration_s"])
    corrected = catalog.corrections[["file", "start_s", "end_s", "new_label"]].fillna({"start_s": 0, "end_s": np.inf})
    pairs = overlaps(timed, corrected)
    same = pairs["new_label"].to_numpy() == timed["label"].to_numpy()[pairs["part"]]
    checked_s = np.bincount(pairs["part"], pairs["overlap_s"] * same, len(timed))
    # Only a recording's longest timed label is compared with its copies' labels. Its other labels are about other
    # passages, and would be taken for conflicts.
    length_s = timed["end_s"] - timed["start_s"]
    longest = timed.index.isin(length_s.groupby(timed["file"]).idxmax())
    return timed.assign(checked=2 * checked_s >= length_s, copies=timed["copies"] * longest)


def _passage_vectors(passages: pd.DataFrame, labelling: Labelling, chunk_vectors: np.ndarray) -> np.ndarray:
    chunks = labelling.chunks.assign(file=labelling.recordings["file"].array.take(labelling.chunks["recording"]))
    pairs = overlaps(passages, chunks.reset_index(names="chunk"))
    seconds = pairs["overlap_s"].to_numpy()
    return unit(pooled(chunk_vectors[pairs["chunk"]], pairs["part"].to_numpy(), len(passages), seconds))
