"""The timbre method: a network trained on the archive, rounds of pseudo-labels, and a graph over its embedding."""

from pathlib import Path

import numpy as np
import pandas as pd
import torch
from safetensors.numpy import load_file

from naghma.catalog.records import load_table, save_tables
from naghma.features.windows import chroma_tonic
from naghma.graph.probe import most_certain, one_hot
from naghma.graph.spreading import Graph, probe_scores
from naghma.graph.whitening import unit
from naghma.models.networks import Network
from naghma.models.space import Views, joint_whitening, side_by_side, view_whitening
from naghma.models.tensors import save_tensors
from naghma.models.timbre import networks_from_tensors, networks_tensors
from naghma.settings.sections import Settings
from naghma.training.corpus import Corpus
from naghma.training.folds import out_of_fold, pooled
from naghma.training.label_free import LabelFree, learn_label_free, load_free_encoder, pass_on_free_encoder
from naghma.training.loop import Trainer
from naghma.training.losses import pseudo_label_weights
from naghma.training.method import Evidence, Fitted
from naghma.training.phases import supervise, train_round
from naghma.training.roles import STACKING, roles
from naghma.training.sample import Sample, draw_chunks, each_chunk, read_sample
from naghma.training.timbre_head import fit_timbre_classifier
from naghma.training.timeline import steadied

_NETWORKS, _BEST = "networks.safetensors", "best.npy"


def train_encoder(corpus: Corpus, settings: Settings, folder: Path) -> None:
    """Learn without labels, then train each fold's network on the given ones."""
    learn_label_free(corpus, settings, folder)
    start, trainer = load_free_encoder(folder, settings).network, _trainer(settings)
    labels, folds = corpus.chunks["label"].to_numpy(), settings.train_encoder.folds
    sample = read_sample(
        corpus, draw_chunks(corpus, settings.train_encoder.sample_s, trainer.rng, labels=labels), settings
    )
    labels, role = labels[sample.chunks][sample.chunk_of], roles(corpus, settings)[sample.recording_of]
    networks = [Network(settings, len(corpus.classes)) for _ in range(folds)]
    for fold, network in enumerate(networks):
        if start is not None:
            network.encoder.load_state_dict(start.encoder.state_dict())
            network.projection.load_state_dict(start.projection.state_dict())
        taught, validation = (
            np.where((role == fold) | (role == STACKING), -1, labels),
            np.where(role == fold, labels, -1),
        )
        supervise(
            network, sample, taught, validation, settings, trainer, name=f", fold {fold + 1}" if folds > 1 else ""
        )
    save_tensors(networks_tensors(networks), folder / _NETWORKS)
    save_tables(folder, {"supervised": trainer.history})


def propagate(corpus: Corpus, settings: Settings, encoder: Path, folder: Path) -> Evidence:
    """Alternate between spreading labels and training on them, then spread them over the whole archive."""
    free, trainer, weights = LabelFree.load(encoder, settings), _trainer(settings), load_file(encoder / _NETWORKS)
    supervised, networks = networks_from_tensors(weights, settings), networks_from_tensors(weights, settings)
    labels, owners, classes = corpus.chunks["label"].to_numpy(), corpus.owners, len(corpus.classes)
    budget_s, rng = settings.train_encoder.sample_s, trainer.rng
    rows = np.union1d(draw_chunks(corpus, budget_s, rng), draw_chunks(corpus, budget_s, rng, labels=labels))
    if settings.propagate.rounds:
        _train_rounds(networks, read_sample(corpus, rows, settings), corpus, free.views, settings, trainer)
    save_tensors(networks_tensors(networks), folder / _NETWORKS)
    pass_on_free_encoder(encoder, folder)

    def describe(batch: Sample) -> Views:
        learned, opinions = _hear(networks, batch)
        return {
            "learned": learned,
            "supervised": _hear(supervised, batch)[1] if settings.propagate.rounds else opinions,
        }

    heard = each_chunk(corpus, settings, describe, "Embedding chunks")
    vectors = _graph_vectors(heard["learned"], free.views, rows, owners, settings)
    free_vectors = free.encoder.space.join(free.views)
    recordings, seconds = corpus.chunks["recording"].to_numpy(), corpus.chunks["music_s"].to_numpy()

    def by_recording(values: np.ndarray, chunks: np.ndarray | slice = slice(None)) -> np.ndarray:
        return pooled(values, recordings[chunks], len(corpus.recordings), seconds[chunks])

    def steady(scores: np.ndarray, chunks: np.ndarray | slice = slice(None)) -> np.ndarray:
        return steadied(scores, recordings[chunks], persistence=settings.propagate.persistence)

    chunk_scores = {
        "propagation": steady(Graph(vectors, owners, settings.propagate).spread(labels, classes)),
        "supervised": steady(heard["supervised"]),
        "probe": steady(probe_scores(free_vectors, labels, owners, classes)),
    }
    scores = {name: by_recording(own) for name, own in chunk_scores.items()}
    result = chunk_scores["propagation"]
    best = np.where(result.any(axis=1), result.argmax(axis=1), -1)
    scores["majority_vote"] = by_recording(one_hot(best, classes))
    np.save(folder / _BEST, best)

    free_graph = Graph(free_vectors[rows], owners[rows], settings.propagate)

    def without(hidden: np.ndarray) -> np.ndarray:
        return by_recording(
            steady(free_graph.spread(np.where(hidden[recordings], -1, labels)[rows], classes), rows), rows
        )

    given, groups = corpus.recordings[["label", "group"]].to_numpy().T
    views = free.views | {"joint": free_vectors, "graph": vectors}
    return Evidence(
        scores=scores,
        chunk_scores=chunk_scores,
        views={name: unit(by_recording(view.astype(np.float32))) for name, view in views.items()},
        out_of_fold=out_of_fold(without, given, groups, classes, rng),
        tonic_hz=_tonics(corpus, settings),
        history=pd.concat([free.history, load_table(encoder, "supervised"), trainer.history], ignore_index=True),
    )


