"""Repeated label draws, and accuracy against the number of labels.

Each draw is a refit in memory on the run's stored embeddings. It is given a catalogue with that draw's labels alone,
and only its predictions are kept.
"""

from collections.abc import Callable, Sequence

import pandas as pd

from naghma.catalog.holdout import LabelPool
from naghma.catalog.records import Catalog
from naghma.labelling.result import RESULT, Labelling
from naghma.progress import track
from naghma.reporting import answers

Refit = Callable[[Catalog], Labelling]

DRAWS = ["per_class", "draw", "file", "label", "predicted"]
"""The columns that both functions return: one row for each scored recording of each draw. Draws count from 1."""


def further_draws(pool: LabelPool, refit: Refit, *, draws: int) -> pd.DataFrame:
    """Draws 2 to `draws` of the pool's number of labels a class. Draw 1 is the run's own."""
    tables = []
    for number in track(range(1, draws if pool.per_class else 0), "Repeating the label draw"):
        catalog, truth = pool.draw(pool.per_class, seed=pool.seed, number=number)
        tables.append(_scored(refit(catalog), truth).assign(per_class=pool.per_class, draw=number + 1))
    return joined(tables)


def label_curve(pool: LabelPool, refit: Refit, *, counts: Sequence[int], draws: int) -> pd.DataFrame:
    """`draws` draws of each of `counts` labels a class.

    Within a draw, a larger count only adds labels, and every count is scored on the same recordings: those that the
    largest leaves.
    """
    tables = []
    for number in track(range(draws if counts else 0), "Drawing each number of labels"):
        _, truth = pool.draw(max(counts), seed=pool.seed, number=number)
        for count in sorted(set(counts)):
            catalog, _ = pool.draw(count, seed=pool.seed, number=number)
            tables.append(_scored(refit(catalog), truth).assign(per_class=count, draw=number + 1))
    return joined(tables)


def joined(tables: Sequence[pd.DataFrame] = ()) -> pd.DataFrame:
    """`tables` as one with the columns `DRAWS`."""
    return pd.concat(tables, ignore_index=True)[DRAWS] if tables else pd.DataFrame(columns=DRAWS)


def _scored(labelling: Labelling, truth: pd.DataFrame) -> pd.DataFrame:
    return answers.by_recording(answers.unseen(truth, labelling), labelling, RESULT)
