"""The guesses, and the lists that follow from them, for one set of labels."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from naghma.auditing import queue
from naghma.auditing.checks import check_labels
from naghma.auditing.suspects import SUSPECTS
from naghma.catalog.records import Catalog, empty_table
from naghma.labelling.result import RESULT, Labelling
from naghma.review.passages import covering_labels
from naghma.review.run import Task


@dataclass(frozen=True)
class Fit:
    catalog: Catalog
    labelling: Labelling
    queue: pd.DataFrame
    """The passages most worth labelling next, best first, each with a `reason`."""
    suspects: pd.DataFrame
    wrong: dict[str, float]
    """`Audit.suspects` and `Audit.estimate`."""
    judged: bool
    """Whether those two are about the labels of `catalog`, and not earlier ones."""


def first_fit(task: Task) -> Fit:
    """What the run itself concluded."""
    suspects, wrong = (task.audit.suspects, task.audit.estimate) if task.audit else (empty_table(SUSPECTS), {})
    proposed = _queue(task, task.catalog, task.labelling)
    return Fit(task.catalog, task.labelling, proposed, suspects, wrong, judged=bool(task.audit))


def refit(task: Task, catalog: Catalog, earlier: Fit) -> Fit:
    """The fit to `catalog`, with the `earlier` suspects."""
    labelling = task.labeller.label(catalog)
    return replace(earlier, catalog=catalog, labelling=labelling, queue=_queue(task, catalog, labelling), judged=False)


def with_suspects(task: Task, catalog: Catalog, fit: Fit) -> Fit:
    """`fit`, which was made from `catalog`, with its labels judged anew."""
    vectors, references = task.labeller.vectors.chunks, task.labeller.settings.audit.references
    found = check_labels(catalog, fit.labelling, task.copy_sets, vectors, references=references, rng=task.rng())
    return replace(fit, suspects=found.suspects, wrong=found.estimate, judged=True)


def _queue(task: Task, catalog: Catalog, labelling: Labelling) -> pd.DataFrame:
    passages, table = task.passages, task.passages.table
    given = covering_labels(table, catalog.annotations)
    usable = table["file"].isin(catalog.recordings.loc[catalog.recordings["split"] != "test", "file"])
    rows = np.flatnonzero(usable & ~_repeated(table, task.copy_sets, given) & passages.vectors.any(axis=1))

    labels = pd.factorize(np.where(given == "", None, given))[0]
    scores = passages.chunks @ labelling.chunk_scores[RESULT]
    count = task.labeller.settings.audit.queue
    picks = rows[queue.propose(passages.vectors[rows], labels[rows], scores[rows], count=count, rng=task.rng())]
    novel = table["file"].iloc[picks].isin(labelling.recordings.loc[labelling.recordings["novel"] > 0, "file"])
    reasons = [queue.reason(scores[row], labelling.classes, novel=new) for row, new in zip(picks, novel, strict=True)]
    return table.iloc[picks].assign(reason=reasons)


def _repeated(passages: pd.DataFrame, copy_sets: Mapping[str, int], given: np.ndarray) -> pd.Series:
    """Of several copies of a passage, all but one: the one that has a `given` label, if any has."""
    copies = passages[["start_s"]].assign(set=passages["file"].map(copy_sets))
    copies = copies.iloc[np.argsort(given == "", kind="stable")]
    return (copies.duplicated() & copies["set"].notna()).sort_index()
