"""The timeline in the formats of other annotation tools.

Each exporter takes `recordings` (`file`, `path`, `label`, `confidence`, `status`, `duration_s`, `tonic_hz`), the
timeline and the class names, and yields (name, text) for each file to write. A file for one recording is named by that
recording's whole path and extension, so no two can collide.
"""

import json
import math
import os
import shlex
from collections.abc import Callable, Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote
from xml.etree import ElementTree

import pandas as pd

from naghma.catalog.cells import tidy

JAMS_VERSION = "0.3.5"
# Raven wants a box. A label holds for the whole band, and this one is visible at any usual sample rate.
_RAVEN_TOP_HZ = 8000
_RAVEN_HEADER = (
    "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)\tAnnotation\tConfidence\n"
)
_LABEL_STUDIO_STEPS = """\
1. Start Label Studio so that it may serve the recordings:

   export LABEL_STUDIO_LOCAL_FILES_SERVING_ENABLED=true
   export LABEL_STUDIO_LOCAL_FILES_DOCUMENT_ROOT={root}
   label-studio

2. Create a project, and paste config.xml as the code of its labelling interface.
3. In the project's settings, add a source storage of the type "Local files" with this path. Do not sync it.

   {archive}

4. Import tasks.json.
"""

Files = Iterator[tuple[str, str]]


class _Segment(NamedTuple):
    start_s: float
    end_s: float
    label: str
    confidence: float


def audacity(recordings: pd.DataFrame, segments: pd.DataFrame, classes: list[str]) -> Files:
    """One label track a recording. It has no confidence, since Audacity would take a fourth column for text."""
    for file, timeline in _timelines(segments).items():
        yield f"{file}.txt", "".join(f"{part.start_s:.6f}\t{part.end_s:.6f}\t{part.label}\n" for part in timeline)


def raven(recordings: pd.DataFrame, segments: pd.DataFrame, classes: list[str]) -> Files:
    """One selection table a recording, since in a table of several the times run on from file to file."""
    for file, timeline in _timelines(segments).items():
        rows = (
            f"{number}\tSpectrogram 1\t1\t{part.start_s:.6f}\t{part.end_s:.6f}\t0.0\t{_RAVEN_TOP_HZ:.1f}"
            f"\t{part.label}\t{part.confidence}\n"
            for number, part in enumerate(timeline, 1)
        )
        yield f"{file}.selections.txt", _RAVEN_HEADER + "".join(rows)


def jams(recordings: pd.DataFrame, segments: pd.DataFrame, classes: list[str]) -> Files:
    """One document a recording: the timeline as `tag_open` observations, and its overall label in the sandbox."""
    timelines = _timelines(segments)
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
            "sandbox": _summary(recording),
        }
        yield f"{file}.jams", _json(document)


def label_studio(recordings: pd.DataFrame, segments: pd.DataFrame, classes: list[str]) -> Files:
    """One task a recording with the timeline as its prediction, the config whose names they use, and the steps."""
    timelines = _timelines(segments)
    # Label Studio serves a storage folder only from below its document root.
    archive = Path(os.path.commonpath([Path(path).parent for path in recordings["path"].tolist()]))
    model = f"naghma {version('naghma')}"
    tasks = []
    for recording in recordings.to_dict("records"):
        regions = [
            {
                "id": f"region{number}",
                "from_name": "label",
                "to_name": "audio",
                "type": "labels",
                "original_length": recording["duration_s"],
                "value": {"start": part.start_s, "end": part.end_s, "channel": 0, "labels": [_literal(part.label)]},
                "score": part.confidence,
            }
            for number, part in enumerate(timelines.get(recording["file"], ()), 1)
        ]
        url = "/data/local-files/?d=" + quote(bytes(Path(recording["path"]).relative_to(archive.parent)))
        summary = _summary(recording)
        prediction = {"model_version": model, "score": summary.get("confidence", 0.0), "result": regions}
        data = {"audio": url, "file": recording["file"], **summary}
        tasks.append({"data": data, "predictions": [prediction] if regions else []})
    yield "tasks.json", _json(tasks)

    view = ElementTree.Element("View")
    ElementTree.SubElement(view, "Header", value="$file")
    choices = ElementTree.SubElement(view, "Labels", name="label", toName="audio")
    for label in dict.fromkeys([*map(tidy, classes), *(part.label for parts in timelines.values() for part in parts)]):
        ElementTree.SubElement(choices, "Label", value=_literal(label))
    ElementTree.SubElement(view, "Audio", name="audio", value="$audio")
    ElementTree.indent(view)
    yield "config.xml", ElementTree.tostring(view, encoding="unicode") + "\n"
    yield "README.txt", _LABEL_STUDIO_STEPS.format(root=shlex.quote(str(archive.parent)), archive=archive)


EXPORTERS: dict[str, Callable[[pd.DataFrame, pd.DataFrame, list[str]], Files]] = {
    "audacity": audacity,
    "raven": raven,
    "label-studio": label_studio,
    "jams": jams,
}


def _timelines(segments: pd.DataFrame) -> dict[str, list[_Segment]]:
    """Each recording's labelled stretches in order. Tidying keeps tabs and line ends out of the labels."""
    labelled = segments[segments["label"] != ""].sort_values(["file", "start_s"])
    timelines: dict[str, list[_Segment]] = {}
    for file, start_s, end_s, label, confidence in labelled[["file", *_Segment._fields]].itertuples(index=False):
        segment = _Segment(round(float(start_s), 6), round(float(end_s), 6), tidy(label), round(float(confidence), 4))
        timelines.setdefault(file, []).append(segment)
    return timelines


def _summary(recording: dict[Any, Any]) -> dict[str, Any]:
    numbers = {
        name: round(recording[name], 4) for name in ("confidence", "tonic_hz") if not math.isnan(recording[name])
    }
    return {"label": recording["label"], "status": recording["status"], **numbers}


def _literal(label: str) -> str:
    """Label Studio reads `$name` in a config as a field of the task, and has no escape for it."""
    return label.replace("$", "\N{FULLWIDTH DOLLAR SIGN}")


def _json(value: object) -> str:
    # ASCII, since the JAMS reader opens files in the machine's own encoding.
    return json.dumps(value, indent=2, allow_nan=False) + "\n"
