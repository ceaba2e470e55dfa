"""Makam recognition by the melody method, beside peers on pitch-class histograms.

    python -m benchmarks.modes TABLES PITCH_FOLDER

TABLES holds `truth.csv` (`file`, `label`, `tonic_hz`, `group`, `fold`) and draws of a few labels, `few-*.csv`. The
method is given every recording, as it is in an archive, but only the labels and tonics that a row allows.
"""

import io
import logging
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from naghma.training import melody
from naghma.training.corpus import Corpus, cut_chunks
from sklearn.neighbors import KNeighborsClassifier
from sklearn.semi_supervised import LabelSpreading
from sklearn.svm import SVC

from naghma.catalog.splits import group_folds
from naghma.features.extract import extract
from naghma.features.melody import Melody, blur, unit
from naghma.settings.merging import resolve

SETTINGS = resolve(task="mode")
TONIC_CENTS = 25
Peer = Callable[[np.ndarray, np.ndarray], np.ndarray]
PEERS: dict[str, Peer] = {
    "3-NN": lambda x, y: KNeighborsClassifier(3, weights="distance").fit(x[y >= 0], y[y >= 0]).predict(x),
    "SVM": lambda x, y: SVC(C=10).fit(x[y >= 0], y[y >= 0]).predict(x),
    "LabelSpreading": lambda x, y: LabelSpreading("knn", n_neighbors=10, alpha=0.5).fit(x, y).transduction_,
}


class Bench:
    def __init__(self, truth: pd.DataFrame, tracks: Path, folder: Path, *, kept: np.ndarray) -> None:
        """`kept` is the share of each track, from its start, that is used."""
        self.labels, classes = pd.factorize(truth["label"], sort=True)
        self.tonic_hz = truth["tonic_hz"].to_numpy()
        music, histograms = [], []
        for row, (file, tonic_hz) in enumerate(zip(truth["file"], self.tonic_hz, strict=True)):
            features = extract(tracks / file, SETTINGS.features, io.BytesIO())
            features.save(folder, str(row))
            music.append(np.linspace(0, 1, len(features.speech)) <= kept[row])
            tune = Melody.of(features.pitch_hz, music[-1])
            histograms.append(unit(np.sqrt(tune.above(tune.bin_of(tonic_hz)).histogram() @ blur(120, 10))))
        self.histograms = np.array(histograms)
        recordings = truth[["file"]].assign(key=truth.index.astype(str), group=truth.index)
        table = cut_chunks(music, SETTINGS.window_s)
        self.corpus = Corpus(list(classes), recordings, music, [~slices for slices in music], table, folder)

    def encode(self, tonics_given: np.ndarray) -> None:
        recordings = self.corpus.recordings.assign(tonic_hz=np.where(tonics_given, self.tonic_hz, np.nan))
        self.corpus = replace(self.corpus, recordings=recordings)
        melody.train_encoder(self.corpus, SETTINGS, self.corpus.folder)

    def hits(self, tested: np.ndarray, *, peers: bool) -> pd.DataFrame:
        """Whether each answer is right for the `tested` recordings, whose labels are hidden."""
        labels, corpus = np.where(tested, -1, self.labels), self.corpus
        chunks = corpus.chunks.assign(label=labels[corpus.chunks["recording"]])
        corpus = replace(corpus, recordings=corpus.recordings.assign(label=labels), chunks=chunks)
        evidence = melody.propagate(corpus, SETTINGS, corpus.folder, corpus.folder)
        answers = {
            "naghma": evidence.scores["propagation"].argmax(axis=1),
            "no graph": evidence.scores["supervised"].argmax(axis=1),
        } | {name: peer(self.histograms, labels) for name, peer in PEERS.items() if peers}
        hits = pd.DataFrame({name: found == self.labels for name, found in answers.items()})
        hits["tonic"] = np.abs((1200 * np.log2(evidence.tonic_hz / self.tonic_hz) + 600) % 1200 - 600) <= TONIC_CENTS
        return hits.assign(both=hits["naghma"] & hits["tonic"])[tested]


def measure(tables: Path, tracks: Path, folder: Path) -> dict[str, pd.DataFrame]:
    truth = pd.read_csv(tables / "truth.csv")
    bench, everyone = Bench(truth, tracks, folder, kept=np.ones(len(truth))), np.ones(len(truth), bool)
    published = [truth["fold"].to_numpy() == fold for fold in range(10)]
    by_artist = group_folds(bench.labels, pd.factorize(truth["group"])[0], 10, np.random.default_rng(0))
    draws = [
        pd.read_csv(path, index_col="file")["label"][truth["file"]].isna().to_numpy()
        for path in sorted(tables.glob("few-*.csv"))
    ]

    def over(splits: list[np.ndarray], *, peers: bool) -> pd.DataFrame:
        return pd.concat([bench.hits(tested, peers=peers) for tested in splits])

    start = time.process_time()
    bench.encode(everyone)
    bench.hits(draws[0], peers=False)
    print(f"Embedding and propagation: {time.process_time() - start:.0f} s of CPU for {len(truth)} tracks")
    rows = {
        "ten folds, tonic given": over(published, peers=True),
        "folds by artist, tonic given": over([by_artist == fold for fold in range(10)], peers=True),
        "few labels, tonic given": over(draws, peers=True),
    }
    bench.encode(~everyone)
    rows |= {"ten folds, no tonic": over(published, peers=False), "few labels, no tonic": over(draws, peers=False)}
    estimated = []
    for tested in published:
        bench.encode(~tested)
        estimated.append(bench.hits(tested, peers=False))
    rows["ten folds, test tonics estimated"] = pd.concat(estimated)

    # A makam closes on its tonic. Without its close, a track stands in for music that gives no such help.
    bench = Bench(truth, tracks, folder, kept=np.random.default_rng(0).uniform(0.5, 0.8, len(truth)))
    for name, given in {"tonic given": everyone, "no tonic": ~everyone}.items():
        bench.encode(given)
        rows[f"few labels, close cut off, {name}"] = over(draws, peers=given is everyone)
    return rows


def main(tables: str, tracks: str) -> None:
    logging.disable()
    with TemporaryDirectory() as folder:
        rows = measure(Path(tables), Path(tracks), Path(folder))
    print(pd.DataFrame({name: 100 * hits.mean() for name, hits in rows.items()}).T.round(1).to_string(na_rep=""))
    first = rows["ten folds, tonic given"]["naghma"]
    print("By fold:", (100 * first.groupby(pd.read_csv(Path(tables) / "truth.csv")["fold"]).mean()).round(1).tolist())


if __name__ == "__main__":
    main(*sys.argv[1:])
