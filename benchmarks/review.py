"""The review page's loop from no labels, answered from the truth, against five random labels a class.

    python -m benchmarks.review CORPUS OUT [CORPUS OUT]... [--draws N]

CORPUS holds `truth.csv`, and OUT is any finished run on it. Its labels are dropped, and the embeddings are weighed
again without them. Each draw holds out three groups in ten, which no one may label, and accuracy is measured on those.
The loop names the centre of each of the page's groups, and then always answers the first question under Label next. One
decision labels one passage. Both sides are scored as `naghma label` would score their labels.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from naghma.catalog.records import ANNOTATIONS, Catalog, with_columns
from naghma.labelling.labeller import Labeller
from naghma.labelling.timeline import Timeline
from naghma.review.run import Task
from naghma.steps.training import load_labeller
from naghma.steps.workspace import Workspace

HELD_OUT = 0.3
RANDOM_LABELS = 5
DECISIONS = (2.5, 4)
"""For each class."""


def with_labels(catalog: Catalog, passages: pd.DataFrame, truth: pd.Series) -> Catalog:
    """`catalog` with no labels but the true ones of `passages`."""
    annotations = with_columns(passages.assign(label=passages["file"].map(truth)), ANNOTATIONS)
    split = np.where(catalog.recordings["file"].isin(passages["file"]), "train", "unlabelled")
    return replace(catalog, recordings=catalog.recordings.assign(split=split), annotations=annotations)


def fitted(labeller: Labeller, catalog: Catalog) -> Timeline:
    """The scores of `Labeller.label`, without the cross-validation that only confidences need."""
    labels = labeller.given(catalog)
    nodes = labeller.nodes(labels)
    return Timeline(labeller.corpus, labels, labeller.chunk_scores(nodes, labeller.fit(nodes, len(labels.classes))))


def accuracy(task: Task, passages: pd.DataFrame, truth: pd.Series) -> float:
    catalog = with_labels(task.catalog, passages, truth)
    timeline = fitted(task.labeller.reweighted(task.labeller.given(catalog)), catalog)
    files = task.labeller.corpus.recordings["file"]
    right = np.array(timeline.labels.classes)[timeline.recordings.scores.argmax(axis=1)] == files.map(truth)
    return 100 * right[files.isin(catalog.recordings.loc[catalog.recordings["test"], "file"])].mean()


def loop(task: Task, truth: pd.Series, decisions: int) -> pd.DataFrame:
    """The passages that the page asks about, in order."""
    table = task.passages.table
    table = table.assign(start_s=table["start_s"].mask(table["whole"], 0), end_s=table["end_s"].mask(table["whole"]))
    rows = [typical[0] for typical in task.groups.typical]
    while len(rows) < decisions:
        catalog = with_labels(task.catalog, table.iloc[rows], truth)
        task = task.reweighted(catalog)
        rows += task.propose(catalog, fitted(task.labeller, catalog).scores.smoothed, count=1).tolist()
    return table.iloc[rows]


def draw(task: Task, truth: pd.DataFrame, seed: int) -> dict[str, float]:
    rng, labels = np.random.default_rng(seed), truth["label"]
    groups = rng.permutation(truth["group"].unique())
    test = truth["group"].isin(groups[: round(HELD_OUT * len(groups))])
    recordings = task.catalog.recordings.assign(test=test[task.catalog.recordings["file"]].to_numpy())
    task = replace(task, catalog=replace(task.catalog, recordings=recordings))

    shuffled = truth[~test].sample(frac=1, random_state=rng).reset_index()
    found = {"random": accuracy(task, shuffled.groupby("label").head(RANDOM_LABELS), labels)}
    counts = {each: int(each * labels.nunique()) for each in DECISIONS}
    asked = loop(task, labels, max(counts.values()))
    return found | {f"page {each}": accuracy(task, asked.head(count), labels) for each, count in counts.items()}


def measure(corpus: Path, out: Path, draws: int) -> str:
    workspace = Workspace.find(out)
    labeller, catalog = load_labeller(workspace), Catalog.load(workspace.data / "catalog")
    files = catalog.recordings["file"]
    truth = pd.read_csv(corpus / "truth.csv", index_col="file", dtype=str, keep_default_na=False)
    truth = truth.loc[files.str.rpartition("/")[2]].set_axis(files)
    truth["group"] = truth.get("group", truth.index)
    unlabelled = with_labels(catalog, files.head(0).to_frame(), truth["label"])
    labeller = labeller.reweighted(labeller.given(unlabelled))
    task = Task(workspace, labeller, unlabelled, labeller.label(unlabelled), audit=None, paths={}, weighed_on=0)
    table = pd.DataFrame([draw(task, truth, seed) for seed in range(draws)])
    gap = table[f"page {DECISIONS[0]}"] - table["random"]
    means = " | ".join(f"{mean:.1f}" for mean in table.mean())
    return f"| {corpus.name} | {truth['label'].nunique()} | {means} | {gap.mean():+.1f} ± {gap.sem():.1f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pairs", nargs="+", type=Path, metavar="CORPUS OUT")
    parser.add_argument("--draws", type=int, default=5)
    given = parser.parse_args()
    columns = ["corpus", "classes", f"{RANDOM_LABELS} random", *(f"{each} by the page" for each in DECISIONS)]
    print("|", " | ".join(columns), f"| {DECISIONS[0]} less random, with its standard error |")
    for corpus, out in zip(given.pairs[::2], given.pairs[1::2], strict=True):
        print(measure(corpus, out, given.draws), flush=True)


if __name__ == "__main__":
    main()
