"""Features kept in the store by content and settings, so that only what is new is ever computed."""

import os
import platform
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from tempfile import NamedTemporaryFile

from joblib import delayed

from naghma.errors import AudioError, ModelError, SettingsError
from naghma.features.extract import extract
from naghma.features.pretrained import folder_key, load_pretrained
from naghma.features.stored import arrays_path, frames_path
from naghma.features.workers import workers
from naghma.progress import track
from naghma.settings.features import Features as Settings
from naghma.store import atomic_file, code_key, mark_used, steady_key, store_folder, value_key

_MODULES = """
checkpoint chroma decode encoder extract huggingface mel melody musicnn musicnn_weights panns pitch pretrained speech
stored tonic whisper
"""
_CODE = [f"features/{name}.py" for name in _MODULES.split()]
_MEL_SETTINGS = {"sample_rate", "fft", "hop", "mels", "pretrained", "pretrained_layers", "pretrained_as_speech"}
# Starting a worker takes about as long as hearing this many bytes, and opening a file as long as this many.
_WORKER_BYTES, _FILE_BYTES = 15_000_000, 40_000


def cache_folder(settings: Settings) -> Path:
    """The folder that holds features made with `settings`."""
    used = settings.model_dump(include={"kind", "speech"} | (_MEL_SETTINGS if settings.kind == "mel" else set()))
    if settings.has_pretrained:
        used["pretrained"] = folder_key(settings.pretrained) or settings.pretrained
    if settings.speech == "default":
        used["weights"] = version("silero-vad")
    if settings.speech == "panns":
        checkpoint = Path(settings.panns_checkpoint)
        if not checkpoint.is_file():
            raise ModelError(f"features.panns_checkpoint: there is no file {checkpoint}")
        used["checkpoint"] = steady_key(checkpoint)
    return store_folder("features", value_key(used, code_key(*_CODE)))


def fill_cache(paths: Mapping[str, Path], settings: Settings) -> dict[str, str]:
    """Compute what the shelf lacks of `paths`, which are by content key. Returns why each unreadable one is."""
    folder = cache_folder(settings)
    mark_used(folder)
    missing = {key: path for key, path in paths.items() if not arrays_path(folder, key).exists()}
    if not missing:
        return {}
    if settings.has_pretrained:
        # Downloaded here, once, and not by every worker at the same time.
        load_pretrained(settings)
    sizes = {key: path.stat().st_size + _FILE_BYTES if path.exists() else 0 for key, path in missing.items()}
    # The longest first, so that no worker is left with one at the end.
    order = sorted(missing, key=lambda key: -sizes[key])
    wanted = min(sum(sizes.values()) // _WORKER_BYTES + 1, len(missing))
    with workers(wanted, settings.cluster) as parallel, NamedTemporaryFile(prefix=".run-", dir=folder) as sign:
        compute = delayed(partial(_compute, _Run(settings, folder.name, Path(sign.name).name, code_key(*_CODE))))
        tasks = (compute(missing[key].absolute(), key, sizes[key] > 0) for key in order)
        results = track(parallel(tasks), "Listening", total=len(order))
        return {key: reason for reason, key in zip(results, order, strict=True) if reason}


@dataclass(frozen=True)
class _Run:
    """What a worker is told, and must find to be as it is told."""

    settings: Settings
    shelf: str
    sign: str
    """The name of a file that is on the shelf during this run alone."""
    code: str


def _compute(run: _Run, path: Path, key: str, exists: bool) -> str:
    folder = store_folder("features", run.shelf)
    if run.settings.cluster:
        _check_worker(run, folder, path if exists else None)
    try:
        with atomic_file(frames_path(folder, key)) as draft, draft.open("wb") as frames:
            features = extract(path, run.settings, frames)
    except AudioError as error:
        return str(error)
    features.save(folder, key)
    return ""


def _check_worker(run: _Run, folder: Path, path: Path | None) -> None:
    """Asked with every recording, since workers may join at any time."""
    worker = f"features.cluster: the worker on {platform.node()}"
    if run.code != code_key(*_CODE):
        raise SettingsError(f"{worker} has another version of naghma; install the same one everywhere")
    if not (folder / run.sign).exists():
        raise SettingsError(f"{worker} does not share this store; set NAGHMA_STORE to one shared folder everywhere")
    if path is not None and not os.access(path, os.R_OK):
        raise SettingsError(f"{worker} cannot read {path}; mount the archive at the same path everywhere")
