"""Pieces inside spliced broadcasts: their boundaries, and their labels against those of the same pieces as files.

    python -m benchmarks.pieces [--tracks CORPUS...] [--audio CORPUS... --not-music CORPUS]

Corpora are as in `benchmarks.modes`. Pieces are joined in fours. A boundary is the start of any piece but a broadcast's
first, and a piece inside a broadcast has the label of the row of `pieces.csv` that overlaps it most.
"""

import argparse
import logging
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import mir_eval
import numpy as np
import pandas as pd
import soundfile

import naghma
from benchmarks.modes import catalog_of, embedded, read_corpus, read_draws, spread, unrelated
from naghma.features import decode
from naghma.features.extract import from_pitch
from naghma.features.pitch import PITCH_RATE

RATE, WINDOW_S, SHORTEST_PIECE_S, MOST_CLIPS = 16_000, 5, 15, 8


def splice(
    parts: list[np.ndarray], between: Callable[[], np.ndarray], rate: int, rng: np.random.Generator
) -> tuple[dict[str, np.ndarray], pd.DataFrame]:
    """Broadcasts by name, and the `file`, `start_s` and `end_s` of each of `parts` in them."""
    order, broadcasts, places = rng.permutation(len(parts)), {}, {}
    for first in range(0, len(order), 4):
        name, joined = f"broadcast-{first // 4}.wav", list[np.ndarray]()
        for row in order[first : first + 4]:
            start = sum(map(len, joined))
            places[row] = name, start / rate, (start + len(parts[row])) / rate
            joined += [parts[row], between()]
        broadcasts[name] = np.concatenate(joined, dtype=np.float32)
    return broadcasts, pd.DataFrame([places[row] for row in range(len(parts))], columns=["file", "start_s", "end_s"])


def boundaries(places: pd.DataFrame, pieces: pd.DataFrame) -> str:
    matched = true = found = 0
    for file, own in places.groupby("file"):
        starts = np.sort(own["start_s"])[1:], pieces.loc[pieces["file"] == file, "start_s"].to_numpy()[1:]
        matched += len(mir_eval.util.match_events(*starts, WINDOW_S))
        true, found = true + len(starts[0]), found + len(starts[1])
    return f"F1 {200 * matched / (true + found):.1f} ({matched} right of {found} found and {true} true)"


def labels_at(places: pd.DataFrame, pieces: pd.DataFrame) -> np.ndarray:
    pairs = places.reset_index(names="row").merge(pieces, on="file", suffixes=("", "_found"))
    overlap = np.minimum(pairs["end_s"], pairs["end_s_found"]) - np.maximum(pairs["start_s"], pairs["start_s_found"])
    return pairs.loc[overlap.groupby(pairs["row"]).idxmax()].set_index("row")["label"].reindex(places.index).to_numpy()


def report_tracks(folder: Path, rng: np.random.Generator) -> None:
    """No tonic is given. Half the joins have no gap at all, and the others a silence of 2 to 20 s."""
    truth, features = read_corpus(folder)
    files, labels, draws = truth["file"].tolist(), truth["label"].to_numpy(), read_draws(folder, truth)
    broadcasts, places = splice(
        [np.trim_zeros(features[file].pitch_hz) for file in files],
        lambda: np.zeros(rng.integers(2) * rng.integers(2 * PITCH_RATE, 20 * PITCH_RATE)),
        PITCH_RATE,
        rng,
    )
    apart = embedded({file: features[file] for file in files})
    together = embedded({name: from_pitch(pitch_hz) for name, pitch_hz in broadcasts.items()})
    as_files, inside = [], []
    for given in draws:
        scored = unrelated(truth, given)
        alone = apart.label(catalog_of(files, truth.loc[given, ["file", "label"]]))
        as_files.append((alone.recordings["label"] == labels)[scored].mean())
        pieces = together.label(catalog_of(list(broadcasts), places.assign(label=labels)[given])).pieces
        inside.append((labels_at(places, pieces) == labels)[scored].mean())
    # Timed labels give their own boundaries away, so only broadcasts without any are scored.
    print(f"{folder.name}: boundaries {boundaries(places[~places['file'].isin(places['file'][given])], pieces)}")
    print(f"  labels as files {spread(as_files)}, in broadcasts {spread(inside)}")
    print(f"  files cut into several pieces: {100 * (alone.pieces['file'].value_counts() > 1).mean():.1f}%", flush=True)


