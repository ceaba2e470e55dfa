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

from naghma.classify.scores import pooled, unit
from naghma.embed.fitting import load_embeddings
from naghma.labelling.search import PassageIndex
from naghma.steps.search import load_index
from naghma.steps.workspace import Workspace

TOP = 5
HOURS, CHUNK_S, DIMENSIONS = 500, 5, 256


def precisions(corpus: Path, out: Path) -> dict[str, float]:
    """Of `search`, and of the plain cosine between recordings' means in each embedding alone."""
    workspace = Workspace.find(out)
    index = load_index(workspace)
    files = index.recordings["file"].to_numpy()
    truth = pd.read_csv(corpus / "truth.csv", index_col="file").loc[[Path(file).name for file in files]]
    labels, groups = truth["label"].to_numpy(), truth["group"].to_numpy()
    recordings, seconds = index.chunks[["recording", "music_s"]].to_numpy().T
    queries, label_of = np.unique(recordings[index.vectors.any(axis=1)]), dict(zip(files, labels, strict=True))
    results = (index.like(files[row], top=TOP, without=files[groups == groups[row]])["file"] for row in queries)
    found = {"search": np.mean([own.map(label_of) == labels[row] for row, own in zip(queries, results, strict=True)])}
    for name, chunks in load_embeddings(workspace.data / "embeddings").chunks.items():
        vectors = unit(pooled(chunks.astype(np.float32), recordings, len(files), seconds))
        cosines = np.where(groups[queries, None] == groups, -2, vectors[queries] @ vectors.T)
        found[f"{name} alone"] = (labels[np.argsort(-cosines)[:, :TOP]] == labels[queries, None]).mean()
    return found


def query_seconds(vectors: np.ndarray, recording_s: int, query_s: int, top: int) -> float:
    """The median processor time of a query, with `vectors` dealt to recordings of one length."""
    recordings, places = np.divmod(np.arange(len(vectors)), recording_s // CHUNK_S)
    table = pd.DataFrame({"file": map(str, range(recordings[-1] + 1)), "duration_s": float(recording_s)})
    times = {"start_s": CHUNK_S * places, "end_s": CHUNK_S * (places + 1), "music_s": CHUNK_S}
    index, seconds = PassageIndex(table, pd.DataFrame({"recording": recordings, **times}), vectors), []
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
