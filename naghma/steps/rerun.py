"""Repeat a command's finished run with the corrections as they are now.

It starts from the listing and the settings that the run kept, so it needs neither the label table nor the command line.
"""

from pathlib import Path

import pandas as pd

from naghma.catalog.listing import storable_path
from naghma.catalog.records import load_table
from naghma.errors import InputError
from naghma.model.saved import load_model
from naghma.steps.commands import label_listed
from naghma.steps.locate import recording_paths
from naghma.steps.out_folder import WORK
from naghma.steps.predict import predict_listed
from naghma.steps.workspace import Workspace


def can_rerun(out: Path) -> bool:
    """Whether a command wrote `out`. A study's results are DVC's to write."""
    return (out / WORK).is_dir()


def rerun(out: Path, *, archive: Path | None = None) -> None:
    """Write the results in `out` again. `archive` is where the recordings are, if they have moved."""
    if not can_rerun(out):
        raise InputError(f"{out} holds the results of a study; run `dvc repro` to write them again")
    workspace = Workspace.find(out)
    listing, spans = _listing(workspace, archive)
    if (workspace.data / "model").is_dir():
        predict_listed(load_model(workspace.data / "model"), listing, spans, name=workspace.name, out=out)
    else:
        label_listed(
            listing, spans, workspace.settings(), name=workspace.name, out=out, corrections=workspace.corrections
        )


def _listing(workspace: Workspace, archive: Path | None) -> tuple[pd.DataFrame, pd.DataFrame]:
    listing, spans = (load_table(workspace.data / "fetch", name) for name in ("listing", "spans"))
    paths = recording_paths(workspace, listing, archive)
    return listing.assign(path=[storable_path(paths[file]) for file in listing["file"]]), spans
