"""Where a finished run's recordings are on this machine."""

import logging
import os
from pathlib import Path

import pandas as pd

from naghma.catalog.scan import scan
from naghma.errors import InputError
from naghma.steps.workspace import Place, Workspace

logger = logging.getLogger(__name__)


def recording_paths(workspace: Workspace, recordings: pd.DataFrame, archive: Place | None = None) -> dict[str, Path]:
    """The absolute path of each of `recordings` (`file`, `path`), by name.

    With `archive`, that is the recording of the same name in that folder; otherwise it is where the run found it.
    Raises `InputError` if none is there, and warns if some are not.
    """
    if archive is None:
        fetched = workspace.data.absolute() / "fetch"
        paths = {file: Path(os.path.normpath(fetched / path)) for file, path in recordings[["file", "path"]].to_numpy()}
    else:
        # A search finds names whose accents or bytes are spelt differently on this disk.
        found = scan(Path(archive), pitch_tracks=True)
        paths = {file: found.get(file) or Path(archive).resolve() / file for file in recordings["file"]}
    missing = [path for path in paths.values() if not os.path.exists(path)]  # noqa: PTH110 (Path's raises on a long name)
    if missing and len(missing) == len(paths):
        raise InputError(f"no recording of this run is found, such as {missing[0]}; give their folder as --archive")
    if missing:
        logger.warning("%d of this run's recordings are not found, such as %s", len(missing), missing[0])
    return paths
