"""musicnn's two checkpoints, read from its makers' wheel (ISC licence) or from a folder.

The wheel requires an old NumPy, so it cannot be a dependency. It is only downloaded, and none of its code runs.
"""

import hashlib
import logging
import shutil
import subprocess
import sys
import zipfile
from importlib.resources.abc import Traversable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from naghma.features.checkpoint import read_checkpoint
from naghma.store import atomic_file, lock, store_folder

logger = logging.getLogger(__name__)

MUSICNN = "musicnn"
"""The name, in `features.pretrained`, that stands for the published wheel."""
_REQUIREMENT, _WHEEL = "musicnn==0.1.0", "musicnn-0.1.0-py3-none-any.whl"
_SHA256 = "f38a4890c648c1ddbb141c5d96d2b0a8cfcd36746002d896989f7b88beb65cfa"
# Trained on the Million Song Dataset, and on MagnaTagATune.
_MODELS = ("MSD_musicnn", "MTT_musicnn")
_INDEX, _DATA = ".index", ".data-00000-of-00001"


def musicnn_files(path: Path) -> list[Path]:
    """The files that hold musicnn's weights at `path`; none if it is something else.

    `path` is the wheel, a folder that holds the wheel or its unpacked content, or the folder of one checkpoint.
    """
    wheels = [path] if path.suffix == ".whl" else [path / _WHEEL]
    files = [folder / name for folder in _checkpoint_folders(path) for name in (_INDEX, _DATA)]
    return [file for file in files or wheels if file.is_file()]


def read_musicnn(name: str) -> list[dict[str, np.ndarray]]:
    """The tensors of each model. `name` is `MUSICNN`, or a path at which `musicnn_files` finds some."""
    path = _downloaded() if name == MUSICNN else Path(name)
    if folders := _checkpoint_folders(path):
        return [_read(folder) for folder in folders]
    [wheel] = musicnn_files(path)
    if not _is_published(wheel):
        raise ValueError(f"it is damaged, or is not {_WHEEL}: its SHA-256 differs")
    with zipfile.ZipFile(wheel) as archive:
        return [_read(zipfile.Path(archive, f"{MUSICNN}/{model}/")) for model in _MODELS]


def _checkpoint_folders(path: Path) -> list[Path]:
    folders = [path, *(parent / model for parent in (path, path / MUSICNN) for model in _MODELS)]
    return [folder for folder in folders if (folder / _INDEX).is_file()]


def _read(folder: Traversable) -> dict[str, np.ndarray]:
    return read_checkpoint((folder / _INDEX).read_bytes(), (folder / _DATA).read_bytes())


def _is_published(wheel: Path) -> bool:
    return wheel.is_file() and hashlib.sha256(wheel.read_bytes()).hexdigest() == _SHA256


def _downloaded() -> Path:
    """The wheel in the store. pip downloads it, so that the user's index, proxy and certificates apply."""
    wheel = store_folder("pretrained") / _WHEEL
    with lock(wheel):
        if _is_published(wheel):
            return wheel
        logger.info("Downloading musicnn's weights (29 MB). This happens once.")
        options = ["--no-deps", "--only-binary=:all:", "--no-input", "--disable-pip-version-check", "--retries=2"]
        with TemporaryDirectory() as folder:
            # Without -P, a file pip.py in the working folder would be run instead.
            command = [sys.executable, "-P", "-m", "pip", "download", *options, "--dest", folder, _REQUIREMENT]
            if subprocess.run(command, capture_output=True, check=False).returncode:
                raise OSError(f"`pip download --no-deps {_REQUIREMENT}` failed; run it elsewhere, and name the file")
            if not _is_published(Path(folder, _WHEEL)):
                raise ValueError(f"the download is not the published {_WHEEL}: its SHA-256 differs")
            with atomic_file(wheel) as partial:
                shutil.copyfile(Path(folder, _WHEEL), partial)
    return wheel
