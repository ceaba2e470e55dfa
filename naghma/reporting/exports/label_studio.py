"""The timeline as Label Studio's tasks.

Label Studio serves the files below a storage folder, which must lie below its document root. That folder is the
archive where one will do. Otherwise it is a folder of links to the recordings, so that nothing else is ever served.
"""

import shlex
from importlib.metadata import version
from pathlib import Path
from urllib.parse import quote
from xml.etree import ElementTree

import pandas as pd

from naghma.catalog.cells import tidy
from naghma.catalog.names import short_name
from naghma.reporting.exports.annotations import as_json, labelled_segments, summary
from naghma.reporting.exports.files import Files, has_plain_path

_LINKS = "audio"
_STEPS = """\
1. Start Label Studio so that it may serve the recordings:

   export LABEL_STUDIO_LOCAL_FILES_SERVING_ENABLED=true
   export LABEL_STUDIO_LOCAL_FILES_DOCUMENT_ROOT={root}
   label-studio

2. Create a project, and paste config.xml as the code of its labelling interface.
3. In the project's settings, add a source storage of the type "Local files" with this path. Do not sync it.

   {storage}

4. Import tasks.json.
"""


def label_studio(
    recordings: pd.DataFrame, segments: pd.DataFrame, classes: list[str], folder: Path, *, one_archive: bool
) -> Files:
    """One task a recording with the timeline as its prediction, the config whose names they use, and the steps.

    `recordings` also has `path`. `folder` is where the files will be. `one_archive`: the user gave one whole folder.
    """
    timelines = labelled_segments(segments)
    paths = dict(zip(recordings["file"], recordings["path"], strict=True))
    storage = _archive_folder(paths) if one_archive else None
    if storage is None:
        storage = folder / _LINKS
        yield from ((f"{_LINKS}/{short_name(file)}", path.resolve()) for file, path in paths.items())
        paths = {file: storage / short_name(file) for file in paths}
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
        url = "/data/local-files/?d=" + quote(bytes(paths[recording["file"]].relative_to(storage.parent)))
        own = summary(recording)
        prediction = {"model_version": model, "score": own.get("confidence", 0.0), "result": regions}
        data = {"audio": url, "file": recording["file"], **own}
        tasks.append({"data": data, "predictions": [prediction] if regions else []})
    yield "tasks.json", as_json(tasks)

    view = ElementTree.Element("View")
    ElementTree.SubElement(view, "Header", value="$file")
    choices = ElementTree.SubElement(view, "Labels", name="label", toName="audio")
    for label in dict.fromkeys([*map(tidy, classes), *(part.label for parts in timelines.values() for part in parts)]):
        ElementTree.SubElement(choices, "Label", value=_literal(label))
    ElementTree.SubElement(view, "Audio", name="audio", value="$audio")
    ElementTree.indent(view)
    yield "config.xml", ElementTree.tostring(view, encoding="unicode") + "\n"
    yield "README.txt", _STEPS.format(root=shlex.quote(str(storage.parent)), storage=storage)


def _archive_folder(paths: dict[str, Path]) -> Path | None:
    """The folder that holds every recording under its own name, unless the document root would be a whole disk."""
    if not all(has_plain_path(file, path) for file, path in paths.items()):
        return None
    archive, *others = {path.parents[file.count("/")] for file, path in paths.items()}
    return None if others or len(archive.parents) < 2 else archive


def _literal(label: str) -> str:
    """Label Studio reads `$name` in a config as a field of the task, and has no escape for it."""
    return label.replace("$", "\N{FULLWIDTH DOLLAR SIGN}")
