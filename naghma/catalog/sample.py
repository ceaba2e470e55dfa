"""The random sample: guesses that a person checks in a drawn order, which gives an unbiased accuracy."""

from collections.abc import Iterable

import pandas as pd

from naghma.catalog.corrections import SAMPLE
from naghma.catalog.records import Catalog
from naghma.catalog.splits import shuffled


def sample_order(files: Iterable[str]) -> list[str]:
    """`files` in the drawn order. It depends on names alone, so a rerun goes on with the same sample."""
    return shuffled(files, seed=0)


def sample_answers(catalog: Catalog, waiting: Iterable[str]) -> pd.DataFrame:
    """`file`, `guess` and `answer` for each recording that was judged in the random sample, in the drawn order.

    A recording that someone picked out by eye is not random, and does not count. A row with a `draw` was the next in
    order when it was answered. Any other counts only if it was drawn before all of `waiting`, the recordings that have
    a guess and no label. `answer` is the recording's label now; without one, the recording is not counted.
    """
    rows = catalog.corrections
    asked = rows[rows["queue"] == SAMPLE].drop_duplicates("file")
    counted = asked["draw"] > 0
    if not counted.all():
        unanswered = set(waiting) - set(asked["file"].tolist())
        order = sample_order(unanswered.union(asked["file"].tolist()))
        reached = next((place for place, file in enumerate(order) if file in unanswered), len(order))
        counted |= asked["file"].isin(order[:reached])
    answers = asked.loc[counted, ["file", "guess"]].merge(catalog.recordings[["file", "label"]], on="file")
    return answers[answers["label"] != ""].rename(columns={"label": "answer"}).reset_index(drop=True)