def read_sound(path: Path) -> np.ndarray:
    samples = np.concatenate(list(decode.stream(path, rate=RATE)))
    return 0.05 * samples / samples.std()


def interludes(folder: Path, rng: np.random.Generator) -> Callable[[], np.ndarray]:
    """Each is as likely as the others: speech, applause, applause and then speech, or 4 to 12 s of faint hiss."""
    sounds = {
        label: [read_sound(folder / "audio" / file) for file in own["file"]]
        for label, own in pd.read_csv(folder / "truth.csv").groupby("label")
    }

    def between() -> np.ndarray:
        kinds = [["speech"], ["applause"], ["applause", "speech"], []][rng.integers(4)]
        parts = [sounds[kind][rng.integers(len(sounds[kind]))] for kind in kinds]
        return np.concatenate([*parts, rng.normal(0, 2e-4, round(RATE * rng.uniform(*(0, 1) if kinds else (4, 12))))])

    return between


def report_audio(folder: Path, between: Callable[[], np.ndarray], rng: np.random.Generator) -> None:
    """A piece is made of the clips of one group. The first draw's labelled clips stay files in both archives."""
    truth = pd.read_csv(folder / "truth.csv")
    given, groups = read_draws(folder, truth)[0], []
    for (label, _), own in truth[unrelated(truth, given)].groupby(["label", "group"]):
        samples = np.concatenate([read_sound(folder / "audio" / file) for file in own["file"][:MOST_CLIPS]])
        groups += [(label, samples)] * (len(samples) >= SHORTEST_PIECE_S * RATE)
    labels, parts = np.array([label for label, _ in groups]), [samples for _, samples in groups]
    examples = {f"{file}.wav": read_sound(folder / "audio" / file) for file in truth["file"][given]}
    table = pd.DataFrame({"file": list(examples), "label": truth["label"][given].to_numpy()})
    broadcasts, places = splice(parts, between, RATE, rng)
    files = {f"piece-{row}.wav": samples for row, samples in enumerate(parts)}
    whole = pd.DataFrame({"file": list(files), "start_s": 0.0, "end_s": np.inf})
    alone, inside = labelled(examples | files, table), labelled(examples | broadcasts, table)
    as_files, in_broadcasts = (100 * (labels_at(*own) == labels).mean() for own in ((whole, alone), (places, inside)))
    print(f"{folder.name}, {len(parts)} pieces: boundaries {boundaries(places, inside)}")
    print(f"  labels as files {as_files:.1f}, in broadcasts {in_broadcasts:.1f}", flush=True)


def labelled(sounds: dict[str, np.ndarray], table: pd.DataFrame) -> pd.DataFrame:
    """The table of pieces from `naghma.label`."""
    with TemporaryDirectory() as scratch:
        archive, out = Path(scratch, "archive"), Path(scratch, "out")
        archive.mkdir()
        for name, samples in sounds.items():
            soundfile.write(archive / name, samples, RATE)
        table.to_csv(Path(scratch, "labels.csv"), index=False)
        naghma.label(archive, Path(scratch, "labels.csv"), out=out)
        return pd.read_csv(out / "pieces.csv").rename(columns={"instrument": "label"})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tracks", nargs="+", type=Path, default=[], help="corpora of pitch tracks, for modes")
    parser.add_argument("--audio", nargs="+", type=Path, default=[], help="corpora of clips, for instruments")
    parser.add_argument("--not-music", type=Path, help="a corpus whose labels are speech and applause")
    arguments = parser.parse_args()
    if arguments.audio and not arguments.not_music:
        parser.error("--audio needs --not-music")
    logging.disable()
    for folder in arguments.tracks:
        report_tracks(folder, np.random.default_rng(0))
    for folder in arguments.audio:
        rng = np.random.default_rng(0)
        report_audio(folder, interludes(arguments.not_music, rng), rng)


if __name__ == "__main__":
    main()
