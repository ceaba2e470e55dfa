"""The map: a sample of the recordings, laid out in two dimensions by t-SNE."""

import numpy as np
import pandas as pd
from sklearn.manifold import TSNE
from threadpoolctl import threadpool_limits

_FEWEST_POINTS = 5


def project(recordings: pd.DataFrame, embeddings: np.ndarray, *, points: int, rng: np.random.Generator) -> pd.DataFrame:
    """`file`, `label`, `status`, `novel`, and `x` and `y` from 0 to 1, for at most `points` recordings with music.

    Every class, status and unfamiliar cluster gets an equal turn, so that a small one is seen in a large archive.
    """
    shuffled = recordings.reset_index(drop=True).iloc[rng.permutation(np.flatnonzero(embeddings.any(axis=1)))]
    turn = shuffled.groupby(["label", "status", "novel"]).cumcount()
    rows = np.sort(turn.sort_values(kind="stable").index[:points])
    table = recordings.iloc[rows][["file", "label", "status", "novel"]].reset_index(drop=True)
    sample = embeddings[rows]
    if len(np.unique(sample, axis=0)) < _FEWEST_POINTS or sample.shape[1] < 2:
        return table.head(0).assign(x=0.0, y=0.0)
    tsne = TSNE(perplexity=min(30, (len(rows) - 1) / 3), max_iter=500, random_state=int(rng.integers(2**31)))
    # The order of a parallel sum varies, t-SNE magnifies the difference, and the result is kept in Git.
    with threadpool_limits(1):
        places = tsne.fit_transform(sample).astype(float)
    x, y = ((places - places.min(axis=0)) / np.maximum(np.ptp(places, axis=0), 1e-9)).T
    return table.assign(x=x, y=y)
