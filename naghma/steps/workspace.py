"""Where one study's or one command's files are."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

from naghma.errors import InputError
from naghma.settings.sections import Settings
from naghma.store import write_json

MARKER = ".naghma.json"

Place = str | os.PathLike[str]
"""A path, as the public functions take it."""


@dataclass(frozen=True)
class Workspace:
    """The folders of one run. A stage writes `data / <stage>`, `models / <name>`, or files in `out`."""

    name: str
    data: Path
    models: Path
    out: Path
    """What people open: the tables and the report."""
    corrections: Path
    """The corrections file that people and the review page append to."""

    @classmethod
    def of_study(cls, name: str) -> "Workspace":
        """A study of the DVC pipeline, relative to the working directory."""
        corrections = project_root() / "data" / "corrections" / f"{name}.csv"
        return cls(name, Path("data", name), Path("models", name), Path("reports", name), corrections)

    @property
    def root(self) -> Path:
        """Where a finished run has `pieces.csv` and the report: above `out` if it has several tasks."""
        out = self.out.resolve()
        return out.parent if out.name in _listed_tasks(out.parent) else self.out

    @property
    def task(self) -> str:
        """That of a finished run."""
        return str(json.loads((self.out / MARKER).read_bytes())["task"])

    def settings(self) -> Settings:
        """The settings that a finished run was labelled with."""
        return Settings.model_validate_json((self.data / "propagate" / "settings.json").read_bytes())

    def mark(self, task: str, *, into: Path | None = None) -> None:
        """Record in `out` where everything else is, so that `find` needs nothing but that folder.

        `into` is where to write the record, if it is to be moved to `out` later.
        """
        places = {
            name: os.path.relpath(getattr(self, name).resolve(), self.out.resolve())
            for name in ("data", "models", "corrections")
        }
        write_json((into or self.out) / MARKER, {"name": self.name, "task": task, **places})

    @classmethod
    def find(cls, out: Path) -> "Workspace":
        """The finished run whose results are in `out`: a command's `--out`, or `reports/<study>`."""
        if not (out / MARKER).is_file():
            raise InputError(
                f"{out} holds no results: give the --out folder of `naghma label` or `index`, or reports/<study>"
            )
        if tasks := _listed_tasks(out):
            raise InputError(f"{out} holds the tasks {' and '.join(tasks)}; name one, as in {out / tasks[0]}")
        marker = json.loads((out / MARKER).read_bytes())
        data, models, corrections = ((out / marker[name]).resolve() for name in ("data", "models", "corrections"))
        return cls(marker["name"], data, models, out, corrections)

    @classmethod
    def find_tasks(cls, out: Path) -> list["Workspace"]:
        """`find` for each task of a run: in `out/<task>` if it has several, and otherwise in `out`."""
        return [cls.find(out / task) for task in _listed_tasks(out) or [""]]


def _listed_tasks(out: Path) -> list[str]:
    """The tasks of the run in `out`, if it has several."""
    return json.loads((out / MARKER).read_bytes()).get("tasks", []) if (out / MARKER).is_file() else []


def project_root() -> Path:
    """The checkout that people edit. A temporary or queued experiment runs in a copy that lacks untracked files."""
    return Path(os.environ.get("DVC_ROOT", ".")).resolve()
