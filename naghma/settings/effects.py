"""Which keys cannot change a run's labels, given its other settings, and what they affect instead."""

from collections.abc import Iterator

from naghma.settings.learning import SUPERVISED_KEYS
from naghma.settings.merging import flattened, resolve
from naghma.settings.sections import Settings

_SPECTROGRAM = [f"features.{key}" for key in ("sample_rate", "fft", "hop", "mels")]
_PRETRAINED = ["features.pretrained_layers", "features.pretrained_as_speech"]
_ROUNDS = [f"propagate.{key}" for key in ("round_steps", "trusted", "consistency")]
_SUPERVISED = [*(f"train_encoder.{key}" for key in SUPERVISED_KEYS), "propagate.rounds", *_ROUNDS]


def ineffective_changes(settings: Settings, preset: str, *, subject: str) -> list[str]:
    """Sentences on the keys that differ from the values of `preset` and cannot change the labels of `subject`."""
    before = flattened(resolve(task=settings.task, preset=preset).model_dump())
    changed = [key for key, value in flattened(settings.model_dump()).items() if value != before[key]]
    by_reason: dict[str, list[str]] = {}
    for key in changed:
        if reason := why_ineffective(key, settings):
            by_reason.setdefault(reason, []).append(key)
    return [f"{', '.join(keys)} cannot change the labels of {subject}: {why}" for why, keys in by_reason.items()]


def why_ineffective(key: str, settings: Settings) -> str:
    """Why a dotted `key` cannot change the labels, or nothing if it can."""
    reasons = (why for names, why in _rules(settings) for name in names if f"{key}.".startswith(f"{name}."))
    return next(reasons, "")


def _rules(settings: Settings) -> Iterator[tuple[list[str], str]]:
    """Keys or whole sections, with the reason. The first rule that names a key holds."""
    yield from _input_rules(settings)
    yield from _network_rules(settings)
    if settings.task == "ensemble":
        graph = ("k", "own_edges", "gamma", "alpha", "iterations", "tolerance", "balance", "probe_share", "whiten")
        yield [f"propagate.{key}" for key in graph], "the task ensemble has a self-trained head, and no graph"
    if settings.uses_networks:
        yield ["train_ssa"], "SSA affects the saved model, which predict and listen use, and the figures by length"
    yield ["train_ssa"], "while train_ssa.view_share is 1, SSA affects only a study's figures by input length"
    yield ["propagate.sure"], "it decides only which labels have the status sure"
    yield ["fetch"], "that section affects only how datasets are downloaded"
    yield ["audit"], "that section affects only the lists of suspects, copies and what to label next"
    yield ["evaluate"], "that section affects only the metrics and plots"
    yield ["report"], "that section affects only report.html"


def _input_rules(settings: Settings) -> Iterator[tuple[list[str], str]]:
    catalog, features = settings.catalog, settings.features
    if not catalog.holdout:
        yield ["catalog.split", "catalog.split_seed", "catalog.test_fold"], "catalog.holdout is 0, so there is no split"
    if not catalog.labels_per_class and not settings.evaluate.label_counts:
        yield ["catalog.draw_seed", "evaluate.draws"], "catalog.labels_per_class is 0, so no labels are drawn"
    if features.kind != "mel":
        named = ["features.pretrained"] if features.pretrained else []
        yield [*_SPECTROGRAM, *_PRETRAINED, *named], f"features of the kind {features.kind} have no mel spectrogram"
    if not features.pretrained:
        yield _PRETRAINED, "features.pretrained names no encoder"
    if features.speech != "panns":
        yield ["features.panns_checkpoint"], "it is read only when features.speech is panns"


def _network_rules(settings: Settings) -> Iterator[tuple[list[str], str]]:
    training = settings.train_encoder
    if settings.features.kind == "pitch":
        networks = [f"train_encoder.{key}" for key in type(training).model_fields if key != "melody"]
        graph = ["propagate.views", "propagate.context", "propagate.whiten"]
        yield [*networks, *_SUPERVISED, *graph], "the melody method trains no network and has no embedding of timbre"
        return
    yield ["train_encoder.melody"], "only the melody method reads that section"
    yield ["train_encoder.baseline_epochs"], "it affects only a study's supervised baseline"
    if training.loss != "contrastive":
        yield ["train_encoder.fine_tune"], "with the loss cross_entropy, the whole network is trained in one phase"
    if not settings.propagate.rounds:
        yield _ROUNDS, "propagate.rounds is 0"
    if "learned" not in settings.propagate.views:
        affected = "the saved model and a study's baselines" if settings.uses_networks else "a study's baselines"
        yield _SUPERVISED, f"the supervised network affects only {affected}, unless propagate.views includes learned"
