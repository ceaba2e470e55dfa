"""What a user would otherwise write: three of scikit-learn's classifiers, each on one embedding of whole recordings."""

import warnings
from pathlib import Path

import librosa
import numpy as np
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize, scale
from sklearn.semi_supervised import LabelSpreading
from sklearn.svm import SVC

from benchmarks.accuracy.corpus import Benchmark
from naghma.features import decode
from naghma.features.activity import slice_weights

_RATE, _MFCC_S = 16_000, 10
# Of the default pretrained encoders' output, which is Whisper-base's three layers and then musicnn's two models.
_COLUMNS = {"Whisper": slice(1024, 3072), "musicnn MSD": slice(3072, 3272), "musicnn MTT": slice(3272, 3472)}


def embeddings(benchmark: Benchmark) -> dict[str, np.ndarray]:
    """(recordings, dimensions) arrays by name. No speech filter is applied."""
    pretrained = np.zeros((len(benchmark.truth), 3472), np.float32)
    for row in range(len(pretrained)):
        features = benchmark.labeller.corpus.features(row)
        if len(features.embedded):
            weights = slice_weights(features)[features.embedded]
            pretrained[row] = np.average(features.pretrained.astype(np.float32), axis=0, weights=weights)
    cepstra = np.array([_mfcc_statistics(benchmark.folder / "audio" / file) for file in benchmark.truth["file"]])
    return {"MFCC": cepstra} | {name: pretrained[:, columns] for name, columns in _COLUMNS.items()}


def prepared(raw: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Each embedding's principal components after standardising, plain, at unit length, and half whitened."""
    vectors: dict[str, np.ndarray] = {}
    for name, own in raw.items():
        components = PCA(min(256, *own.shape), random_state=0).fit_transform(scale(own.astype(float)))
        half_whitened = components / np.sqrt(components.std(axis=0) + 1e-6)
        vectors |= {name: components, f"{name}: unit": normalize(components)}
        vectors |= {f"{name}: {size}": normalize(half_whitened[:, :size]) for size in (64, 256)}
    return vectors


def guesses(vectors: dict[str, np.ndarray], labels: np.ndarray) -> dict[str, np.ndarray]:
    """(recordings,) class numbers by peer, from `labels` in which -1 is none."""
    found, known = {}, labels >= 0
    with warnings.catch_warnings(action="ignore"):
        for name, own in vectors.items():
            for peer, model in {"probe": LogisticRegression(C=10, max_iter=1000), "SVM": SVC(C=10)}.items():
                found[f"{peer}, {name}"] = model.fit(own[known], labels[known]).predict(own)
            spreading = LabelSpreading(kernel="knn", n_neighbors=10, alpha=0.8, max_iter=200)
            found[f"LabelSpreading, {name}"] = spreading.fit(own, labels).transduction_
    return found


def _mfcc_statistics(path: Path) -> np.ndarray:
    samples = decode.excerpt(path, rate=_RATE, start_s=0, duration_s=_MFCC_S)
    mfcc = librosa.feature.mfcc(y=librosa.util.fix_length(samples, size=max(len(samples), 2048)), sr=_RATE)
    return np.concatenate([mfcc.mean(axis=1), mfcc.std(axis=1)])
