"""Archives that are harder than the corpora they are made from."""

from pathlib import Path

import numpy as np
import pandas as pd
import soundfile

from benchmarks.accuracy.corpus import Corpus
from naghma.features import decode
from naghma.store import link

RATE = 16_000
_ACCOMPANIMENT_DB = (-15.0, -6.0)


def read(path: Path) -> np.ndarray:
    return np.concatenate(list(decode.stream(path, rate=RATE)))


def two_sources(labelled: Corpus, unlabelled: Corpus, folder: Path) -> Corpus:
    """The classes that two corpora share, with every recording of the first labelled and none of the second."""
    shared, parts = set(labelled.truth) & set(unlabelled.truth), []
    for corpus in (labelled, unlabelled):
        truth = corpus.truth[corpus.truth.isin(shared)]
        for file in truth.index:
            if not (folder / corpus.name / file).exists():
                link(corpus.audio / file, folder / corpus.name / file)
        parts.append(truth.rename(lambda file, name=corpus.name: f"{name}/{file}"))
    return Corpus(f"{unlabelled.name} from {labelled.name}", folder, pd.concat(parts), [parts[0]])


def ensembles(solo: Corpus, drums: Corpus, folder: Path, rng: np.random.Generator) -> Corpus:
    """Each recording over a drone and drums, each 6 to 15 dB below it, whose pitch, colour and tempo are random."""
    folder.mkdir(parents=True, exist_ok=True)
    strokes = [read(drums.audio / file) for file in rng.choice(drums.truth.index, 300)]
    for file in solo.truth.index:
        lead = read(solo.audio / file)
        mix = lead.copy()
        for part in (_drone(len(lead), rng), _drums(len(lead), strokes, rng)):
            mix += part * (lead.std() / part.std() * 10 ** (rng.uniform(*_ACCOMPANIMENT_DB) / 20))
        soundfile.write(folder / f"{file}.flac", mix / max(np.abs(mix).max(), 1), RATE)
    truth, *draws = (labels.rename(lambda file: f"{file}.flac") for labels in (solo.truth, *solo.draws))
    return Corpus(f"{solo.name} in ensembles", folder, truth, draws)


def _drone(length: int, rng: np.random.Generator) -> np.ndarray:
    """A tonic, its fifth and its octave, rich in partials, each swelling at its own pace."""
    time, tonic_hz = np.arange(length, dtype=np.float32) / RATE, 100 * 2 ** rng.random()
    partials = np.arange(1, 17)
    colour = partials ** -rng.uniform(0.5, 1.5) * rng.lognormal(0, 0.5, len(partials))
    cycle = colour @ np.sin(2 * np.pi * (partials[:, None] * np.arange(2048) / 2048 + rng.random((len(partials), 1))))
    drone = np.zeros(length, np.float32)
    for ratio in (1, 1.5, 2):
        swell = 1 + 0.5 * np.sin(2 * np.pi * (rng.uniform(0.2, 0.4) * time + rng.random()))
        drone += swell * np.interp(time.astype(float) * tonic_hz * ratio % 1, np.arange(2048) / 2048, cycle, period=1)
    return drone


def _drums(length: int, strokes: list[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    kit, drums = rng.choice(len(strokes), 6), np.zeros(length, np.float32)
    for start in range(0, length, int(RATE / rng.uniform(2, 5))):
        stroke = strokes[rng.choice(kit)][: length - start]
        drums[start : start + len(stroke)] += rng.uniform(0.4, 1) * stroke
    return drums


def long_recordings(solo: Corpus, folder: Path, rng: np.random.Generator) -> tuple[Corpus, pd.DataFrame]:
    """Phrases joined into recordings of minutes, and their true timeline: `file`, `start_s`, `end_s`, `label`.

    Half of each class's phrases make its five labelled recordings, and the other half the unlabelled ones, so that
    none is heard on both sides. Every other unlabelled recording changes instrument midway.
    """
    folder.mkdir(parents=True, exist_ok=True)
    classes = sorted(set(solo.truth))
    halves = {name: np.array_split(rng.permutation(solo.truth.index[solo.truth == name]), 2) for name in classes}
    plans = {}
    for number, name in enumerate(classes):
        for take, files in enumerate(np.array_split(halves[name][0], 5)):
            plans[f"labelled-{number}-{take}.flac"] = list(files)
        other = classes[(number + 1) % len(classes)]
        alone, opening, _ = np.split(halves[name][1], np.array([2, 3]) * len(halves[name][1]) // 4)
        plans[f"alone-{number}.flac"] = list(alone)
        plans[f"changing-{number}.flac"] = [*opening, *halves[other][1][3 * len(halves[other][1]) // 4 :]]
    rows: list[tuple[str, float, float, str]] = []
    for file, parts in plans.items():
        phrases = [read(solo.audio / part) for part in parts]
        soundfile.write(folder / file, np.concatenate(phrases).clip(-1, 1), RATE)
        ends = np.cumsum([len(phrase) for phrase in phrases]) / RATE
        rows += zip([file] * len(parts), [0, *ends[:-1]], ends, solo.truth[parts], strict=True)
    timeline = pd.DataFrame(rows, columns=["file", "start_s", "end_s", "label"])
    truth = timeline.groupby("file")["label"].first()
    truth = truth[~truth.index.str.startswith("changing")]
    given = truth[truth.index.str.startswith("labelled")]
    return Corpus(f"{solo.name} joined", folder, truth, [given]), timeline[~timeline["file"].isin(given.index)]


def time_right(segments: pd.DataFrame, timeline: pd.DataFrame) -> float:
    """The share of `timeline`'s time that `segments` gives the right label. Time left out is wrong."""
    pairs = timeline.merge(segments, on=["file", "label"], suffixes=("", "_found"))
    overlap = np.minimum(pairs["end_s"], pairs["end_s_found"]) - np.maximum(pairs["start_s"], pairs["start_s_found"])
    return float(overlap.clip(lower=0).sum() / (timeline["end_s"] - timeline["start_s"]).sum())
