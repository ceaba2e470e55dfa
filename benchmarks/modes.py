"""Modes and tonics on real corpora, beside nearest neighbours under the best transposition.

    python -m benchmarks.modes CORPUS... [--tonics CORPUS] [--excerpts]

A corpus holds `truth.csv` (`file`, `label`, `group`, and perhaps `tonic_hz` and `fold`), `pitch.tar.xz` and draws of a
few labels, `few-*.csv`. The method is given every recording, as it is in an archive, but only a draw's labels.
"""

import argparse
import io
import logging
import tarfile
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from naghma.catalog.records import ANNOTATIONS, Catalog, with_columns
from naghma.catalog.splits import group_folds
from naghma.corpus.labels import given_labels
from naghma.corpus.passages import build_corpus
from naghma.embed.melody_fitting import fit_melody
from naghma.embed.vectors import choose_combination
from naghma.features.extract import extract, from_pitch
from naghma.features.melody import Melody, blur, unit
from naghma.features.pitch import PITCH_RATE
from naghma.features.stored import Features
from naghma.features.tonic import estimate_tonic
from naghma.labelling.labeller import Labeller
from naghma.settings.merging import resolve

SETTINGS = resolve(task="mode")
DRAWS, TONIC_CENTS, EXCERPT_S = 5, 25, 90


def read_corpus(folder: Path) -> tuple[pd.DataFrame, dict[str, Features]]:
    """The truth, and the features of each pitch track and sound file by name."""
    with TemporaryDirectory() as scratch, tarfile.open(folder / "pitch.tar.xz") as packed:
        packed.extractall(scratch, filter="data")
        paths = [*Path(scratch).rglob("*.pitch"), *folder.glob("audio/*")]
        features = {path.name: extract(path, SETTINGS.features, io.BytesIO()) for path in paths}
    return pd.read_csv(folder / "truth.csv"), features


def read_draws(folder: Path, truth: pd.DataFrame) -> list[np.ndarray]:
    """Masks of the labelled recordings: the corpus's own draws, and then seeded ones of the same size."""
    tables = [pd.read_csv(path).dropna(subset="label") for path in sorted(folder.glob("few-*.csv"))]
    each = tables[0]["label"].value_counts().max()
    tables += [truth.groupby("label").sample(each, random_state=seed) for seed in range(len(tables), DRAWS)]
    return [truth["file"].isin(table["file"]).to_numpy() for table in tables]


def unrelated(truth: pd.DataFrame, given: np.ndarray) -> np.ndarray:
    """The recordings whose group holds no labelled recording of their class."""
    return ~pd.Series(given).groupby([truth["group"], truth["label"]]).transform("any").to_numpy()


def catalog_of(files: list[str], annotations: pd.DataFrame) -> Catalog:
    recordings = pd.DataFrame({"file": files, "key": files, "group": files, "split": "train"})
    return Catalog(recordings, with_columns(annotations, ANNOTATIONS), pd.DataFrame(), pd.DataFrame(), "mode")


def embedded(features: dict[str, Features], tonics: pd.DataFrame | None = None) -> Labeller:
    """An archive, embedded in memory as `naghma label --task mode` would embed it."""
    catalog = catalog_of(list(features), pd.DataFrame() if tonics is None else tonics)
    corpus = build_corpus(
        catalog.recordings,
        catalog.annotations,
        features.__getitem__,
        chunk_s=SETTINGS.features.chunk_s,
        keeps_speech=False,
    )
    embedder, embeddings = fit_melody(corpus, SETTINGS)
    combination = choose_combination(corpus, embeddings, given_labels(corpus, catalog), SETTINGS.propagate)
    return Labeller(corpus, embedder, embeddings, combination, SETTINGS)


def peer_similarities(features: list[Features], tonics_hz: np.ndarray | None) -> np.ndarray:
    """(recordings, recordings) cosines of time-delayed surfaces, from the tonics or under the best transposition."""
    melodies = [Melody.of(own.pitch_hz) for own in features]
    if tonics_hz is not None:
        melodies = [melody.above(melody.bin_of(hz)) for melody, hz in zip(melodies, tonics_hz, strict=True)]
    surfaces = np.array([unit(np.sqrt(blur(24, 28).T @ own.surface(20) @ blur(60, 20))) for own in melodies])
    if tonics_hz is not None:
        return np.tensordot(surfaces, surfaces, ((1, 2), (1, 2)))
    flat, best = surfaces.reshape(len(surfaces), -1), np.zeros((len(surfaces), len(surfaces)), np.float32)
    for shift in range(surfaces.shape[2]):
        np.maximum(best, np.roll(surfaces, shift, axis=2).reshape(flat.shape) @ flat.T, out=best)
    return best


