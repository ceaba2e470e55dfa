"""A corpus's truth beside the embeddings of a finished run on it."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from naghma.labelling.result import Labelling
from naghma.steps.workspace import Workspace


@dataclass(frozen=True)
class Run:
    """Rows follow `files`, which are base names."""

    corpus: Path
    files: pd.Series
    vectors: np.ndarray

    def labels(self, table: str) -> np.ndarray:
        """The class numbers that one of the corpus's tables gives."""
        truth, given = (pd.read_csv(self.corpus / name, index_col="file")["label"] for name in ("truth.csv", table))
        return pd.Index(sorted(set(truth))).get_indexer(given.loc[self.files])


def runs(arguments: list[str]) -> Iterator[Run]:
    """One for each pair of arguments: a corpus's folder, and the `--out` of a command that was run on it."""
    for corpus, out in zip(arguments[::2], arguments[1::2], strict=True):
        labelling = Labelling.load(Workspace.find(Path(out)).data / "propagate")
        yield Run(Path(corpus), labelling.recordings["file"].str.rpartition("/")[2], labelling.vectors)
