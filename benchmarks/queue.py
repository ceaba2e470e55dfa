"""Whether five labels a class, three of them proposed by the queue, are worth ten random ones.

    python -m benchmarks.queue CORPUS OUT [CORPUS OUT]...

CORPUS holds `truth.csv`, and OUT is any finished run on it. From two random labels a class, each round labels as many
proposals as there are classes and spreads the labels again, over the run's label-free views with no retraining.
Accuracy is on the recordings that remain unlabelled.
"""

import sys

import numpy as np
import pandas as pd

from benchmarks.runs import Run, runs
from naghma.auditing.queue import propose
from naghma.classify.propagation import Graph
from naghma.settings.learning import Spreading

DRAWS = 8
START, HALF, FULL, MOST = 2, 5, 10, 8


def random_labels(truth: np.ndarray, count: int, seed: int) -> np.ndarray:
    order = pd.Series(truth).sample(frac=1, random_state=seed)
    return np.where(order.groupby(order).cumcount().sort_index() < count, truth, -1)


def measure(run: Run) -> pd.DataFrame:
    truth = run.labels("truth.csv")
    classes = truth.max() + 1
    vectors = run.vectors
    graph = Graph(vectors, np.arange(len(truth)), Spreading())

    def spread(labels: np.ndarray) -> tuple[np.ndarray, float]:
        scores = graph.fit(labels, classes).scores
        return scores, 100 * (scores.argmax(axis=1) == truth)[labels < 0].mean()

    rows = []
    for seed in range(DRAWS):
        row = {f"random {count}": spread(random_labels(truth, count, seed))[1] for count in (START, HALF, FULL)}
        labels = random_labels(truth, START, seed)
        scores, _ = spread(labels)
        for count in range(START + 1, MOST + 1):
            picks = propose(vectors, labels, scores, count=classes, rng=np.random.default_rng(seed))
            labels[picks] = truth[picks]
            scores, row[f"queue {count}"] = spread(labels)
        rows.append(row)
    return pd.DataFrame(rows).agg(["mean", "sem"])


def main() -> None:
    for run in runs(sys.argv[1:]):
        print(run.corpus.name, measure(run).round(1).to_string(), sep="\n", flush=True)


if __name__ == "__main__":
    main()