def right_tonics(found_hz: np.ndarray, true_hz: np.ndarray) -> np.ndarray:
    return np.abs((1200 * np.log2(found_hz / true_hz) + 600) % 1200 - 600) <= TONIC_CENTS


def spread(values: list[float]) -> str:
    return f"{100 * np.mean(values):.1f} ± {100 * np.std(values, ddof=1):.1f}"


def report_modes(name: str, truth: pd.DataFrame, features: dict[str, Features], draws: list[np.ndarray]) -> None:
    files, labels = truth["file"].tolist(), truth["label"].to_numpy()
    features, numbers = {file: features[file] for file in files}, pd.factorize(labels)[0]
    folds = group_folds(numbers, pd.factorize(truth["group"])[0], 10, np.random.default_rng(0))
    splits = {
        "few labels, by group": [(given, unrelated(truth, given)) for given in draws],
        "few labels, all the others": [(given, ~given) for given in draws],
        "ten folds by group": [(folds != fold, folds == fold) for fold in np.unique(folds)],
    }
    if "fold" in truth:
        splits["ten published folds"] = [(truth["fold"] != fold, truth["fold"] == fold) for fold in range(10)]
    for tonics in [None, truth[["file", "tonic_hz"]]] if "tonic_hz" in truth else [None]:
        start = time.process_time()
        labeller = embedded(features, tonics)
        print(f"{name}, {'no' if tonics is None else 'all'} tonics: embedded in {time.process_time() - start:.0f} s")
        similar = peer_similarities(list(features.values()), None if tonics is None else truth["tonic_hz"].to_numpy())
        for split, masks in splits.items():
            ours, peer, start = [], [], time.process_time()
            for given, scored in masks:
                found = labeller.label(catalog_of(files, truth.loc[given, ["file", "label"]])).recordings
                ours.append((found["label"] == labels)[scored].mean())
                peer.append((labels[given][similar[:, given].argmax(axis=1)] == labels)[scored].mean())
            refit_s = (time.process_time() - start) / len(masks)
            print(f"  {split}: {spread(ours)}; peer {spread(peer)}; {refit_s:.1f} s a refit", flush=True)
        if tonics is None and "tonic_hz" in truth:
            print(f"  tonics: {100 * right_tonics(found['tonic_hz'], truth['tonic_hz']).mean():.1f}")


def report_tonics(folder: Path) -> None:
    """`truth.csv` has `tonic_hz` and `kind`. A tanpura by itself is not a performance."""
    truth, features = read_corpus(folder)
    truth = truth[truth["kind"] != "tanpura"]
    features = {file: features[file] for file in truth["file"]}
    found = {
        "each alone": np.array([estimate_tonic(own.pitch_hz, own.drone) for own in features.values()]),
        "as one archive": embedded(features).label(catalog_of(list(features), pd.DataFrame())).recordings["tonic_hz"],
    }
    for name, hz in found.items():
        right = pd.Series(right_tonics(np.asarray(hz), truth["tonic_hz"].to_numpy()))
        by_kind = right.groupby(truth["kind"].to_numpy()).sum().to_dict()
        print(f"{folder.name}, tonics, {name}: {right.sum()} of {len(right)} {by_kind}")


def excerpt(features: Features, rng: np.random.Generator) -> Features:
    frames = EXCERPT_S * PITCH_RATE
    return from_pitch(features.pitch_hz[rng.integers(max(len(features.pitch_hz) - frames, 1)) :][:frames])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="*", type=Path)
    parser.add_argument("--tonics", type=Path, help="a corpus of performances with known tonics")
    parser.add_argument("--excerpts", action="store_true", help=f"use {EXCERPT_S} s from anywhere in each track")
    arguments, rng = parser.parse_args(), np.random.default_rng(0)
    logging.disable()
    if arguments.tonics:
        report_tonics(arguments.tonics)
    for folder in arguments.corpora:
        truth, features = read_corpus(folder)
        if arguments.excerpts:
            features = {file: excerpt(features[file], rng) for file in truth["file"]}
        report_modes(folder.name, truth, features, read_draws(folder, truth))


if __name__ == "__main__":
    main()
