"""A corpus with its truth, embedded once, and how guesses about it are scored.

Its folder holds `audio/`, `truth.csv` (`file`, `label`, and optionally `group`), and draws of a few labels in
`few-0.csv`, `few-1.csv` and so on. A draw is a (recordings,) mask of the recordings whose label is given.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import naghma
from naghma.classify.cross_validation import balanced_sample
from naghma.embed.timbre import fit_timbre
from naghma.labelling.labeller import Labeller
from naghma.steps.training import load_labeller
from naghma.steps.workspace import Workspace


@dataclass(frozen=True)
class Benchmark:
    folder: Path
    labeller: Labeller
    truth: pd.DataFrame
    """`file`, `label` and `group` of each of the labeller's recordings."""

    @classmethod
    def embedded(cls, folder: Path, out: Path, settings: Mapping[str, Any]) -> "Benchmark":
        naghma.index(folder / "audio", out=out, settings=settings)
        labeller = load_labeller(Workspace.find(out))
        truth = pd.read_csv(folder / "truth.csv", dtype=str).set_index("file", drop=False)
        truth = truth.loc[labeller.corpus.recordings["file"]].reset_index(drop=True)
        return cls(folder, labeller, truth.assign(group=truth.get("group", truth["file"])))

    @property
    def answers(self) -> np.ndarray:
        """(recordings,) class numbers."""
        return pd.factorize(self.truth["label"], sort=True)[0]

    def draws(self, count: int) -> list[np.ndarray]:
        """The corpus's own draws, and where it has too few, random ones of the same size."""
        tables = (pd.read_csv(path, dtype=str).dropna() for path in sorted(self.folder.glob("few-*.csv"))[:count])
        own = [self.truth["file"].isin(table["file"]).to_numpy() for table in tables]
        return own + [self.draw(own[0].sum(), np.random.default_rng(seed)) for seed in range(len(own), count)]

    def draw(self, labels: int, rng: np.random.Generator, *, classes: np.ndarray | None = None) -> np.ndarray:
        """So many recordings at random, evenly from all classes or from `classes`."""
        answers = self.answers if classes is None else np.where(np.isin(self.answers, classes), self.answers, -1)
        return np.isin(np.arange(len(answers)), balanced_sample(answers, labels, rng))

    def part(self, kept: np.ndarray) -> "Benchmark":
        """The recordings that `kept` marks, embedded anew as an archive by themselves."""
        corpus = self.labeller.corpus.take(np.flatnonzero(kept))
        embedder, embeddings, _ = fit_timbre(corpus, self.labeller.settings)
        labeller = replace(self.labeller, corpus=corpus, embedder=embedder, embeddings=embeddings)
        return replace(self, labeller=labeller, truth=self.truth[kept])

    def accuracy(self, guesses: np.ndarray, given: np.ndarray) -> float:
        """On the recordings whose group holds no labelled recording of their class. A guess of -1 is wrong."""
        sources = pd.MultiIndex.from_frame(self.truth[["group", "label"]])
        return float((guesses == self.answers)[~sources.isin(sources[given])].mean())
