"""What a user would otherwise write: four classifiers, each on MFCC statistics and on Whisper statistics."""

import warnings
from collections.abc import Callable, Sequence
from pathlib import Path

import graphlearning
import librosa
import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize, scale
from sklearn.semi_supervised import LabelSpreading
from sklearn.svm import SVC

from naghma.features import decode
from naghma.features.extract import extract_samples
from naghma.settings.features import Features

_RATE, _HEARD_S = 16_000, 10
_WHISPER = Features(pretrained="openai/whisper-tiny", pretrained_layers=4, speech="off")


def embeddings(paths: Sequence[Path]) -> dict[str, np.ndarray]:
    """Unit vectors of each recording's first ten seconds."""
    cepstra, whisper = [], []
    for path in paths:
        samples = decode.excerpt(path, rate=_RATE, start_s=0, duration_s=_HEARD_S)
        mfcc = librosa.feature.mfcc(y=librosa.util.fix_length(samples, size=max(len(samples), 2048)), sr=_RATE)
        cepstra.append(np.concatenate([mfcc.mean(axis=1), mfcc.std(axis=1)]))
        features = extract_samples(librosa.util.normalize(samples), _WHISPER)
        weights = 10 ** (features.loudness_db[features.heard] / 40)
        whisper.append(np.average(features.pretrained.astype(np.float32), axis=0, weights=weights))
    return {"MFCC": _prepared(np.array(cepstra)), "Whisper": _prepared(np.array(whisper))}


def _prepared(view: np.ndarray) -> np.ndarray:
    """Half whitened, which serves the peers better than principal components as they come."""
    components = PCA(min(256, *view.shape), random_state=0).fit_transform(scale(view))
    return normalize(components / np.sqrt(components.std(axis=0) + 1e-6))


def _supervised(model: SVC | LogisticRegression) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    return lambda vectors, labels: model.fit(vectors[labels >= 0], labels[labels >= 0]).predict(vectors)


def _poisson(vectors: np.ndarray, labels: np.ndarray) -> np.ndarray:
    graph = graphlearning.weightmatrix.knn(None, 10, knn_data=_nearest(vectors, 11))
    return graphlearning.ssl.poisson(graph).fit_predict(np.flatnonzero(labels >= 0), labels[labels >= 0])


def _nearest(vectors: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    return NearestNeighbors(n_neighbors=count).fit(vectors).kneighbors(vectors)[::-1]


PEERS: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "SVM": _supervised(SVC(C=10)),
    "logistic probe": _supervised(LogisticRegression(C=10, max_iter=1000)),
    "LabelSpreading": lambda vectors, labels: (
        LabelSpreading(kernel="knn", n_neighbors=10, alpha=0.8, max_iter=200).fit(vectors, labels).transduction_
    ),
    "Poisson learning": _poisson,
}


def accuracies(views: dict[str, np.ndarray], truth: pd.Series, given: pd.Series) -> dict[str, float]:
    """Each peer's accuracy on the recordings of `truth` that `given` lacks. Rows of `views` follow `truth`."""
    classes = pd.Index(sorted(set(given)))
    labels, answers = classes.get_indexer(given.reindex(truth.index)), classes.get_indexer(truth)
    with warnings.catch_warnings(action="ignore"):
        return {
            f"{peer}, {name}": float((classify(view, labels) == answers)[labels < 0].mean())
            for peer, classify in PEERS.items()
            for name, view in views.items()
        }
