"""Search by example: how many results are of the query's class, and how long a query over 500 hours takes.

    python -m benchmarks.search [CORPUS OUT]...

CORPUS holds `truth.csv` (`file`, `label`, `group`), and OUT is the result of `naghma index` on its recordings. Every
recording is a query, and results from its own group are left out. The timings need neither: they use random vectors.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.preprocessing import scale

from naghma.classify.scores import unit
from naghma.labelling.search import PassageIndex
from naghma.steps.search import load_index
from naghma.steps.training import load_labeller
from naghma.steps.workspace import Workspace

TOP = 5
HOURS, CHUNK_S, DIMENSIONS = 500, 5, 256


def precisions(corpus: Path, out: Path) -> dict[str, float]:
    """Of `search`, and of the cosine between recordings' means in each pretrained embedding alone, standardised."""
    workspace = Workspace.find(out)
    index, archive = load_index(workspace), load_labeller(workspace).corpus
    files = index.recordings["file"].to_numpy()
    truth = pd.read_csv(corpus / "truth.csv", index_col="file").loc[[Path(file).name for file in files]]
    labels = truth["label"].to_numpy()
    groups = pd.factorize(truth.get("group", files))[0]
    queries = np.unique(index.chunks.loc[index.vectors.any(axis=1), "recording"])

    def results(row: int) -> np.ndarray:
        found = index.like(files[row], top=TOP + int((groups == groups[row]).sum()))
        rows = pd.Index(files).get_indexer(found["file"])
        return rows[groups[rows] != groups[row]][:TOP]

    ranked = {"search": np.array([results(row) for row in queries])}
    features = [archive.features(row) for row in queries]
    means, start = (
        np.array([one.pretrained.astype(float).mean(axis=0) for one in features if one.pretrained.size]),
        0,
    )
    for name, (count, width) in zip(
        workspace.settings().features.pretrained, features[0].pretrained_shapes, strict=False
    ):
        for number in range(count):
            vectors, start = unit(scale(means[:, start : start + width])), start + width
            cosines = np.where(groups[queries, None] == groups[queries], -2, vectors @ vectors.T)
            ranked[f"{name} {number + 1} alone"] = queries[np.argsort(-cosines)[:, :TOP]]
    return {name: (labels[rows] == labels[queries, None]).mean() for name, rows in ranked.items()}


def query_seconds(vectors: np.ndarray, recording_s: int, query_s: int, top: int) -> float:
    """The median processor time of a query, with `vectors` dealt to recordings of one length."""
    recordings, places = np.divmod(np.arange(len(vectors)), recording_s // CHUNK_S)
    table = pd.DataFrame({"file": map(str, range(recordings[-1] + 1)), "duration_s": float(recording_s)})
    times = {"start_s": CHUNK_S * places, "end_s": CHUNK_S * (places + 1), "music_s": CHUNK_S}
    index, seconds = (
        PassageIndex(table, pd.DataFrame({"recording": recordings, "piece": recordings, **times}), vectors),
        [],
    )
    for file in table["file"][:7]:
        began = time.process_time()
        index.like(file, 0, query_s, top=top)
        seconds.append(time.process_time() - began)
    return float(np.median(seconds))


def main(arguments: list[str]) -> None:
    for corpus, out in zip(arguments[::2], arguments[1::2], strict=True):
        figures = ", ".join(f"{name} {share:.1%}" for name, share in precisions(Path(corpus), Path(out)).items())
        print(f"{Path(corpus).name}, first {TOP} results: {figures}")
    vectors = unit(np.random.default_rng(0).standard_normal((HOURS * 3600 // CHUNK_S, DIMENSIONS), np.float32))
    for recording_s, query_s in ((20, 20), (300, 20), (3600, 20), (3600, 600), (3600, 3600)):
        figures = ", ".join(f"{query_seconds(vectors, recording_s, query_s, top):.3f} s for {top}" for top in (20, 100))
        print(f"{HOURS} hours in recordings of {recording_s} s, a query of {query_s} s: {figures} results")


if __name__ == "__main__":
    main(sys.argv[1:])
