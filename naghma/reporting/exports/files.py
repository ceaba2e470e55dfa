"""What every exporter yields."""

import re
from collections.abc import Iterator
from pathlib import Path

from naghma.catalog.scan import as_text

Files = Iterator[tuple[str, str | bytes | Path]]
"""Each file's name inside the export, with its text, its bytes, or the path that it is a link to."""


_UNWRITABLE = re.compile("[\x00-\x1f\ud800-\udfff]")


def has_plain_path(file: str, path: Path) -> bool:
    """Whether `path` can be written as a line of UTF-8 text, and ends in the recording's name `file`."""
    return not _UNWRITABLE.search(str(path)) and as_text(path.as_posix()).endswith(f"/{file}")
