"""The feature cache: features kept in the store by content and settings, so that only what is new is ever computed."""

import os
import platform
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from tempfile import NamedTemporaryFile

from joblib import delayed

from naghma.errors import AudioError, ModelError, SettingsError
from naghma.features.extract import Output, extract_together, is_sound, sample_rate
from naghma.features.pretrained import folder_key, load_pretrained
from naghma.features.stored import Features, arrays_path, frames_path
from naghma.features.workers import workers
from naghma.progress import track
from naghma.settings.features import Features as Settings
from naghma.store import (
    atomic_file,
    code_key,
    content_key,
    explaining_errors,
    file_signature,
    mark_used,
    steady_key,
    store_folder,
    value_key,
)

_MODULES = """
activity applause checkpoint chroma comb_tracker decode demux drone encoder extract gain huggingface mel musicnn
musicnn_weights panns pitch pitch_candidates pitch_network pretrained spectra speech stored texture tracker
voice_activity whisper
"""
_CODE = [f"features/{name}.py" for name in _MODULES.split()] + ["features/pitch_network.safetensors"]
_MEL_SETTINGS = {"sample_rate", "fft", "hop", "mels", "pretrained", "pretrained_layers", "pretrained_as_speech"}
# Starting a worker takes about as long as extracting this many bytes, and opening a file as long as this many.
_WORKER_BYTES, _FILE_BYTES = 15_000_000, 40_000
_ATTEMPTS = 3


def cache_folder(settings: Settings) -> Path:
    """The folder that holds features made with `settings`."""
    used = settings.model_dump(include={"kind", "speech"} | (_MEL_SETTINGS if settings.kind == "mel" else {"tracker"}))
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
    """Compute what the cache lacks of `paths`, which are by content key. Returns why each unreadable one is."""
    return fill_caches(paths, [settings])[0]


def fill_caches(paths: Mapping[str, Path], settings: Sequence[Settings]) -> list[dict[str, str]]:
    """`fill_cache` for each of `settings`. A recording is decoded once for all that have the same sample rate."""
    folders = [cache_folder(one) for one in settings]
    by_folder = dict(zip(folders, settings, strict=True))
    missing: dict[str, dict[str, Settings]] = {}
    for folder, one in by_folder.items():
        mark_used(folder)
        keys = [key for key in paths if not arrays_path(folder, key).exists()]
        for key in keys:
            missing.setdefault(key, {})[folder.name] = one
        if keys and one.has_pretrained:
            # Downloaded here, once, and not by every worker at the same time.
            load_pretrained(one)
    reasons = _compute_all(paths, missing, settings[0].cluster) if missing else {}
    return [{key: own[folder.name] for key, own in reasons.items() if folder.name in own} for folder in folders]


@dataclass(frozen=True)
class _Run:
    """What each worker is sent. A cluster's worker checks by it that it has the same code and store."""

    cluster: str
    marker: str
    """The name of a file that is in the store during this run alone."""
    code: str


def _compute_all(
    paths: Mapping[str, Path], missing: dict[str, dict[str, Settings]], cluster: str
) -> dict[str, dict[str, str]]:
    """For each key, `missing` has the settings by cache folder's name, and the result has the reasons of failure."""
    sizes = {key: paths[key].stat().st_size + _FILE_BYTES if paths[key].exists() else 0 for key in missing}
    # The longest first, so that no worker is left with one at the end.
    order = sorted(missing, key=lambda key: -sizes[key])
    wanted, folder = min(sum(sizes.values()) // _WORKER_BYTES + 1, len(missing)), store_folder("features")
    with (
        workers(wanted, cluster) as parallel,
        explaining_errors(folder),
        NamedTemporaryFile(prefix=".run-", dir=folder) as marker,
    ):
        compute = delayed(partial(_compute, _Run(cluster, Path(marker.name).name, code_key(*_CODE))))
        tasks = (compute(paths[key].absolute(), key, missing[key], sizes[key] > 0) for key in order)
        results = track(parallel(tasks), "Extracting features", total=len(order))
        return {key: reasons for reasons, key in zip(results, order, strict=True)}


def _compute(run: _Run, path: Path, key: str, wanted: dict[str, Settings], exists: bool) -> dict[str, str]:
    if run.cluster:
        _check_worker(run, path if exists else None)
    # A pitch track or a spectrogram may serve one setting and not another, and needs no decoding.
    groups: dict[object, dict[str, Settings]] = {}
    for name, settings in wanted.items():
        groups.setdefault(sample_rate(settings) if is_sound(path) else name, {})[name] = settings
    reasons: dict[str, str] = {}
    for group in groups.values():
        try:
            _store_features(path, key, {store_folder("features", name): one for name, one in group.items()})
        except AudioError as error:
            reasons |= dict.fromkeys(group, str(error))
    return reasons


def _store_features(path: Path, key: str, by_folder: dict[Path, Settings]) -> None:
    """Nothing is stored unless the bytes that were decoded are those that `key` names."""
    with ExitStack() as files:
        drafts = [files.enter_context(atomic_file(frames_path(folder, key))) for folder in by_folder]
        frames = [files.enter_context(draft.open("wb")) for draft in drafts]
        found = _extract_unchanged(path, key, list(zip(by_folder.values(), frames, strict=True)))
    for folder, features in zip(by_folder, found, strict=True):
        features.save(folder, key)


def _extract_unchanged(path: Path, key: str, outputs: list[Output]) -> list[Features]:
    """A file's signature also changes when it is only linked or touched, so one that does is tried again."""
    for _ in range(_ATTEMPTS):
        before = _read(file_signature, path)
        found = extract_together(path, outputs)
        if _read(content_key, path) != key:
            break
        if _read(file_signature, path) == before:
            return found
    raise AudioError("it changed while this run was reading it; run again")


def _read(identity: Callable[[Path], str], path: Path) -> str:
    try:
        return identity(path)
    except OSError as error:
        raise AudioError(f"it cannot be read ({error.strerror})") from error


def _check_worker(run: _Run, path: Path | None) -> None:
    """Refuse a worker with other code, another store or no access to `path`.

    It runs for every recording, since workers may join at any time.
    """
    worker = f"features.cluster: the worker on {platform.node()}"
    if run.code != code_key(*_CODE):
        raise SettingsError(f"{worker} has another version of naghma; install the same one everywhere")
    if not (store_folder("features") / run.marker).exists():
        raise SettingsError(f"{worker} does not share this store; set NAGHMA_STORE to one shared folder everywhere")
    if path is not None and not os.access(path, os.R_OK):
        raise SettingsError(f"{worker} cannot read {path}; mount the archive at the same path everywhere")
