"""Look for wrong labels, copies and doubtful class names, and choose what to label next. Nothing is changed."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from naghma.auditing import copies, queue, suspects
from naghma.auditing.result import Audit
from naghma.auditing.spelling import find_spellings
from naghma.catalog.records import Catalog, with_columns
from naghma.features.stored import Features
from naghma.labelling.result import RESULT, Labelling
from naghma.settings.audit import Audit as AuditSettings
from naghma.steps.workspace import Workspace
from naghma.store import atomic_folder


def audit(workspace: Workspace, settings: AuditSettings, *, seed: int, features: Path) -> Audit:
    """Write `data/audit`, from the catalogue, the propagated labels and the recordings' `features`."""
    catalog, labelling = Catalog.load(workspace.data / "catalog"), Labelling.load(workspace.data / "propagate")
    music = labelling.vectors.any(axis=1)
    recordings = labelling.recordings[["file", "duration_s"]].merge(catalog.recordings, on="file", how="left")

    keys = recordings.loc[music, "key"].unique().tolist()
    pairs = copies.re_encoded(keys, partial(Features.load, features)) if settings.copies else []
    recordings = recordings.assign(
        copies=copies.copy_sets(recordings["key"], pairs),
        checked=recordings["file"].isin(catalog.corrections["file"]),
        unheard=np.select(
            [~music, _mostly_other(recordings, catalog.spans)],
            ["no music was heard in it", "its label is given for less than half of it"],
            "",
        ),
    )

    rng = np.random.default_rng(seed)
    known = (recordings["label"] != "").to_numpy()
    labelled = recordings[known].reset_index(drop=True)
    verdicts = suspects.judge(labelled, labelling.vectors[known], references=settings.references, rng=rng)
    spellings = find_spellings(labelled["label"].value_counts().to_dict(), verdicts.sound_apart)
    ranked, estimate = suspects.rank(labelled, verdicts, dict(zip(spellings["label"], spellings["other"], strict=True)))
    found = Audit(
        suspects=ranked,
        copies=copies.copies_table(recordings),
        spellings=spellings,
        small_classes=suspects.small_classes(labelled, verdicts),
        queue=_queue(recordings, labelling, music, count=settings.queue, rng=rng),
        estimate=estimate,
    )
    with atomic_folder(workspace.data / "audit") as folder:
        found.save(folder)
    return found


def _mostly_other(recordings: pd.DataFrame, spans: pd.DataFrame) -> pd.Series:
    """Where timed labels give a recording's label to too little of it for a view of the whole to say anything."""
    own = spans.merge(recordings[["file", "label"]], on=["file", "label"])
    covered_s = (own["end_s"] - own["start_s"]).groupby(own["file"]).sum()
    return recordings["file"].map(covered_s) < recordings["duration_s"] / 2


def _queue(
    recordings: pd.DataFrame, labelling: Labelling, music: np.ndarray, *, count: int, rng: np.random.Generator
) -> pd.DataFrame:
    # Of several copies, one is enough to ask about, and none if one is labelled.
    labelled_first = recordings.sort_values("label", ascending=False, kind="stable")
    repeated = (labelled_first["copies"].duplicated() & (labelled_first["copies"] > 0)).sort_index().to_numpy()
    rows = np.flatnonzero(music & ~repeated & (recordings["split"] != "test"))
    labels = pd.factorize(recordings["label"].mask(recordings["label"] == ""))[0]
    scores, view = labelling.scores[RESULT], labelling.vectors
    picks = rows[queue.propose(view[rows], labels[rows], scores[rows], count=count, rng=rng)]
    novel = labelling.recordings["novel"].to_numpy() > 0
    reasons = [queue.reason(scores[row], labelling.classes, novel=novel[row]) for row in picks]
    table = pd.DataFrame({"file": recordings["file"].to_numpy()[picks], "reason": reasons})
    return with_columns(table, {"file": "", "reason": ""})
