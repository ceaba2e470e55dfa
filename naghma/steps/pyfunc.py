"""A saved model behind MLflow's `python_function` interface, so that `mlflow.pyfunc.load_model` opens it."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from naghma.history.record import parse_table
from naghma.steps.predict import predict


@dataclass(frozen=True)
class _SavedModel:
    folder: Path

    def predict(self, model_input: ArrayLike) -> pd.DataFrame:
        """`file`, `label`, `confidence` and `status` for each recording, given paths of files or folders."""
        with TemporaryDirectory() as out:
            predict(self.folder, [Path(path) for path in np.ravel(model_input)], out=out)
            table = parse_table(Path(out, "labels.csv").read_bytes())
        return table[["file", "label", "confidence", "status"]].astype({"confidence": float})


def _load_pyfunc(path: str) -> _SavedModel:
    """MLflow calls this by name."""
    return _SavedModel(Path(path))
