"""Any Zenodo record that keeps its recordings in a folder for each class."""

import re
from collections.abc import Callable, Sequence
from itertools import takewhile
from pathlib import Path, PurePosixPath

from naghma.catalog.cells import tidy
from naghma.catalog.scan import MEDIA, PITCH_TRACK
from naghma.datasets.dataset import Contents, Dataset, Request, counted, listing_of
from naghma.datasets.download import record_files
from naghma.datasets.unpack import members
from naghma.errors import InputError

_PARTS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["dev", "val", "valid", "validation"], "dev"),
    **dict.fromkeys(["test", "testing"], "test"),
}
# Passing over one of these would leave a dataset half filled.
_UNOPENED = re.compile(r"\.(rar|7z|z\d\d|\d{3}|part|crdownload)$", re.IGNORECASE)


def record_members(record: int, request: Request, endings: Sequence[str]) -> dict[str, Path]:
    """The members of a whole record that have one of `endings`. There is at least one."""
    offered = record_files(record, request)
    for file in offered:
        if _UNOPENED.search(file.key):
            raise InputError(
                f"{file.key} is not a whole zip or tar; unpack record {record} by hand, "
                f"and put only what it holds in {request.by_hand / str(record)}"
            )
    files = members(offered, request, endings=endings)
    if not files:
        raise InputError(f"no recordings are in record {record} ({', '.join(file.key for file in offered[:5])})")
    return files


def read_folders(record: int, request: Request, class_of: Callable[[list[str]], str]) -> Contents:
    """A record's recordings, each labelled by `class_of` its folders (outermost first, without train and the like)."""
    files = record_members(record, request, [*MEDIA, *([PITCH_TRACK] if request.task == "mode" else [])])
    levels = zip(*(PurePosixPath(name).parent.parts for name in files), strict=False)
    wrapper = len(list(takewhile(lambda level: len(set(level)) == 1, levels)))
    rows = []
    for name, path in files.items():
        *folders, base = PurePosixPath(name).parts[wrapper:]
        parts = [_PARTS[folder.lower()] for folder in folders if folder.lower() in _PARTS]
        rows.append(
            {
                "file": "/".join([*folders, base]),
                "path": path,
                "label": class_of([folder for folder in folders if folder.lower() not in _PARTS]),
                "group": request.performer(base),
                "split": parts[-1] if parts else "",
            }
        )
    listing = listing_of(rows)
    if (listing.label == "").all():
        raise InputError(f"record {record} is not laid out as class folders: one of its files is {next(iter(files))}")
    return Contents(listing, notes=counted((listing.label == "").sum(), "Recordings in no class folder, so unlabelled"))


def read(request: Request) -> Contents:
    return read_folders(request.source.record, request, lambda folders: tidy(folders[-1]) if folders else "")


DATASET = Dataset(
    title="A Zenodo record of class folders",
    access="download",
    size="stated when fetched",
    licence="as the record states",
    citation="doi:10.5281/zenodo.{record}",
    read=read,
)
