"""The melody method: labels spread over whole recordings, and a recording's chunks are then scored in its light.

A mode unfolds over minutes, so the graph's nodes are whole recordings. Where timed labels cover only part of a
recording, the part under each label is one more node, a *passage*, and carries the label in its place.
"""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from naghma.catalog.splits import group_folds
from naghma.classify.probe import most_certain
from naghma.classify.scores import shares
from naghma.classify.spreading import Graph, probe_scores
from naghma.classify.whitening import unit
from naghma.errors import InputError
from naghma.features.melody import BINS, blur
from naghma.features.pitch import PITCH_RATE
from naghma.models.familiarity import Acquaintance
from naghma.models.melody import Head, MelodyClassifier, in_context
from naghma.settings.learning import Spreading
from naghma.settings.sections import Settings
from naghma.training.corpus import Corpus
from naghma.training.discriminant import fit_discriminant
from naghma.training.folds import FOLDS, out_of_fold
from naghma.training.melody_encoder import Embedded, embed_corpus, read_melody
from naghma.training.method import Evidence, Fitted

logger = logging.getLogger(__name__)

_PSEUDO_WEIGHT = 0.3
_LAST_PSEUDO_SHARE = 0.8
# A class that the diffusion does not bring is unlikely, not impossible.
_LEAST_DIFFUSED = 1e-3
# A recording with more chunks than this counts for no more than one with this many.
_MOST_CHUNKS = 8


