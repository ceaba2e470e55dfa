"""How far confidences, `sure` and the estimate of accuracy can be believed.

    python -m benchmarks.confidence CORPUS OUT [CORPUS OUT]... [--fit]

CORPUS holds `truth.csv` and `few-0.csv`, and OUT is any finished run on it, whose embeddings are used. Only recordings
whose group holds no example of their class are scored, but the interval is held against all, since it speaks of all.
`--fit` also prints the weights of `calibration.CURVE` that fit these runs best.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from benchmarks.runs import labels_of, recording_vectors
from naghma.classify.calibration import CURVE
from naghma.labelling.labeller import Labeller, Learnt
from naghma.reporting.metrics import calibration_error
from naghma.steps.training import load_labeller
from naghma.steps.workspace import Workspace

DRAWS = 5


def cases(labeller: Labeller, truth: np.ndarray, each: int) -> Iterator[tuple[str, np.ndarray]]:
    """The name of each case, and the mask of the recordings that are labelled in it."""
    rng, classes = np.random.default_rng(0), np.unique(truth)
    vectors = recording_vectors(labeller)

    def drawn(count: int, *, left_out: int = 0, alike: bool = False) -> np.ndarray:
        chosen = np.zeros(len(truth), bool)
        for label in rng.permutation(classes)[left_out:]:
            own = rng.permutation(np.flatnonzero((truth == label) & vectors.any(axis=1)))
            count_here = min(count, 2 * len(own) // 3)
            if alike:
                own = rng.permutation(own[np.argsort(-vectors[own] @ vectors[own[0]])][: max(count, len(own) // 8)])
            chosen[own[:count_here]] = True
        return chosen

    for _ in range(DRAWS):
        yield "few labels", drawn(each)
        yield "classes left out", drawn(each, left_out=3 if len(classes) > 4 else 1)
    for _ in range(2):
        yield "twice as many labels", drawn(2 * each)
        yield "examples all alike", drawn(each, alike=True)


def figures(learnt: Learnt, truth: pd.DataFrame, chosen: np.ndarray) -> dict[str, float]:
    labelling, estimate = learnt.labelling, learnt.labelling.estimate
    taught = truth.set_index(["group", "label"]).index
    truth = truth.assign(scored=~taught.isin(taught[chosen]), unknown=~truth["label"].isin(labelling.classes))
    table, segments = (
        own[own["status"].isin(["sure", "unsure"])]
        .join(truth[["label", "scored", "unknown"]].rename(columns={"label": "truth"}), on="file")
        .eval("right = label == truth\nsure = status == 'sure'")
        for own in (labelling.recordings, labelling.segments)
    )
    accuracy, table, segments = table["right"].mean(), table[table["scored"]], segments[segments["scored"]]
    return {
        "accuracy": table["right"].mean(),
        "confidence": table["confidence"].mean(),
        "sure": table["sure"].mean(),
        "sure and right": (table["sure"] & table["right"]).mean(),
        "error": calibration_error(table["confidence"].to_numpy(), table["right"].to_numpy(), bins=10),
        "segments' error": calibration_error(segments["confidence"].to_numpy(), segments["right"].to_numpy(), bins=10),
        "estimated": bool(estimate),
        "interval misses": bool(estimate) and not estimate["low"] <= accuracy <= estimate["high"],
        "width": estimate["high"] - estimate["low"] if estimate else np.nan,
        "left out: sure": table.loc[table["unknown"], "sure"].mean(),
        "left out: new class": (table.loc[table["unknown"], "novel"] > 0).mean(),
        "others: new class": (table.loc[~table["unknown"], "novel"] > 0).mean(),
    }


def regression_rows(learnt: Learnt, truth: pd.DataFrame) -> pd.DataFrame:
    """The `CURVE`'s regressors and `right`, for segments of labelled classes. A run's `weight`s sum to 1."""
    assert learnt.evidence is not None
    segments = learnt.labelling.segments.query("status in ('sure', 'unsure')").iloc[learnt.evidence.rows]
    true = segments["file"].map(truth["label"])
    rows = pd.DataFrame(learnt.evidence.regressors, segments.index, list(CURVE)).assign(right=segments["label"] == true)
    return rows[true.isin(learnt.labelling.classes)].pipe(lambda own: own.assign(weight=1 / len(own)))


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.confidence")
    parser.add_argument("folders", type=Path, nargs="+", metavar="CORPUS OUT")
    parser.add_argument("--fit", action="store_true")
    options, results, rows = parser.parse_args(), [], []
    for corpus, out in zip(options.folders[::2], options.folders[1::2], strict=True):
        labeller = load_labeller(Workspace.find(out))
        truth = pd.read_csv(corpus / "truth.csv", dtype=str, index_col="file").loc[labeller.corpus.recordings["file"]]
        truth, labels = truth.assign(group=truth.get("group", truth.index)), truth["label"].to_numpy(str)
        each = pd.read_csv(corpus / "few-0.csv")["label"].value_counts().max()
        for case, chosen in cases(labeller, labels, each):
            given = labels_of(labeller, labels, chosen)
            learnt = labeller.reweighted(given).learn(given)
            results.append({"case": case, "corpus": corpus.name, **figures(learnt, truth, chosen)})
            rows.append(regression_rows(learnt, truth))
    means = pd.DataFrame(results).groupby(["case", "corpus"]).mean()
    means["sure and right"] /= means["sure"]
    print((100 * means.rename(columns={"sure and right": "right, of sure"})).round(1).to_string())
    if options.fit:
        table, regression = pd.concat(rows), LogisticRegression(C=1e4, fit_intercept=False, solver="newton-cholesky")
        regression.fit(table[list(CURVE)], table["right"], table["weight"])
        print(pd.Series(regression.coef_[0], list(CURVE)).round(2).to_string())


if __name__ == "__main__":
    main()
