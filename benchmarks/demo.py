"""Measure how hard the rendered studies are for a plain classifier, and how long they take to render.

    python -m benchmarks.demo

A logistic probe on MFCC statistics learns from five true labels a class and is scored on the other recordings.
"""

import tempfile
import time
from pathlib import Path

import librosa
import numpy as np
import soundfile
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from naghma.datasets.demo import instruments, modes

DRAWS = 20


def mfcc_statistics(path: Path) -> np.ndarray:
    samples, rate = soundfile.read(path, dtype="float32")
    mfcc = librosa.feature.mfcc(y=samples, sr=rate, n_mfcc=20, n_fft=1024, n_mels=64)
    return np.concatenate([mfcc.mean(axis=1), mfcc.std(axis=1)])


def main() -> None:
    for study in (instruments, modes):
        with tempfile.TemporaryDirectory() as name:
            start = time.process_time()
            listing = study.render(Path(name), seed=0, per_class=0)
            render_s = time.process_time() - start
            megabytes = sum(path.stat().st_size for path in Path(name).iterdir()) / 1e6
            listing = listing[listing["truth"] != ""]
            features = np.stack([mfcc_statistics(Path(name, file)) for file in listing["file"]])
        truth, accuracies = listing["truth"].to_numpy(), []
        for draw in range(DRAWS):
            known = listing.index.isin(listing.groupby("truth").sample(5, random_state=draw).index)
            probe = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)).fit(
                features[known], truth[known]
            )
            accuracies.append(100 * probe.score(features[~known], truth[~known]))
        print(
            f"{study.__name__}: {megabytes:.0f} MB rendered in {render_s:.1f} s of CPU; "
            f"probe {np.mean(accuracies):.1f}% (standard deviation {np.std(accuracies):.1f} over {DRAWS} draws)"
        )


if __name__ == "__main__":
    main()
