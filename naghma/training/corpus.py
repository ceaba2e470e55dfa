"""A catalogue joined with its features: all that training may see. Held-out labels do not get in."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from naghma.features.stored import Features


@dataclass(frozen=True)
class Corpus:
    classes: list[str]
    recordings: pd.DataFrame
    """One row a readable recording: `file`, `key`, `duration_s`, `tonic_hz` (given, or NaN), `group` (a number) and
    `label` (an index into `classes`, or -1). A recording with timed labels has the one that covers most time."""
    music: list[np.ndarray]
    """For each recording, which slices hold music: neither silence nor speech. There may be none."""
    speech: list[np.ndarray]
    chunks: pd.DataFrame
    """One row a chunk that holds music, in order: `recording` (a row of `recordings`), `start_s`, `end_s` (whole
    seconds) and `label`, which follows timed labels and is -1 outside them."""
    folder: Path

    def features(self, recording: int) -> Features:
        """Read one recording's features from disk."""
        return Features.load(self.folder, self.recordings["key"].iat[recording])
