"""Which of a study's stages have run since it was last reported, and how long each took.

This is kept outside the stages' outputs, whose bytes must be the same on every run.
"""

import json
from pathlib import Path

from naghma.steps.workspace import Workspace
from naghma.store import write_json


def note(workspace: Workspace, stage: str, seconds: float) -> None:
    write_json(_file(workspace), noted(workspace) | {stage: round(seconds, 2)})


def noted(workspace: Workspace) -> dict[str, float]:
    """Seconds by stage."""
    return json.loads(_file(workspace).read_bytes()) if _file(workspace).exists() else {}


def clear(workspace: Workspace) -> None:
    _file(workspace).unlink(missing_ok=True)


def _file(workspace: Workspace) -> Path:
    return workspace.data / "timings.json"
