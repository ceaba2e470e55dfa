"""The guesses, and the lists that follow from them, for one set of labels."""

from dataclasses import dataclass, replace
from functools import partial

import pandas as pd

from naghma.auditing import queue
from naghma.auditing.checks import check_labels
from naghma.auditing.suspects import SUSPECTS
from naghma.catalog.records import Catalog, empty_table
from naghma.labelling.result import RESULT, Labelling
from naghma.review.run import Task


@dataclass(frozen=True)
class Fit:
    task: Task
    """With the latest weights. Groups and the map keep the run's, so that they stay in place."""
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
    return Fit(task, task.catalog, task.labelling, proposed, suspects, wrong, judged=bool(task.audit))


def refit(fit: Fit, catalog: Catalog) -> Fit:
    """The fit to `catalog`, with the suspects of the earlier `fit`."""
    task = fit.task.reweighted(catalog)
    labelling = task.labeller.label(catalog)
    proposed = _queue(task, catalog, labelling)
    return replace(fit, task=task, catalog=catalog, labelling=labelling, queue=proposed, judged=False)


def with_suspects(fit: Fit, catalog: Catalog) -> Fit:
    """`fit`, which was made from `catalog`, with its labels judged anew."""
    task = fit.task
    vectors, references = task.labeller.vectors.chunks, task.labeller.settings.audit.references
    found = check_labels(catalog, fit.labelling, task.copy_sets, vectors, references=references, rng=task.rng())
    return replace(fit, suspects=found.suspects, wrong=found.estimate, judged=True)


def _queue(task: Task, catalog: Catalog, labelling: Labelling) -> pd.DataFrame:
    chunk_scores = labelling.chunk_scores[RESULT]
    rows = task.propose(catalog, chunk_scores, count=task.labeller.settings.audit.queue)
    table, scores = task.passages.table.iloc[rows], task.passages.chunks[rows] @ chunk_scores
    novel = table["file"].isin(labelling.recordings.loc[labelling.recordings["novel"] > 0, "file"])
    reason = partial(queue.reason, classes=labelling.classes, lists=task.several)
    return table.assign(reason=[reason(own, novel=new) for own, new in zip(scores, novel, strict=True)])
