"""Measure the accuracy of `--task instrument` on corpus folders, beside the peers, and print a table for each case."""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedGroupKFold

from benchmarks.accuracy import methods, peers
from benchmarks.accuracy.corpus import Benchmark
from naghma.settings.merging import parse_assignments

Trials = Iterator[tuple[Benchmark, list[np.ndarray]]]
"""Archives, each with its draws of labels."""
_SMALL_RECORDINGS, _SMALL_CLASSES, _SMALL_LABELS, _SMALL_DRAWS = 60, 6, 3, 3


def few(benchmark: Benchmark, count: int) -> Trials:
    """The whole corpus, from a few labels a class."""
    yield benchmark, benchmark.draws(count)


def small(benchmark: Benchmark, count: int) -> Trials:
    """Archives of 60 recordings in up to six classes, each with three draws of three labels a class."""
    for rng in map(np.random.default_rng, range(count)):
        large = np.flatnonzero(np.bincount(benchmark.answers) >= _SMALL_RECORDINGS // _SMALL_CLASSES)
        classes = rng.permutation(large)[:_SMALL_CLASSES]
        part = benchmark.part(benchmark.draw(_SMALL_RECORDINGS, rng, classes=classes))
        yield part, [part.draw(_SMALL_LABELS * len(classes), rng) for _ in range(_SMALL_DRAWS)]


def most(benchmark: Benchmark, count: int) -> Trials:
    """The whole corpus, with the labels of all groups but those of one fold."""
    truth = benchmark.truth
    folds = StratifiedGroupKFold(max(count, 2), shuffle=True, random_state=0).split(
        truth, truth["label"], truth["group"]
    )
    yield benchmark, [np.isin(np.arange(len(truth)), labelled) for labelled, _ in folds]


CASES = {case.__name__: case for case in (few, small, most)}


def measure(trials: Trials, raw: dict[str, np.ndarray], *, parts: bool) -> pd.Series:
    """By method, the mean accuracy and its standard deviation over the draws. `raw` is the peers' embeddings."""
    own_rows: list[dict[str, float]] = []
    peer_rows: list[dict[str, float]] = []
    for archive, draws in trials:
        vectors = peers.prepared({name: own[archive.truth.index] for name, own in raw.items()})
        for given in draws:
            own = methods.guesses(archive.labeller, archive.truth["label"].to_numpy(str), given, parts=parts)
            theirs = peers.guesses(vectors, np.where(given, archive.answers, -1))
            for rows, found in ((own_rows, own), (peer_rows, theirs)):
                rows.append({name: 100 * archive.accuracy(guesses, given) for name, guesses in found.items()})
    table, of_peers = pd.DataFrame(own_rows), pd.DataFrame(peer_rows)
    # Each peer gets the best of its preparations, chosen afterwards.
    best = {name.partition(":")[0]: of_peers[name] for name in of_peers.mean().sort_values().index}
    table = table.assign(**dict(sorted(best.items())))
    if best:
        table.insert(1, "best peer", of_peers[of_peers.mean().idxmax()])
    return table.apply(lambda own: f"{own.mean():.1f} ± {own.std():.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="+", type=Path, help="folders with audio/, truth.csv and few-N.csv")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--draws", type=int, default=5, help="how many draws, small archives and folds")
    switch = argparse.BooleanOptionalAction
    parser.add_argument("--peers", action=switch, default=True, help="they need the default features.pretrained")
    parser.add_argument("--parts", action=switch, default=True, help="each embedding alone, and the ablations")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="such as propagate.k=20")
    options = parser.parse_args()

    columns: dict[str, dict[str, pd.Series]] = {case: {} for case in options.cases}
    for folder in options.corpora:
        with tempfile.TemporaryDirectory() as scratch:
            benchmark = Benchmark.embedded(folder, Path(scratch) / "out", parse_assignments(options.set))
            raw = peers.embeddings(benchmark) if options.peers else {}
            for case, own in columns.items():
                own[folder.name] = measure(CASES[case](benchmark, options.draws), raw, parts=options.parts)
                print(f"{folder.name}, {case}: {own[folder.name]['naghma']}", flush=True)
    for case, own in columns.items():
        print(f"\n{case}: {CASES[case].__doc__}\n{pd.DataFrame(own).to_string()}")


if __name__ == "__main__":
    main()
