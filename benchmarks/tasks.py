"""The time and memory of `ensemble` and `mode` in one run, against the two runs apart.

    python -m benchmarks.tasks WORK [--hours 20] [--set KEY=VALUE]...

The archive is half-hour tapes in stereo MP3, each made of three of six rendered concerts. Every run starts with no
features and no encoder in its store, though pretrained weights are kept.
"""

import argparse
import os
import resource
import shutil
from itertools import permutations
from pathlib import Path

import av
import numpy as np
import pandas as pd
import soundfile

from benchmarks.speed.measuring import naghma, row
from naghma.datasets.demo import concerts
from naghma.store import store_folder

_CONCERTS, _IN_A_TAPE, _PIECE_S = 6, 3, 190


def make_archive(folder: Path, hours: float) -> None:
    """Write `tapes`, and `labels.csv`, which labels the first concert of up to six of them."""
    count = max(round(2 * hours), _IN_A_TAPE)
    concerts.render(folder / "parts", tapes=_CONCERTS, piece_s=round(_PIECE_S * 2 * hours / count))
    truth, parts = pd.read_csv(folder / "parts" / "truth.csv"), sorted((folder / "parts" / "tapes").iterdir())
    encoded = {path.name: _mp3(path) for path in parts}
    # Each concert opens one of the first tapes.
    orders = list(permutations(encoded, _IN_A_TAPE))
    orders = [order for turn in range(len(orders) // _CONCERTS) for order in orders[turn :: len(orders) // _CONCERTS]]
    if count > len(orders):
        raise SystemExit(f"--hours is at most {len(orders) // 2}")
    (folder / "tapes").mkdir(exist_ok=True)
    for number, order in enumerate(orders[:count]):
        (folder / "tapes" / f"{number:03}.mp3").write_bytes(b"".join(encoded[name] for name in order))
    opened = {order[0]: f"{number:03}.mp3" for number, order in enumerate(orders[: min(count, _CONCERTS)])}
    truth.assign(file=truth["file"].map(opened)).dropna().to_csv(folder / "labels.csv", index=False)


def _mp3(path: Path) -> bytes:
    """Bare frames, which can be joined end to end."""
    samples, rate = soundfile.read(path, dtype="float32")
    codec = av.CodecContext.create("mp3", "w")
    codec.sample_rate, codec.layout, codec.format, codec.bit_rate = 44_100, "stereo", "fltp", 128_000
    codec.options = {"compression_level": "9"}
    frame = av.AudioFrame.from_ndarray(np.stack([samples, samples]), format="fltp", layout="stereo")
    frame.sample_rate = rate
    return b"".join(bytes(packet) for part in (frame, None) for packet in codec.encode(part))


def _cpu_seconds() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("--hours", type=float, default=20)
    parser.add_argument("--set", action="append", default=[], dest="changes")
    options = parser.parse_args()
    folder, store = options.work / f"{options.hours:g}-hours", options.work.resolve() / "store"
    if not (folder / "labels.csv").exists():
        make_archive(folder, options.hours)
    if not store.exists():
        shutil.copytree(store_folder("features").parent, store, ignore=shutil.ignore_patterns("features", "encoders"))
    os.environ["NAGHMA_STORE"], seconds, cpu_seconds = str(store), {}, {}
    for name in ("ensemble", "mode", "both"):
        for stale in (store / "features", store / "encoders", folder / name):
            shutil.rmtree(stale, ignore_errors=True)
        extra = [f"--set={change}" for change in options.changes] + [f"--task={name}"] * (name != "both")
        before = _cpu_seconds()
        cost = naghma("label", folder / "tapes", "--labels", folder / "labels.csv", "--out", folder / name, *extra)
        seconds[name], cpu_seconds[name] = cost.seconds, _cpu_seconds() - before
        row(name, f"{cost}, {cpu_seconds[name]:.0f} s of CPU")
    for title, own in (("time", seconds), ("CPU time", cpu_seconds)):
        row(f"together against apart, by {title}", f"{own['both'] / (own['ensemble'] + own['mode']):.0%}")


if __name__ == "__main__":
    main()
