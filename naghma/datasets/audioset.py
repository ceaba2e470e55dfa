"""AudioSet: ten-second clips of YouTube videos. Only the labels are published, so people bring the clips."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from naghma.catalog.scan import scan
from naghma.datasets.dataset import Contents, Dataset, Request, counted, listing_of, member
from naghma.datasets.selection import refuse_unknown_class
from naghma.errors import InputError, SettingsError

_CLASSES = "class_labels_indices.csv"
_HOW = (
    f"Get {_CLASSES} and the *_segments.csv lists from https://research.google.com/audioset, "
    "and put them there with the clips, each cut to its segment and named by its YouTube id"
)
# Download scripts write <id>, Y<id>, or either with the segment's times after it.
_NAME = re.compile(r"Y?([\w-]{11})(?:[_-][\d._-]*)?")


def read(request: Request) -> Contents:
    """Clips that have exactly one of the classes asked for. A group is a video."""
    if not request.source.classes:
        raise SettingsError("its clips have several labels each, so 'classes' must say which are wanted")
    folder = request.supplied_folder(_HOW)
    tables = {path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("[!.]*.csv"))}
    ids = {row[2]: row[1] for row in _rows(member(tables, _CLASSES), 3)}
    for name in request.source.classes:
        refuse_unknown_class(name, set(ids))
    wanted = {ids[name]: name for name in request.source.classes}
    segments = {}
    lists = [path for path in tables.values() if path.name.endswith("_segments.csv")]
    if not lists:
        raise InputError(f"{folder} holds no segment list. {_HOW}")
    for path in lists:
        for video, _, _, labels in _rows(path, 4):
            if classes := [wanted[label] for label in labels.split(",") if label in wanted]:
                segments[video] = (classes, "test" if path.name.startswith("eval") else "train")
    found, rows = scan(folder, pitch_tracks=False), []
    for file, path in found.items():
        stem = PurePosixPath(file).stem
        named = _NAME.fullmatch(stem)
        # An id may itself start with Y.
        video = named[1] if named and named[1] in segments else stem[:11]
        classes, split = segments.get(video, ([], ""))
        if len(classes) == 1:
            rows.append({"file": file, "path": path, "label": classes[0], "group": video, "split": split})
    notes = counted(len(found) - len(rows), "Clips left out for being listed with none of the classes, or several")
    return Contents(listing_of(rows), notes=notes)


def _rows(path: Path, width: int) -> Iterator[list[str]]:
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        for number, row in enumerate(csv.reader(file, skipinitialspace=True), start=1):
            if row and not row[0].startswith("#"):
                if len(row) != width:
                    raise InputError(f"{path}, row {number}: {width} fields were expected, and there are {len(row)}")
                yield row


DATASET = Dataset(
    title="AudioSet",
    access="supplied",
    size="the clips you bring",
    licence="labels CC BY 4.0; the audio is its uploaders'",
    citation="Gemmeke et al., Audio Set, ICASSP 2017",
    read=read,
)
