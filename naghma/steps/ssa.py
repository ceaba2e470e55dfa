"""The stage `train_ssa`: the saved model, with SSA where it has networks, and SSA set beside averaging."""

from dataclasses import replace

import numpy as np
import pandas as pd

from naghma.catalog.records import Catalog, save_tables, with_columns
from naghma.classify.calibration import Calibration, Passages, fit_calibration
from naghma.classify.scores import unit
from naghma.corpus.labels import Labels
from naghma.corpus.passages import Corpus
from naghma.embed.vectors import Vectors, combined
from naghma.labelling.labeller import Labeller
from naghma.model.predictor import Model
from naghma.model.saved import read_model, save_model
from naghma.papers.roles import STACKING, roles
from naghma.papers.ssa_training import ANSWERS, fit_ssa, window_answers
from naghma.progress import track
from naghma.settings.sections import Settings
from naghma.steps.training import load_labeller
from naghma.steps.workspace import Workspace
from naghma.store import atomic_folder

_BATCH_S = 10_000


def train_ssa(workspace: Workspace, settings: Settings, *, compare: bool = True) -> None:
    """Write `models/model`, and in `data/train_ssa` the tables `lengths` and `windows`.

    With `compare`, SSA is trained even for a model that does not use it, and `windows` holds its answers and those of
    averaging, at each length, for the recordings that had no label.
    """
    model = replace(read_model(workspace.models / "propagated"), settings=settings)
    if settings.train_ssa.view_share == 1:
        model = replace(model, networks=[])
    ssa, answers = fit_ssa({}, np.empty(0), np.empty(0), settings), []
    if (compare and settings.task != "ensemble") or model.networks:
        labeller = load_labeller(workspace)
        labels = labeller.given(Catalog.load(workspace.data / "catalog"))
        windows, vectors = _held_out_windows(model, labeller, labels)
        ssa = fit_ssa(windows, labels.recordings, labels.groups, settings)
        if model.networks:
            model = replace(model, aggregator=ssa.aggregator)
        if model.networks and windows:
            assert isinstance(model.calibration, Calibration)
            rows = list(windows)
            examples = Passages(np.array([ssa.aggregator(windows[row]) for row in rows]), unit(np.array(vectors)))
            calibration, _ = fit_calibration(
                examples, labels.recordings[rows], labels.groups[rows], examples[:0], model.calibration.probe, []
            )
            model = replace(model, calibration=calibration)
        unlabelled = labeller.corpus.take(np.flatnonzero((labels.recordings < 0) & compare))
        for part in track(list(unlabelled.batches(_BATCH_S)), "Scoring windows"):
            part, _, scores = _score_windows(model, part)
            for recording, rows in part.chunks.groupby("recording").indices.items():
                file, starts_s = part.recordings["file"].iat[recording], part.chunks["start_s"].to_numpy()[rows]
                answers += window_answers(file, scores[rows], starts_s, ssa.stackers, model.classes, settings)
    with atomic_folder(workspace.models / "model") as folder:
        save_model(model, folder)
    _save_tables(workspace, ssa.lengths, answers)


def skip_ssa(workspace: Workspace, settings: Settings) -> None:
    """Write the tables of `train_ssa` for a run that has no model."""
    _save_tables(workspace, fit_ssa({}, np.empty(0), np.empty(0), settings).lengths, [])


def _save_tables(workspace: Workspace, lengths: pd.DataFrame, answers: list[tuple]) -> None:
    with atomic_folder(workspace.data / "train_ssa") as folder:
        table = with_columns(pd.DataFrame(answers, columns=list(ANSWERS)), ANSWERS)
        save_tables(folder, {"lengths": lengths, "windows": table})


def _score_windows(model: Model, corpus: Corpus) -> tuple[Corpus, Vectors, np.ndarray]:
    """`corpus` cut into windows, their vectors, and their (windows, models, classes) scores."""
    corpus = replace(corpus, chunk_s=model.settings.window_s)
    # A window is scored by itself, or the figure for a short input would include its context.
    alone = model.settings.propagate.model_copy(update={"context": 0.0})
    vectors = combined(corpus, model.embedder(corpus), model.combination, alone)
    return corpus, vectors, model.window_scores(corpus, vectors)[0]


def _held_out_windows(
    model: Model, labeller: Labeller, labels: Labels
) -> tuple[dict[int, np.ndarray], list[np.ndarray]]:
    """For a sample of the labelled recordings: scores of the windows under their label, and the mean of their vectors.

    They come from a model that has not seen the recording's group. For networks, those are the groups that
    `train_encoder.stacking` keeps from them; without such groups, the classifier is cross-validated alone.
    """
    corpus, settings, nodes = labeller.corpus, model.settings, labeller.nodes(labels)
    stacking = roles(corpus, labels, settings) == STACKING
    if model.networks and stacking.any():
        folds = [stacking]
    else:
        folds, model = (
            labeller.folds(nodes, labels) if settings.train_ssa.view_share else [],
            replace(model, networks=[]),
        )
    order = np.random.default_rng(settings.seed).permutation(np.flatnonzero(np.any([*folds, 0 * stacking], axis=0)))
    seconds = corpus.recordings["seconds"].to_numpy()[order]
    sampled = order[seconds.cumsum() - seconds < (settings.train_encoder.sample_s or np.inf)]
    windows, means = {}, []
    for held_out in folds:
        if not len(rows := np.sort(sampled[held_out[sampled]])):
            continue
        classifier = labeller.fit(nodes, len(labels.classes), held_out).classifier
        part, vectors, scores = _score_windows(replace(model, classifier=classifier), corpus.take(rows))
        recordings = rows[part.chunks["recording"]]
        given = labels.seconds[corpus.offsets[recordings] + part.chunks["start_s"].to_numpy()]
        kept = (given == labels.recordings[recordings]) & scores.any(axis=(1, 2))
        for recording in np.unique(recordings[kept]).tolist():
            windows[recording] = scores[kept & (recordings == recording)]
            means.append(vectors.chunks[kept & (recordings == recording)].mean(axis=0))
    return windows, means
