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
    table = recordings[["file", "label", "status", "novel"]].reset_index(drop=True)[embeddings.any(axis=1)]
    table = table.iloc[equal_turns(table[["label", "status", "novel"]], points, rng)]
    x, y = layout(embeddings[table.index], rng).T
    return table.head(len(x)).assign(x=x, y=y).reset_index(drop=True)


def equal_turns(kinds: pd.DataFrame, count: int, rng: np.random.Generator) -> np.ndarray:
    """The positions of at most `count` random rows, rising, with as many of each distinct row as it allows."""
    shuffled = kinds.reset_index(drop=True).iloc[rng.permutation(len(kinds))]
    return np.sort(shuffled.groupby(list(kinds)).cumcount().sort_values(kind="stable").index[:count])


def layout(embeddings: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(points, 2) places from 0 to 1; or no rows, if too few of the `embeddings` differ."""
    if len(np.unique(embeddings, axis=0)) < _FEWEST_POINTS or embeddings.shape[1] < 2:
        return np.empty((0, 2))
    # These keep neighbours together as well as the defaults do, in a fraction of the time.
    quick = {"max_iter": 250, "early_exaggeration": 1.5, "angle": 0.9}
    tsne = TSNE(perplexity=min(15, (len(embeddings) - 1) / 3), random_state=int(rng.integers(2**31)), **quick)
    # The order of a parallel sum varies, t-SNE magnifies the difference, and the result is kept in Git.
    with threadpool_limits(1):
        places = tsne.fit_transform(embeddings).astype(float)
    return (places - places.min(axis=0)) / np.maximum(np.ptp(places, axis=0), 1e-9)
