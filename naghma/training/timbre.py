"""The timbre method: a network trained on the archive, a graph over its chunks, and rounds of pseudo-labels."""

from pathlib import Path

import numpy as np
import pandas as pd
import torch
from safetensors.numpy import load_file

from naghma.catalog.records import load_table, save_tables
from naghma.classify.probe import most_certain
from naghma.classify.scores import best_classes, one_hot
from naghma.classify.spreading import Graph, probe_scores
from naghma.classify.whitening import unit
from naghma.features.windows import chroma_tonic
from naghma.models.networks import Network
from naghma.models.space import Views
from naghma.models.tensors import save_tensors
from naghma.models.timbre import networks_from_tensors, networks_tensors
from naghma.settings.sections import Settings
from naghma.training.corpus import Corpus
from naghma.training.folds import out_of_fold
from naghma.training.label_free import LabelFree, learn_label_free, load_free_encoder, pass_on_free_encoder
from naghma.training.loop import Trainer
from naghma.training.losses import pseudo_label_weights
from naghma.training.method import Evidence, Fitted
from naghma.training.phases import supervise, train_round
from naghma.training.roles import STACKING, roles
from naghma.training.sample import Sample, draw_chunks, each_chunk, read_sample
from naghma.training.timbre_graph import Nodes
from naghma.training.timbre_head import fit_timbre_classifier
from naghma.training.view_weights import weighed

_NETWORKS, _BEST = "networks.safetensors", "best.npy"


def train_encoder(corpus: Corpus, settings: Settings, folder: Path) -> None:
    """Learn without labels, then train each fold's network on the given ones."""
    learn_label_free(corpus, settings, folder)
    free = load_free_encoder(folder, settings).networks
    start, trainer = free.get("self_supervised") or free.get("primer"), _trainer(settings)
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
        taught = np.where((role == fold) | (role == STACKING), -1, labels)
        name = f", fold {fold + 1}" if folds > 1 else ""
        supervise(network, sample, taught, np.where(role == fold, labels, -1), settings, trainer, name=name)
    save_tensors(networks_tensors(networks), folder / _NETWORKS)
    save_tables(folder, {"supervised": trainer.history})


def propagate(corpus: Corpus, settings: Settings, encoder: Path, folder: Path) -> Evidence:
    """Alternate between spreading labels and training on them, then spread them over the whole archive."""
    free, trainer, weights = LabelFree.load(encoder, settings), _trainer(settings), load_file(encoder / _NETWORKS)
    supervised, networks = networks_from_tensors(weights, settings), networks_from_tensors(weights, settings)
    own, nodes, classes = settings.propagate, Nodes.of(corpus, settings.propagate), len(corpus.classes)
    budget_s, rng = settings.train_encoder.sample_s, trainer.rng
    rows = np.union1d(draw_chunks(corpus, budget_s, rng), draw_chunks(corpus, budget_s, rng, labels=nodes.labels))
    relearned, some = "learned" in own.views, Nodes.of(corpus, own, rows)
    joined = weighed(free.views, corpus, some, rows)
    unlearned = nodes.in_context(free.encoder.space.join(free.views)) if relearned else nodes.vectors(joined, rows)
    graph = some.graph(unlearned[rows])
    if own.rounds:
        _train_rounds(networks, read_sample(corpus, rows, settings), corpus, joined, graph, settings, trainer)
    left_out = _out_of_fold(corpus, some, graph, rng)
    save_tensors(networks_tensors(networks), folder / _NETWORKS)
    pass_on_free_encoder(encoder, folder)

    def describe(batch: Sample) -> Views:
        learned, opinions = _hear(supervised, batch)
        if not relearned:
            return {"supervised": opinions}
        return {"supervised": opinions, "learned": _hear(networks, batch)[0] if own.rounds else learned}

    heard = each_chunk(corpus, settings, describe, "Embedding chunks")
    vectors = nodes.vectors(joined | heard, rows) if relearned else unlearned
    if relearned or len(rows) < len(vectors):
        graph = nodes.graph(vectors)
    chunk_scores = {
        "propagation": nodes.steady(graph.spread(nodes.labels, classes)),
        "supervised": nodes.steady(heard["supervised"]),
        "probe": nodes.steady(probe_scores(unlearned, nodes.labels, nodes.owners, classes)),
    }
    best = best_classes(chunk_scores["propagation"])
    np.save(folder / _BEST, best)
    votes = {"majority_vote": one_hot(best, classes)}
    views = free.views | {"joint": unlearned, "graph": vectors}
    return Evidence(
        scores={name: nodes.by_recording(scores) for name, scores in (chunk_scores | votes).items()},
        chunk_scores=chunk_scores,
        views={name: unit(nodes.by_recording(view.astype(np.float32, copy=False))) for name, view in views.items()},
        out_of_fold=left_out,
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
    networks: list[Network],
    sample: Sample,
    corpus: Corpus,
    free: Views,
    graph: Graph,
    settings: Settings,
    trainer: Trainer,
) -> None:
    """`graph` joins the chunks of `sample` by their label-free views. With `learned`, each round builds its own."""
    own, nodes = settings.propagate, Nodes.of(corpus, settings.propagate, sample.chunks)
    # What is kept for SSA stays unseen here too.
    kept = (roles(corpus, settings) == STACKING)[nodes.recordings]
    labels, views = np.where(kept, -1, nodes.labels), {name: view[sample.chunks] for name, view in free.items()}
    for done in range(own.rounds):
        if "learned" in own.views:
            graph = nodes.graph(nodes.vectors(views | {"learned": _hear(networks, sample)[0]}))
        if "learned" in own.views or not done:
            scores = nodes.steady(graph.spread(labels, len(corpus.classes)))
        pseudo = most_certain(scores, labels, 1 if own.trusted == 1 else own.trusted * (done + 1) / own.rounds)
        pseudo[kept] = -1
        weights = pseudo_label_weights(scores, pseudo, labels >= 0)
        for network in networks:
            train_round(network, sample, labels, pseudo, weights, settings, trainer)


def _out_of_fold(corpus: Corpus, nodes: Nodes, graph: Graph, rng: np.random.Generator) -> np.ndarray:
    classes = len(corpus.classes)

    def without(hidden: np.ndarray) -> np.ndarray:
        labels = np.where(hidden[nodes.recordings], -1, nodes.labels)
        return nodes.by_recording(nodes.steady(graph.spread(labels, classes)))

    given, groups = corpus.recordings[["label", "group"]].to_numpy().T
    return out_of_fold(without, given, groups, classes, rng)


def _hear(networks: list[Network], sample: Sample) -> tuple[np.ndarray, np.ndarray]:
    """For each chunk, the networks' embeddings side by side, and the mean of their probabilities."""
    embeddings, probabilities = zip(*(network.hear(sample.windows.frames) for network in networks), strict=True)
    return sample.by_chunk(np.hstack(embeddings)), sample.by_chunk(np.mean(probabilities, axis=0))


def _tonics(corpus: Corpus, settings: Settings) -> np.ndarray | None:
    if settings.features.kind != "chroma":
        return None
    given = enumerate(corpus.recordings["tonic_hz"].tolist())
    return np.array([chroma_tonic(corpus.features(row), hz, settings.features) for row, hz in given])
