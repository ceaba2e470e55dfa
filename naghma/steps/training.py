"""The three stages that learn: the encoder, the propagation, and the saved model with its SSA."""

import logging

import numpy as np
import pandas as pd

from naghma.auditing.calibration import calibrate
from naghma.auditing.conclusions import conclude
from naghma.catalog.records import Catalog, save_tables, with_columns
from naghma.classify.scores import margin
from naghma.features.pretrained import folder_key
from naghma.labelling.result import RESULT, Labelling
from naghma.models.saved import Model
from naghma.models.ssa import Stacker, average, stack_starts, stacks_at
from naghma.progress import track
from naghma.settings.sections import Settings
from naghma.steps.features import features_folder, skipped_files
from naghma.steps.workspace import Workspace
from naghma.store import atomic_folder
from naghma.training import melody, timbre
from naghma.training.corpus import CROWDED, Corpus, build_corpus
from naghma.training.method import Method
from naghma.training.ssa import fit_ssa, window_lengths

logger = logging.getLogger(__name__)

_WINDOWS: dict[str, str | float] = {"file": "", "length_s": np.nan, "start_s": np.nan, "method": "", "predicted": ""}
_TRUSTED = 0.5
_MOST_SCORED_STACKS = 60


def train_encoder(workspace: Workspace, settings: Settings) -> None:
    """Write `models/encoder`."""
    corpus = _corpus(workspace, settings)
    if unheard := sorted(set(range(len(corpus.classes))) - set(corpus.chunks["label"].tolist())):
        names = ", ".join(corpus.classes[label] for label in unheard)
        advice = f"; {CROWDED}" if corpus.timed else ""
        logger.warning("No labelled music was heard for these classes, so nothing can get them: %s%s", names, advice)
    if corpus.labels_speech and not settings.features.speech_class:
        logger.info("One of the classes is speech, so speech is labelled like any other sound")
    with atomic_folder(workspace.models / "encoder") as folder:
        _method(settings).train_encoder(corpus, settings, folder)


def propagate(workspace: Workspace, settings: Settings) -> None:
    """Write the `Labelling` to `data/propagate`, and what the rounds made of the encoder to `models/propagated`."""
    corpus = _corpus(workspace, settings)
    with atomic_folder(workspace.models / "propagated") as models, atomic_folder(workspace.data / "propagate") as data:
        evidence = _method(settings).propagate(corpus, settings, workspace.models / "encoder", models)
        conclude(corpus, evidence, sure=settings.propagate.sure).save(data)


def train_ssa(workspace: Workspace, settings: Settings, *, score_windows: bool = True) -> None:
    """Write `models/model`, and in `data/train_ssa` the tables `lengths` and `windows`.

    With `score_windows`, the second holds the model's answers, at each length, for the recordings that had no label.
    """
    corpus, labelling = _corpus(workspace, settings), Labelling.load(workspace.data / "propagate")
    best, confidence = labelling.scores[RESULT].argmax(axis=1), labelling.recordings["confidence"].to_numpy()
    given, groups = corpus.recordings[["label", "group"]].to_numpy().T
    # A recipe without rounds is a supervised one, and its model learns from the given labels alone.
    targets = np.where(confidence >= _TRUSTED, best, -1) if settings.propagate.rounds else given
    fitted = _method(settings).fit_classifier(corpus, settings, workspace.models / "propagated", targets)
    rng = np.random.default_rng(settings.seed)
    ssa = fit_ssa(fitted.out_of_fold, targets, groups, settings.train_ssa, window_s=settings.window_s, rng=rng)

    rows = np.array(list(fitted.out_of_fold), int)
    scores = np.array([ssa.aggregator(windows) for windows in fitted.out_of_fold.values()]).reshape(
        -1, len(corpus.classes)
    )
    # Agreeing with a propagated label is being right only as often as that label is.
    right = (scores.argmax(axis=1) == targets[rows]) * confidence[rows]
    calibration = calibrate(margin(scores), right)
    through = folder_key(settings.features.pretrained) if settings.features.has_pretrained else ""
    model = Model(
        corpus.classes, settings, fitted.classifier, ssa.aggregator, calibration, corpus.labels_speech, through
    )
    with atomic_folder(workspace.models / "model") as folder:
        model.save(folder)

    unseen = np.flatnonzero((given < 0) & [music.any() for music in corpus.music] & score_windows).tolist()
    answers = [
        row
        for recording in track(unseen, "Scoring windows")
        for row in _answers(model, ssa.stackers, corpus, recording)
    ]
    with atomic_folder(workspace.data / "train_ssa") as folder:
        save_tables(
            folder,
            {"lengths": ssa.lengths, "windows": with_columns(pd.DataFrame(answers, columns=list(_WINDOWS)), _WINDOWS)},
        )


def _method(settings: Settings) -> Method:
    return melody if settings.features.kind == "pitch" else timbre


def _corpus(workspace: Workspace, settings: Settings) -> Corpus:
    catalog = Catalog.load(workspace.data / "catalog")
    return build_corpus(catalog, skipped_files(workspace), features_folder(workspace, settings), settings.features)


def _answers(
    model: Model, stackers: dict[int, Stacker], corpus: Corpus, row: int
) -> list[tuple[str, int, int, str, str]]:
    """Rows of `_WINDOWS` for one recording."""
    file, tonic_hz, window_s = (
        corpus.recordings["file"].iat[row],
        corpus.recordings["tonic_hz"].iat[row],
        model.settings.window_s,
    )
    windows = model.classifier.hear(corpus.features(row), corpus.music[row], tonic_hz).windows
    places, answers = np.flatnonzero(windows.any(axis=(1, 2))), []
    for length in window_lengths(model.settings.train_ssa, window_s):
        starts = stack_starts(len(places), length)
        starts = starts[:: len(starts) // _MOST_SCORED_STACKS + 1]
        stacks = stacks_at(windows[places], starts, length)
        if not len(stacks):
            break
        opinions = {"averaging": average(stacks)}
        if length in stackers:
            opinions["ssa"] = stackers[length](stacks)
        if stacks.shape[2] > 1:
            opinions["single"] = average(stacks[:, :, :1])
        for method, scores in opinions.items():
            pairs = zip(places[starts] * window_s, scores.argmax(axis=1), strict=True)
            answers += [(file, length * window_s, start_s, method, model.classes[best]) for start_s, best in pairs]
    return answers
