"""The timeline in the formats of other annotation tools.

Each exporter takes `recordings` (`file`, `label`, `confidence`, `status`, `duration_s`, `tonic_hz`) and the timeline,
whose segments of different labels may overlap. A file for one recording is named by that recording's whole path and
extension, so no two can collide.
"""

import json
import math
from importlib.metadata import version
from typing import Any, NamedTuple

import pandas as pd

from naghma.catalog.cells import guard, tidy
from naghma.catalog.names import short_name
from naghma.reporting.exports.files import Files

JAMS_VERSION = "0.3.5"
# Raven wants a box. A label holds for the whole band, and this one is visible at any usual sample rate.
_RAVEN_TOP_HZ = 8000
_RAVEN_HEADER = (
    "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)\tAnnotation\tConfidence\n"
)


class Segment(NamedTuple):
    start_s: float
    end_s: float
    label: str
    confidence: float


def audacity(recordings: pd.DataFrame, segments: pd.DataFrame) -> Files:
    """One label track a recording. It has no confidence, since Audacity would take a fourth column for text."""
    for file, timeline in labelled_segments(segments).items():
        yield (
            f"{short_name(file)}.txt",
            "".join(f"{part.start_s:.6f}\t{part.end_s:.6f}\t{part.label}\n" for part in timeline),
        )


def raven(recordings: pd.DataFrame, segments: pd.DataFrame) -> Files:
    """One selection table a recording, since in a table of several the times run on from file to file."""
    for file, timeline in labelled_segments(segments).items():
        rows = (
            f"{number}\tSpectrogram 1\t1\t{part.start_s:.6f}\t{part.end_s:.6f}\t0.0\t{_RAVEN_TOP_HZ:.1f}"
            f"\t{_guarded(part.label)}\t{part.confidence}\n"
            for number, part in enumerate(timeline, 1)
        )
        yield f"{short_name(file)}.selections.txt", _RAVEN_HEADER + "".join(rows)


def jams(recordings: pd.DataFrame, segments: pd.DataFrame) -> Files:
    """One document a recording: the timeline as `tag_open` observations, and its overall label in the sandbox."""
    timelines = labelled_segments(segments)
    metadata = {"annotation_tools": f"naghma {version('naghma')}", "data_source": "program"}
    for recording in recordings.to_dict("records"):
        file, duration_s = recording["file"], recording["duration_s"]
        observations = [
            {"time": start_s, "duration": round(end_s - start_s, 6), "value": label, "confidence": confidence}
            for start_s, end_s, label, confidence in timelines.get(file, ())
        ]
        annotation = {"namespace": "tag_open", "time": 0.0, "duration": duration_s, "data": observations}
        document = {
            "file_metadata": {"duration": duration_s, "identifiers": {"file": file}, "jams_version": JAMS_VERSION},
            "annotations": [annotation | {"annotation_metadata": metadata, "sandbox": {}}],
            "sandbox": summary(recording),
        }
        yield f"{short_name(file)}.jams", as_json(document)


def labelled_segments(segments: pd.DataFrame) -> dict[str, list[Segment]]:
    """Each recording's labelled stretches in order. Tidying keeps tabs and line ends out of the labels."""
    labelled = segments[segments["label"] != ""].sort_values(["file", "start_s", "end_s", "label"])
    timelines: dict[str, list[Segment]] = {}
    for file, start_s, end_s, label, confidence in labelled[["file", *Segment._fields]].itertuples(index=False):
        segment = Segment(round(float(start_s), 6), round(float(end_s), 6), tidy(label), round(float(confidence), 4))
        timelines.setdefault(file, []).append(segment)
    return timelines


def _guarded(label: str) -> str:
    """Raven's tables are often opened in a spreadsheet, which also drops quotation marks around a formula."""
    bare = label.lstrip('"')
    return guard(label) if guard(bare) == bare else f"'{label}"


def summary(recording: dict[Any, Any]) -> dict[str, Any]:
    """A recording's own label and status, with its confidence and tonic where it has them."""
    numbers = {
        name: round(recording[name], 4) for name in ("confidence", "tonic_hz") if not math.isnan(recording[name])
    }
    return {"label": recording["label"], "status": recording["status"], **numbers}


def as_json(value: object) -> str:
    """In ASCII, since the JAMS reader opens files in the machine's own encoding."""
    return json.dumps(value, indent=2, allow_nan=False) + "\n"
