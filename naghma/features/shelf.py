"""Features kept in the store by content and settings, so that only what is new is ever computed."""

from collections.abc import Mapping
from pathlib import Path

from joblib import Parallel, cpu_count, delayed

from naghma.errors import AudioError, ModelError
from naghma.features.extract import extract
from naghma.features.pretrained import pretrained_view
from naghma.features.stored import arrays_path, frames_path
from naghma.progress import track
from naghma.settings.features import Features as Settings
from naghma.store import atomic_file, code_key, content_key, store_folder, value_key

_CODE = [
    f"features/{name}.py" for name in "chroma decode extract mel panns pitch pretrained speech stored tonic".split()
]
_MEL_SETTINGS = {"sample_rate", "fft", "hop", "mels", "pretrained", "pretrained_layers"}
# Starting a worker takes about as long as hearing this many bytes, and opening a file as long as this many.
_WORKER_BYTES, _FILE_BYTES = 15_000_000, 10_000


def shelf(settings: Settings) -> Path:
    """The folder that holds features made with `settings`."""
    used = settings.model_dump(include={"kind", "speech"} | (_MEL_SETTINGS if settings.kind == "mel" else set()))
    if settings.speech == "panns":
        checkpoint = Path(settings.panns_checkpoint)
        if not checkpoint.is_file():
            raise ModelError(f"features.panns_checkpoint: there is no file {checkpoint}")
        used["checkpoint"] = content_key(checkpoint)
    return store_folder("features", value_key(used, code_key(*_CODE)))


def stock(paths: Mapping[str, Path], settings: Settings) -> dict[str, str]:
    """Compute what the shelf lacks of `paths`, which are by content key. Returns why each unreadable one is."""
    folder = shelf(settings)
    missing = {key: path for key, path in paths.items() if not arrays_path(folder, key).exists()}
    if not missing:
        return {}
    if settings.has_pretrained:
        # Downloaded here, once, and not by every worker at the same time.
        pretrained_view(settings.pretrained, settings.pretrained_layers)
    sizes = {key: path.stat().st_size + _FILE_BYTES if path.exists() else 0 for key, path in missing.items()}
    workers = min(sum(sizes.values()) // _WORKER_BYTES + 1, cpu_count(), len(missing))
    # The longest first, so that no worker is left with one at the end.
    order = sorted(missing, key=lambda key: -sizes[key])
    tasks = (delayed(_compute)(missing[key].absolute(), settings, folder, key) for key in order)
    results = track(Parallel(workers, return_as="generator")(tasks), "Listening", total=len(order))
    return {key: reason for reason, key in zip(results, order, strict=True) if reason}


def _compute(path: Path, settings: Settings, folder: Path, key: str) -> str:
    try:
        with atomic_file(frames_path(folder, key)) as partial, partial.open("wb") as frames:
            features = extract(path, settings, frames)
    except AudioError as error:
        return str(error)
    features.save(folder, key)
    return ""
