"""The stages of `dvc.yaml`, each run as `python -m stages.<name> STUDY`, and what they have in common."""

import argparse
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

# Before the imports below, which are part of a stage's duration.
_STARTED = time.monotonic()
PLAN = Path("data/plan")

try:
    from naghma import progress
    from naghma.errors import NaghmaError
    from naghma.process import collect_garbage_rarely
    from naghma.settings.merging import anchored
    from naghma.settings.project import READS, Project
    from naghma.settings.sections import Settings
    from naghma.settings.studies import Study
    from naghma.steps import timings
    from naghma.steps.workspace import Workspace, project_root
except ModuleNotFoundError as missing:
    # DVC runs whichever `python` is on the path, even when it was itself started from .venv.
    sys.exit(f"error: {sys.executable} lacks {missing.name}; use `make repro`, or first `source .venv/bin/activate`")

collect_garbage_rarely()


@dataclass(frozen=True)
class Job:
    """One stage of one study."""

    workspace: Workspace
    study: Study
    settings: Settings


@contextmanager
def in_terminal() -> Iterator[None]:
    """Show progress, and end with one line on an error that the user can put right."""
    try:
        with progress.shown():
            yield
    except (NaghmaError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit("Interrupted. Finished stages, downloads and features are kept for the next run.")


@contextmanager
def stage(name: str) -> Iterator[Job]:
    """Run a block as the stage `name` of the study that the command line names."""
    parser = argparse.ArgumentParser(f"python -m stages.{name}")
    parser.add_argument("study", help="one of the studies in params.yaml")
    study = parser.parse_args().study
    with in_terminal():
        project = Project.load()
        settings = anchored(project.settings(study), project_root())
        # Settings that DVC does not watch for this stage stay at their defaults, so that none leaks into a saved model.
        read = {section: getattr(settings, section) for section in READS[name]}
        workspace = Workspace.of_study(study)
        yield Job(workspace, project.study(study), Settings.model_construct(**read))
        timings.note(workspace, name, time.monotonic() - _STARTED)
