"""The processor time of the review page on large archives.

    python -m benchmarks.review_speed OUT

OUT is a finished run for `instrument`. Its chunks are repeated, with noise on their embeddings, to make two indexes
with no labels: 20 hours of tapes, and 100,000 clips. Each question is answered with the class that OUT gave.
"""

import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from naghma.catalog.records import Catalog
from naghma.corpus.passages import MUSIC
from naghma.embed.fitting import save_embeddings
from naghma.labelling.result import RESULT
from naghma.review.answers import Answer
from naghma.review.fit import refit
from naghma.review.item import ItemQuery, item
from naghma.review.lists import ListQuery, list_page, map_dots
from naghma.review.run import Run
from naghma.review.session import Session
from naghma.steps.training import save_labelling
from naghma.steps.workspace import Workspace
from naghma.store import atomic_folder

PIECE_CHUNKS = 60


def write_large_index(source: Path, out: Path, *, recordings: int, chunks_each: int) -> np.ndarray:
    """Write into `out` what the page reads of an index. Returns the class of each chunk; a piece has just one."""
    [task] = Run.open(source, None).tasks.values()
    labeller, rng, chunk_s = task.labeller, np.random.default_rng(0), task.labeller.corpus.chunk_s
    piece_chunks, count = min(PIECE_CHUNKS, chunks_each), recordings * chunks_each
    guesses = task.labelling.chunk_scores[RESULT].argmax(axis=1)
    classes = rng.choice(guesses, count // piece_chunks).repeat(piece_chunks)
    within = (rng.random(count) * np.bincount(guesses)[classes]).astype(int)
    rows = np.argsort(guesses)[np.searchsorted(np.sort(guesses), classes) + within]
    noisy = {
        name: (own[rows] + 0.3 * own.std() * rng.standard_normal((count, own.shape[1]), np.float32)).astype(own.dtype)
        for name, own in labeller.embeddings.chunks.items()
    }

    files, seconds = [f"{number:06}.wav" for number in range(recordings)], chunks_each * chunk_s
    recording, start_s = np.divmod(np.arange(0, count, piece_chunks) * chunk_s, seconds)
    pieces = pd.DataFrame({"recording": recording, "start_s": start_s, "end_s": start_s + piece_chunks * chunk_s})
    corpus = replace(
        labeller.corpus,
        recordings=pd.DataFrame({"file": files, "key": files, "duration_s": float(seconds), "seconds": seconds}),
        kinds=np.full(recordings * seconds, MUSIC, np.int8),
        pieces=pieces.assign(tonic_hz=np.nan),
    )
    labeller = replace(labeller, corpus=corpus, embeddings=replace(labeller.embeddings, chunks=noisy))
    listed = task.catalog.recordings.iloc[[0] * recordings].reset_index(drop=True)
    listed = listed.assign(file=files, key=files, group=files, label="", original_label="", split="unlabelled")
    empty = (table.head(0) for table in (task.catalog.annotations, task.catalog.corrections, task.catalog.skipped))
    catalog = Catalog(listed, *empty)

    workspace = Workspace("large", out / "data", out / "data", out, out / "corrections.csv")
    catalog.save(workspace.data / "catalog")
    with atomic_folder(workspace.data / "embeddings") as folder:
        corpus.save(folder)
        save_embeddings(labeller.embedder, labeller.embeddings, folder)
    save_labelling(workspace, labeller, labeller.label(catalog))
    workspace.mark(catalog.task)
    return np.array(task.labelling.classes)[classes]


def timed(action: Callable[[], object]) -> float:
    start = time.process_time()
    action()
    return time.process_time() - start


def measure(out: Path, classes: np.ndarray, *, decisions: int) -> dict[str, float]:
    """The last of `decisions` is timed, with its refit and the requests by which the page then shows that."""
    start = time.process_time()
    session = Session(out, who="benchmark")
    state = session.snapshot().state("")
    session.overview("", "groups")
    list_page(state, ListQuery(view="groups"))
    seconds = {"opening": time.process_time() - start, "map": timed(lambda: map_dots(state))}

    def decide(file: str, start_s: float, end_s: float) -> None:
        label = classes[np.flatnonzero((state.task.chunks["file"] == file) & (state.task.chunks["end_s"] > start_s))[0]]
        passage = {"start_s": start_s, "end_s": end_s, "label": label}
        seen = session.snapshot().state("").decisions.stamp(file, state.task.name)
        asked = {
            "id": f"d{file[:6]}-{start_s:.0f}",
            "task": state.task.name,
            "file": file,
            "view": "next",
            "seen": seen,
        }
        session.decide(Answer.model_validate(asked | {"passages": [passage], "created": [label]}))

    def show() -> None:
        now = session.wait()
        session.overview("", "next")
        first = list_page(now.state(""), ListQuery(view="next"))["rows"][0]
        item(now.states, state.task.name, ItemQuery(**first, view="next"))

    *earlier, last = state.fit.queue[["file", "start_s", "end_s"]].head(decisions).itertuples(index=False)
    for passage in earlier:
        decide(*passage)
    show()
    seconds["from a decision to current guesses"] = timed(partial(decide, *last)) + timed(show)
    now = session.snapshot().state("")
    seconds["a refit with new weights"] = timed(lambda: refit(replace(now.fit, task=state.task), now.catalog))
    queries = {
        "the last hundred recordings": ListQuery(view="recordings", offset=max(len(now.recordings) - 100, 0)),
        "finding a name": ListQuery(view="recordings", find="0001"),
        "more like this": ListQuery(view="search", like=last.file, like_start_s=last.start_s, like_end_s=last.end_s),
    }
    return seconds | {name: timed(partial(list_page, now, query)) for name, query in queries.items()}


def main() -> None:
    for name, recordings, chunks_each in (("20 hours", 40, 360), ("100,000 clips", 100_000, 1)):
        with TemporaryDirectory() as scratch:
            classes = write_large_index(
                Path(sys.argv[1]), Path(scratch), recordings=recordings, chunks_each=chunks_each
            )
            seconds = measure(Path(scratch), classes, decisions=30)
        print(f"{name}:", "; ".join(f"{step} {value:.2f} s" for step, value in seconds.items()), flush=True)


if __name__ == "__main__":
    main()