@dataclass(frozen=True)
class _Nodes:
    """The recordings that have a melody, in order, and then the passages."""

    embeddings: np.ndarray
    recordings: np.ndarray
    """(nodes,) the recording that each is, or is part of."""
    labels: np.ndarray
    timed: np.ndarray
    """(recordings,) whether a recording's labels are on passages."""
    deputies: np.ndarray
    """(recordings,) the node that stands for each recording's own label, or -1."""
    classes: int

    def of_recordings(self, values: np.ndarray) -> np.ndarray:
        """From (nodes, columns) to (recordings, columns), with zeros where there is no melody."""
        return values[self.deputies] * (self.deputies >= 0)[:, None]

    def without(self, hidden: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """(nodes,) `labels`, but for those of the `hidden` recordings."""
        return np.where(hidden[self.recordings], -1, labels)

    def labelled_as(self, targets: np.ndarray) -> np.ndarray:
        """(nodes,) the recordings' `targets`, except that timed labels stay as they are."""
        return np.where(self.timed[self.recordings], self.labels, targets[self.recordings])


def train_encoder(corpus: Corpus, settings: Settings, folder: Path) -> None:
    """Settle the tonics and embed every melody. No label is used."""
    embed_corpus(corpus, settings.train_encoder.melody, np.random.default_rng(settings.seed)).save(folder)


def propagate(corpus: Corpus, settings: Settings, encoder: Path, folder: Path) -> Evidence:
    """Spread the labels over the embedded melodies."""
    embedded = Embedded.load(encoder, settings.train_encoder.melody)
    embedded.save(folder)
    nodes = _nodes(corpus, embedded)
    _check_melodies(corpus, nodes)
    given, groups = (corpus.recordings[name].to_numpy() for name in ("label", "group"))

    def scores_without(hidden: np.ndarray) -> np.ndarray:
        return nodes.of_recordings(_spread(nodes, nodes.without(hidden, nodes.labels), settings.propagate)[0])

    spread, vectors = _spread(nodes, nodes.labels, settings.propagate)
    by_node = {
        "propagation": spread,
        "supervised": _head(nodes, nodes.labels)(nodes.embeddings),
        "probe": probe_scores(unit(nodes.embeddings), nodes.labels, nodes.recordings, nodes.classes),
    }
    scores = {name: nodes.of_recordings(values) for name, values in by_node.items()}
    best = np.where(given >= 0, given, scores["propagation"].argmax(axis=1))
    targets = {"propagation": most_certain(scores["propagation"], given, _LAST_PSEUDO_SHARE), "supervised": given}
    owners = corpus.chunks["recording"].to_numpy()
    # A labelled passage says nothing of the rest of its recording.
    contexts = {name: np.where(nodes.timed[:, None], 1 / nodes.classes, scores[name])[owners] for name in targets}
    return Evidence(
        scores=scores,
        chunk_scores={
            name: in_context(_chunk_head(corpus, embedded, nodes, labels)(embedded.chunks), contexts[name])
            for name, labels in targets.items()
        },
        views={"graph": nodes.of_recordings(vectors), "melody": nodes.of_recordings(unit(nodes.embeddings))},
        out_of_fold=out_of_fold(scores_without, given, groups, nodes.classes, np.random.default_rng(settings.seed)),
        tonic_hz=embedded.tonic_hz,
        profiles={
            name: shares(embedded.histograms[best == label].sum(axis=0) @ blur(BINS, 7))
            for label, name in enumerate(corpus.classes)
        },
    )


def fit_classifier(corpus: Corpus, settings: Settings, propagated: Path, targets: np.ndarray) -> Fitted:
    """Fit one head to whole recordings and one to chunks."""
    embedded = Embedded.load(propagated, settings.train_encoder.melody)
    nodes, rng = _nodes(corpus, embedded), np.random.default_rng(settings.seed)
    labels = nodes.labelled_as(targets)
    known, groups = labels >= 0, corpus.recordings["group"].to_numpy()
    classifier = MelodyClassifier(
        encoder=embedded.encoder,
        whole=_head(nodes, labels),
        window=_chunk_head(corpus, embedded, nodes, targets),
        window_s=settings.window_s,
        acquaintance=Acquaintance.of(unit(nodes.embeddings[known]), groups[nodes.recordings[known]], rng),
    )

    owners = corpus.chunks["recording"].to_numpy()
    windows = np.zeros((len(owners), nodes.classes), np.float32)
    folds = group_folds(targets, groups, FOLDS, rng)
    for fold in np.unique(folds[folds >= 0]):
        hidden, rows = folds == fold, folds[owners] == fold
        whole = _head(nodes, nodes.without(hidden, labels))(embedded.recordings[owners[rows]])
        window = _chunk_head(corpus, embedded, nodes, np.where(hidden, -1, targets))
        windows[rows] = in_context(window(embedded.chunks[rows]), whole)
    heard = windows.any(axis=1) & ~nodes.timed[owners]
    runs = corpus.chunks[heard].groupby("recording").indices
    windows = windows[heard, None]
    return Fitted(classifier, {int(row): windows[run] for row, run in runs.items()})


def _nodes(corpus: Corpus, embedded: Embedded) -> _Nodes:
    chunks, given = corpus.chunks, corpus.recordings["label"].to_numpy()
    timed = np.zeros(len(given), bool)
    timed[chunks["recording"][chunks["label"] != given[chunks["recording"]]]] = True
    rows = np.flatnonzero(embedded.recordings.any(axis=1))
    found = [(embedded.recordings[row], row, -1 if timed[row] else given[row]) for row in rows]
    deputies = np.full(len(given), -1)
    deputies[rows] = np.arange(len(rows))

    on_passages = timed[chunks["recording"]] & (chunks["label"] >= 0) & embedded.chunks.any(axis=1)
    for (row, label), own in chunks[on_passages].groupby(["recording", "label"]):
        melody = read_melody(corpus, row)
        seconds = np.concatenate([np.arange(*times) for times in own[["start_s", "end_s"]].to_numpy()])
        if label == given[row]:
            deputies[row] = len(found)
        passage = melody.part(np.isin(melody.frames // PITCH_RATE, seconds))
        found.append((embedded.encoder.embed([passage], embedded.beliefs[row])[0], row, label))
    embeddings, recordings, labels = map(np.array, zip(*found, strict=True))
    return _Nodes(embeddings, recordings, labels, timed, deputies, len(corpus.classes))


def _check_melodies(corpus: Corpus, nodes: _Nodes) -> None:
    """A class whose examples are all noise or drumming would otherwise hand its recordings to the others unnoticed."""
    learnt = set(nodes.labels.tolist()) - {-1}
    if not learnt:
        raise InputError("no labelled recording has a melody, so there is no mode to learn")
    if lost := sorted(set(corpus.chunks["label"].tolist()) - learnt - {-1}):
        names = ", ".join(corpus.classes[label] for label in lost)
        if len(learnt) < 2:
            raise InputError(f"at least two classes need a labelled recording with a melody, and {names} has none")
        logger.warning("No labelled melody was heard for these classes, so nothing can get them: %s", names)


def _spread(nodes: _Nodes, labels: np.ndarray, settings: Spreading) -> tuple[np.ndarray, np.ndarray]:
    """The nodes' scores, and the unit vectors that the last graph was built on.

    A discriminant is the probe, and is fitted again with ever more pseudo-labels. It also shapes the graph, whose
    neighbours are found where the differences within a class count for little.
    """
    pseudo, weights, share = labels, _weights(labels), settings.probe_share
    for done in range(settings.refits + 1):
        discriminant = fit_discriminant(nodes.embeddings, pseudo, weights, nodes.classes)
        if done in (0, settings.refits):
            vectors = unit(nodes.embeddings @ discriminant.whitening)
            diffused = Graph(vectors, nodes.recordings, settings).diffused(labels, nodes.classes)
        probed = discriminant.head(nodes.embeddings)
        scores = shares(probed ** (2 * share) * (diffused + _LEAST_DIFFUSED * (share > 0)) ** (2 - 2 * share))
        pseudo = most_certain(scores, labels, _LAST_PSEUDO_SHARE * (done + 1) / max(settings.refits, 1))
    return scores, vectors


def _weights(given: np.ndarray) -> np.ndarray:
    return np.where(given >= 0, 1, _PSEUDO_WEIGHT)


def _head(nodes: _Nodes, labels: np.ndarray) -> Head:
    return fit_discriminant(nodes.embeddings, labels, _weights(nodes.labels), nodes.classes).head


def _chunk_head(corpus: Corpus, embedded: Embedded, nodes: _Nodes, targets: np.ndarray) -> Head:
    """A head fitted to the chunks of the recordings that have a target, or to those under timed labels."""
    owners, own = (corpus.chunks[name].to_numpy() for name in ("recording", "label"))
    labels = np.where(nodes.timed[owners], own, targets[owners])
    labels[(targets[owners] < 0) | ~embedded.chunks.any(axis=1)] = -1
    seconds = corpus.chunks["music_s"].to_numpy()
    weights = _weights(own) * seconds / seconds.max()
    weights *= np.minimum(_MOST_CHUNKS / np.bincount(owners)[owners], 1)
    return fit_discriminant(embedded.chunks, labels, weights, nodes.classes).head
