"""How well the audit ranks wrong labels, beside cleanlab on the same embeddings.

    python -m benchmarks.audit CORPUS OUT [CORPUS OUT]...

CORPUS holds `truth.csv` and `noisy.csv`, and OUT is any finished run on it. Besides `noisy.csv`, one label in ten is
changed to a random class, or to the most similar one, in several draws. cleanlab gets the best, chosen afterwards, of
logistic probes on each view and on all together.
"""

import sys
import time

import numpy as np
import pandas as pd
from cleanlab.rank import get_label_quality_scores
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from benchmarks.runs import Run, runs
from naghma.auditing import suspects
from naghma.settings.audit import Audit

DRAWS = 3


def planted(run: Run, truth: np.ndarray, *, similar: bool, seed: int) -> np.ndarray:
    rng, classes = np.random.default_rng(seed), truth.max() + 1
    rows, labels = rng.choice(len(truth), len(truth) // 10, replace=False), truth.copy()
    if similar:
        centres = pd.DataFrame(run.vectors).groupby(truth).mean().to_numpy()
        labels[rows] = (np.corrcoef(centres) - 3 * np.eye(classes)).argmax(axis=1)[truth[rows]]
    else:
        labels[rows] = (truth[rows] + rng.integers(1, classes, len(rows))) % classes
    return labels


def measure(run: Run, truth: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    wrong, began = labels != truth, time.process_time()
    unjudged = np.where(run.vectors.any(axis=1), "", "no music")
    table = pd.DataFrame({"file": run.files, "label": labels.astype(str), "group": run.files, "unjudged": unjudged})
    table = table.assign(copies=0, checked=False)
    verdicts = suspects.judge(table, run.vectors, references=Audit().references, rng=np.random.default_rng(0))
    ranked, estimate = suspects.rank(table, verdicts, {})
    ranked = ranked.set_index("file").loc[run.files]
    row = {
        "naghma": average_precision_score(wrong, ranked["score"]),
        "suggestion right": (ranked["suggested"].astype(int) == truth)[wrong].mean(),
        "planted": wrong.sum(),
        **{name: estimate[name] for name in ("wrong", "low", "high")},
        "CPU s": time.process_time() - began,
    }
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    for number, view in enumerate([run.vectors]):
        for strength in (1, 10):
            probe = LogisticRegression(C=strength, max_iter=300)
            quality = get_label_quality_scores(
                labels, cross_val_predict(probe, view, labels, cv=folds, method="predict_proba")
            )
            row[f"cleanlab {number} {strength}"] = average_precision_score(wrong, -quality)
    return row


def main() -> None:
    for run in runs(sys.argv[1:]):
        truth = run.labels("truth.csv")
        trials = {"noisy.csv": [run.labels("noisy.csv")]} | {
            name: [planted(run, truth, similar=name == "similar", seed=seed) for seed in range(DRAWS)]
            for name in ("random", "similar")
        }
        means = {name: pd.DataFrame(measure(run, truth, each) for each in own).mean() for name, own in trials.items()}
        table = pd.DataFrame(means).T
        peers = table.filter(like="cleanlab")
        table = table.drop(columns=peers.columns)
        table.insert(1, "cleanlab", peers.max(axis=1))
        print(run.corpus.name, table.round(3).to_string(), sep="\n", flush=True)


if __name__ == "__main__":
    main()
