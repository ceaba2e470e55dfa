"""Pitch tracks, and the text files that hold them.

A pitch track is a (frames,) float32 array of Hz with `PITCH_RATE` frames a second. Frame i is centred on
i / `PITCH_RATE` seconds, and 0 means unvoiced.
"""

import io
import re
from pathlib import Path

import numpy as np
import pandas as pd

from naghma.errors import AudioError
from naghma.features.stored import LONGEST_S

SAMPLE_RATE = 16000
PITCH_RATE = 50

_SEPARATORS = bytes.maketrans(b",;", b"  ")
_HEADING = re.compile(rb"\A(?:\xef\xbb\xbf)?(?:[ \t\"]*[A-Za-z][^\n]*\n)?")


def read_pitch_track(path: Path) -> np.ndarray:
    """The pitch track in a text file whose rows begin with seconds and Hz, at any hop.

    Tabs, spaces, commas or semicolons part the columns, and there may be a heading. A pitch that is zero, negative
    or missing is unvoiced, as is any stretch that has no rows.
    """
    try:
        text = _HEADING.sub(b"", path.read_bytes(), count=1).translate(_SEPARATORS)
        table = pd.read_csv(io.BytesIO(text), sep=r"\s+", comment="#", names=[0, 1], usecols=[0, 1], dtype=float)
    except OSError as error:
        raise AudioError(f"it cannot be opened ({error.strerror})") from error
    except ValueError as error:
        raise AudioError("it is not a pitch track: every row must begin with two numbers, seconds and Hz") from error
    seconds, hz = table.to_numpy().T
    if len(seconds) < 2:
        raise AudioError("the pitch track has fewer than two rows")
    hops = np.diff(seconds, prepend=0)
    if not (hops >= 0).all():
        raise AudioError(f"the pitch track's time is missing or goes backwards at row {np.argmin(hops >= 0) + 1}")
    hop = np.median(hops[1:])
    if not 0 < hop < 1 or seconds[-1] > LONGEST_S:
        raise AudioError("the pitch track's first column is not seconds, with several rows a second")

    grid = np.arange(int(seconds[-1] * PITCH_RATE) + 1) / PITCH_RATE
    nearest = np.rint(np.interp(grid, seconds, np.arange(len(seconds)))).astype(int)
    voiced = (hz > 0) & (hz < SAMPLE_RATE)
    return np.where(voiced[nearest] & (np.abs(seconds[nearest] - grid) < 0.8 * hop), hz[nearest], 0).astype(np.float32)
