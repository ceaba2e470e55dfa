"""Save small models in today's format, with what they say of one recording each, for later releases to open.

Run `python -m tests.model.make_format` once for each new format, and never again for an old one.
"""

import shutil
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import torch

import naghma
from naghma.model.saved import FORMAT, load_model, save_model
from tests.commands.runs import TINY
from tests.features import tunes
from tests.features.sounds import play, write

FORMATS = Path(__file__).parent / "formats"


def instruments(folder):
    for kind in ("bell", "reed"):
        for number in range(3):
            write(folder / "archive" / kind / f"{number}.wav", play(kind, 2, number))
    # Between the two classes, where the scores show any change.
    return write(folder / "new.flac", play("bell", 1, 9) + play("reed", 1, 9) / 100, codec="flac"), {}


def modes(folder):
    rng = np.random.default_rng(0)
    for name in ("archive/bhairavi/0", "archive/bhairavi/1", "archive/shur/0", "archive/shur/1", "shur/new"):
        path = folder / f"{name}.pitch"
        path.parent.mkdir(parents=True, exist_ok=True)
        hz = tunes.improvise(tunes.SCALES[path.parent.name], 220, 30 if "archive" in name else 5, rng)
        np.savetxt(path, np.stack([np.arange(len(hz)) / 50, hz], axis=1), "%.2f")
    return path, {"train_encoder.melody.phrases": 8}


def ensembles(folder):
    for number, kinds in enumerate(
        [["bell"], ["reed"], ["bell", "reed"], ["drum", "reed"], ["bell", "drum"], ["drum"]]
    ):
        write(folder / "archive" / "; ".join(kinds) / "0.wav", sum(play(kind, 2, number) for kind in kinds))
    return write(folder / "new.flac", play("bell", 1, 9) + play("reed", 1, 9) / 10, codec="flac"), {}


def thinned(model):
    """Round each large layer to a few values, most of them zero, so that the file compresses."""
    networks = [*model.networks, *model.embedder.networks.values()] if model.settings.task != "mode" else []
    with torch.no_grad():
        for weights in (own for network in networks for own in network.parameters() if own.numel() > 2000):
            weights.copy_(torch.where(weights.abs() > 1.5 * weights.std(), weights.sign() * 2 * weights.std(), 0))
    return model


def main():
    kept = Path(tempfile.mkdtemp())
    for task, make in {"instrument": instruments, "mode": modes, "ensemble": ensembles}.items():
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary)
            recording, changes = make(folder)
            naghma.label(folder / "archive", out=folder / "out", task=task, settings=TINY | changes)
            (kept / task / "model").mkdir(parents=True)
            save_model(thinned(load_model(folder / "out" / "model")), kept / task / "model")
            naghma.predict(kept / task / "model", recording, out=folder / "predicted")
            for path in (recording, folder / "predicted" / "scores.csv", folder / "predicted" / "labels.csv"):
                shutil.copy(path, kept / task)
    FORMATS.mkdir(exist_ok=True)
    with zipfile.ZipFile(FORMATS / f"{FORMAT}.zip", "x", zipfile.ZIP_DEFLATED) as packed:
        for path in sorted(kept.rglob("*.*")):
            packed.write(path, path.relative_to(kept))
    shutil.rmtree(kept)


if __name__ == "__main__":
    main()
