"""How well the audit ranks wrong labels, beside cleanlab.

    python -m benchmarks.audit CORPUS OUT [CORPUS OUT]...

CORPUS holds `truth.csv` and `noisy.csv`, and OUT is any finished run on it, whose embeddings are used. Besides
`noisy.csv`, one label in ten is changed to a random class, or to the most similar one, in several draws. cleanlab gets
the best, chosen afterwards, of logistic probes on each of naghma's embeddings and on their combination.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from cleanlab.rank import get_label_quality_scores
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from benchmarks.runs import labels_of, recording_vectors
from naghma.auditing import suspects
from naghma.labelling.labeller import Labeller
from naghma.settings.audit import Audit
from naghma.steps.training import load_labeller
from naghma.steps.workspace import Workspace

DRAWS = 3


def planted(truth: np.ndarray, others: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """`truth`, with one label in ten taken from `others`."""
    return np.where(rng.permutation(len(truth)) < len(truth) // 10, others, truth)


def measure(labeller: Labeller, truth: np.ndarray, labels: np.ndarray, *, peers: bool) -> dict[str, float]:
    labeller = labeller.reweighted(labels_of(labeller, labels))
    files, vectors = labeller.corpus.recordings["file"], recording_vectors(labeller)
    wrong, began = labels != truth, time.process_time()
    table = pd.DataFrame({"file": files, "label": labels.astype(str), "group": files, "copies": 0, "checked": False})
    table["unjudged"] = np.where(vectors.any(axis=1), "", "no music")
    verdicts = suspects.judge(table, vectors, references=Audit().references, rng=np.random.default_rng(0))
    ranked, estimate = suspects.rank(table, verdicts, {})
    ranked = ranked.set_index("file").loc[files]
    row = {
        "naghma": average_precision_score(wrong, ranked["score"]),
        "suggestion right": (ranked["suggested"].astype(int) == truth)[wrong].mean(),
        "planted": wrong.sum(),
        **{name: estimate[name] for name in ("wrong", "low", "high")},
        "CPU s": time.process_time() - began,
    }
    if peers:
        embeddings = [vectors, *(recording_vectors(labeller, name) for name in labeller.embeddings.chunks)]
        row["cleanlab"] = max(average_precision_score(wrong, -_quality(own, labels)) for own in embeddings)
    return row


def _quality(vectors: np.ndarray, labels: np.ndarray) -> np.ndarray:
    probe, folds = LogisticRegression(C=5, max_iter=300), StratifiedKFold(5, shuffle=True, random_state=0)
    return get_label_quality_scores(labels, cross_val_predict(probe, vectors, labels, cv=folds, method="predict_proba"))


def main() -> None:
    for corpus, out in zip(map(Path, sys.argv[1::2]), map(Path, sys.argv[2::2]), strict=True):
        labeller, rng = load_labeller(Workspace.find(out)), np.random.default_rng(0)
        true, noisy = (
            pd.read_csv(corpus / name, index_col="file")["label"][labeller.corpus.recordings["file"]]
            for name in ("truth.csv", "noisy.csv")
        )
        truth, classes = pd.factorize(true, sort=True)
        centres = pd.DataFrame(recording_vectors(labeller)).groupby(truth).mean().to_numpy()
        similar = (np.corrcoef(centres) - 3 * np.eye(len(classes))).argmax(axis=1)[truth]
        shifts = rng.integers(1, len(classes), (DRAWS, len(truth)))
        trials = {
            "noisy.csv": [classes.get_indexer(noisy)],
            "random": [planted(truth, (truth + shift) % len(classes), rng) for shift in shifts],
            "similar": [planted(truth, similar, rng) for _ in range(DRAWS)],
        }
        means = {
            name: pd.DataFrame(measure(labeller, truth, each, peers=name == "noisy.csv") for each in own).mean()
            for name, own in trials.items()
        }
        print(corpus.name, pd.DataFrame(means).T.round(3).to_string(), sep="\n", flush=True)


if __name__ == "__main__":
    main()
