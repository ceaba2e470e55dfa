"""naghma's guesses from a draw of labels: by default, from each embedding alone, and with one part left out."""

from dataclasses import replace

import numpy as np

from benchmarks.runs import labels_of
from naghma.classify.scores import best_classes
from naghma.corpus.labels import Labels
from naghma.embed.embeddings import Embeddings
from naghma.labelling.labeller import Labeller
from naghma.labelling.timeline import Timeline

_LEFT_OUT = {
    "Whisper": ("pretrained.00",),
    "musicnn": ("pretrained.01",),
    "both pretrained encoders": ("pretrained",),
    "spectral": ("spectral",),
    "bundled": ("primer",),
    "self-supervised": ("self_supervised",),
}


def guesses(labeller: Labeller, names: np.ndarray, given: np.ndarray, *, parts: bool) -> dict[str, np.ndarray]:
    """(recordings,) class numbers by method. Of the true `names`, only those that `given` marks are used."""
    labels, embeddings = labels_of(labeller, names, given), labeller.embeddings.chunks

    def using(kept: list[str]) -> Labeller:
        return replace(labeller, embeddings=Embeddings({name: embeddings[name] for name in kept})).reweighted(labels)

    def changed(**values: object) -> Labeller:
        propagate = labeller.settings.propagate.model_copy(update=values)
        return replace(labeller, settings=labeller.settings.model_copy(update={"propagate": propagate}))

    labeller = labeller.reweighted(labels)
    methods = {"naghma": labeller}
    if parts:
        methods |= {f"{name} alone": using([name]) for name in sorted(embeddings)}
        for part, prefixes in _LEFT_OUT.items():
            methods[f"without {part}"] = using([name for name in embeddings if not name.startswith(prefixes)])
        methods["without weights from the labels"] = labeller.reweighted(labels_of(labeller, names, slice(0)))
        methods["without neighbour whitening"] = changed(whiten=False).reweighted(labels)
        methods["without diffusion and self-training"] = changed(probe_share=1.0, refits=0)
    # The classes are numbered among those that were given.
    numbers = np.append(np.searchsorted(np.unique(names), labels.classes), -1)
    return {name: numbers[_best(own, labels)] for name, own in methods.items()}


def _best(labeller: Labeller, labels: Labels) -> np.ndarray:
    nodes = labeller.nodes(labels)
    scores = labeller.chunk_scores(nodes, labeller.fit(nodes, len(labels.classes)))
    return best_classes(Timeline(labeller.corpus, labels, scores).recordings.scores)
