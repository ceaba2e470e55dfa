"""The propagation paper's rounds, in which the networks train on the graph's pseudo-labels."""

from collections.abc import Callable
from math import ceil

import numpy as np
import torch

from naghma.classify.head import most_certain
from naghma.corpus.labels import Labels
from naghma.corpus.passages import Corpus
from naghma.corpus.sample import Sample, draw_chunks, read_sample
from naghma.embed.augment import Augmenter
from naghma.embed.batches import across_classes, across_recordings, twice
from naghma.embed.contrastive import contrastive
from naghma.embed.loop import Trainer
from naghma.embed.networks import Network
from naghma.hardware import fast_precision
from naghma.papers import losses
from naghma.papers.roles import STACKING, roles
from naghma.settings.sections import Settings

_GIVEN_SHARE = 0.25


def train_rounds(
    networks: list[Network],
    corpus: Corpus,
    labels: Labels,
    propagate: Callable[[np.ndarray], np.ndarray],
    settings: Settings,
    trainer: Trainer,
) -> None:
    """`propagate` turns (chunks,) labels into scores, with the networks as they then are if the graph uses them."""
    own, budget_s, rng = settings.propagate, settings.train_encoder.sample_s, trainer.rng
    rows = np.union1d(draw_chunks(corpus, budget_s, rng), draw_chunks(corpus, budget_s, rng, labels=labels.chunks))
    sample = read_sample(corpus, rows, settings)
    # The recordings that are kept for SSA stay unseen here too.
    kept = (roles(corpus, labels, settings) == STACKING)[corpus.chunks["recording"]]
    given = np.where(kept, -1, labels.chunks)
    for done in range(own.rounds):
        if "learned" in own.views or not done:
            scores = propagate(given)[rows]
        pseudo = most_certain(scores, given[rows], 1 if own.trusted == 1 else own.trusted * (done + 1) / own.rounds)
        pseudo[kept[rows]] = -1
        weights = losses.pseudo_label_weights(scores, pseudo, given[rows] >= 0)
        for network in networks:
            train_round(network, sample, given[rows], pseudo, weights, settings, trainer)


def train_round(
    network: Network,
    sample: Sample,
    given: np.ndarray,
    pseudo: np.ndarray,
    weights: np.ndarray,
    settings: Settings,
    trainer: Trainer,
) -> None:
    """One round on pseudo-labels, by the propagation paper's three losses and, if it is in use, the contrastive one.

    `given` and `pseudo` are (chunks,) classes or -1, and `weights` says how much each pseudo-label counts.
    """
    own, rng = settings.train_encoder, trainer.rng
    given, pseudo, weights = given[sample.chunk_of], pseudo[sample.chunk_of], weights[sample.chunk_of]
    augment = Augmenter(sample.windows.frames, settings)
    labelled, anywhere = across_classes(given, sample), across_recordings(sample)
    fixed = ceil(_GIVEN_SHARE * own.batch)
    # Without a pseudo-label, a window's only positives are those of its own chunk.
    identities = np.where(pseudo >= 0, pseudo, -1 - sample.chunk_of)

    def loss() -> torch.Tensor:
        rows = np.concatenate([labelled(fixed, rng), anywhere(own.batch - fixed, rng)])
        inputs = augment(np.tile(rows, 2), rng)
        with fast_precision():
            embeddings = network.encoder(inputs)
            logits, projections = network.classify(embeddings), network.projection(embeddings)
        # Labelled windows are drawn class by class, so they need no class weight.
        counts = np.concatenate([np.ones(fixed, np.float32), weights[rows[fixed:]]])
        total = losses.weighted_cross_entropy(logits, twice(pseudo[rows]), twice(counts))
        total = total + settings.propagate.consistency * losses.consistency(*embeddings.chunk(2))
        if own.loss == "contrastive":
            total = total + contrastive(projections, twice(identities[rows]), temperature=own.temperature)
        return total

    one_pass = ceil(len(given) / (own.batch - fixed))
    steps = min(settings.propagate.round_steps, 10 * one_pass) or one_pass
    trainer.run("pseudo-label rounds", network, loss, epochs=1, steps=steps)