def fit_classifier(corpus: Corpus, settings: Settings, propagated: Path, targets: np.ndarray) -> Fitted:
    """The networks as the rounds left them, with a kernel classifier fitted to `targets` beside them."""
    networks = networks_from_tensors(load_file(propagated / _NETWORKS), settings)
    recordings, best = corpus.chunks["recording"].to_numpy(), np.load(propagated / _BEST)
    # A recording may change instrument midway, so a chunk takes its recording's new label only if it agrees.
    agreed = np.where(best == targets[recordings], best, -1)
    targets = np.where(corpus.recordings["label"].to_numpy()[recordings] >= 0, corpus.chunks["label"], agreed)
    return fit_timbre_classifier(corpus, settings, networks, load_free_encoder(propagated, settings), targets)


def _trainer(settings: Settings) -> Trainer:
    torch.manual_seed(settings.seed)
    return Trainer(settings.train_encoder, np.random.default_rng(settings.seed))


def _train_rounds(
    networks: list[Network], sample: Sample, corpus: Corpus, free: Views, settings: Settings, trainer: Trainer
) -> None:
    own, rows = settings.propagate, sample.chunks
    labels, owners = corpus.chunks["label"].to_numpy()[rows], corpus.owners[rows]
    recordings = corpus.chunks["recording"].to_numpy()[rows]
    # What is kept for SSA stays unseen here too.
    kept = (roles(corpus, settings) == STACKING)[recordings]
    labels, free = np.where(kept, -1, labels), {name: view[rows] for name, view in free.items()}
    for done in range(own.rounds):
        # A network that has seen only the given labels has learnt them by heart, so the first graph does without.
        learned = free["self_supervised"] if not done and "self_supervised" in free else _hear(networks, sample)[0]
        vectors = _graph_vectors(learned, free, np.arange(len(rows)), owners, settings)
        scores = Graph(vectors, owners, own).spread(labels, len(corpus.classes))
        scores = steadied(scores, recordings, persistence=own.persistence)
        pseudo = most_certain(scores, labels, 1 if own.trusted == 1 else own.trusted * (done + 1) / own.rounds)
        pseudo[kept] = -1
        for network in networks:
            train_round(
                network, sample, labels, pseudo, pseudo_label_weights(scores, pseudo, labels >= 0), settings, trainer
            )


def _hear(networks: list[Network], sample: Sample) -> tuple[np.ndarray, np.ndarray]:
    """For each chunk, the networks' embeddings side by side, and the mean of their probabilities."""
    embeddings, probabilities = zip(*(network.hear(sample.windows.frames) for network in networks), strict=True)
    return sample.by_chunk(np.hstack(embeddings)), sample.by_chunk(np.mean(probabilities, axis=0))


def _graph_vectors(
    learned: np.ndarray, free: Views, fitted_on: np.ndarray, owners: np.ndarray, settings: Settings
) -> np.ndarray:
    """The chunks' vectors in the graph. Whitening is fitted on the rows `fitted_on`."""
    learned = learned.astype(np.float32)
    whiten = settings.propagate.whiten
    views = free | {"learned": view_whitening("learned", learned[fitted_on])(learned) if whiten else unit(learned)}
    views = {name: views[name] for name in settings.propagate.views if name in views}
    if not whiten:
        return side_by_side(views)
    return joint_whitening({name: view[fitted_on] for name, view in views.items()}, owners[fitted_on])(
        side_by_side(views)
    )


def _tonics(corpus: Corpus, settings: Settings) -> np.ndarray | None:
    if settings.features.kind != "chroma":
        return None
    given = enumerate(corpus.recordings["tonic_hz"].tolist())
    return np.array([chroma_tonic(corpus.features(row), hz, settings.features) for row, hz in given])
