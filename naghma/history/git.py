"""Reading the project's Git history, which holds DVC's experiments too."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

from naghma.errors import InputError

_EXPERIMENTS = "refs/exps/??/*"


@dataclass(frozen=True)
class Commit:
    id: str
    who: str
    when: str
    subject: str


@dataclass(frozen=True)
class Repository:
    """Paths are relative to `root`, the folder that holds `dvc.yaml`."""

    root: Path

    def commit(self, name: str) -> str | None:
        """The commit of a Git revision or of a DVC experiment. Of experiments with one name, the one made on HEAD."""
        if found := self._text("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}"):
            return found
        by_base = self.experiments(name)
        if len(by_base) > 1 and (on_head := by_base.get(self._text("rev-parse", "HEAD"))):
            return on_head
        if len(by_base) > 1:
            ids = ", ".join(commit[:7] for commit in by_base.values())
            raise InputError(f"several experiments are called '{name}'; give one of their commits: {ids}")
        return next(iter(by_base.values()), None)

    def experiments(self, name: str) -> dict[str, str]:
        """The commit of each DVC experiment called `name`, by the commit that it was made on."""
        lines = self._text("for-each-ref", "--format=%(objectname) %(refname)", f"{_EXPERIMENTS}/*").splitlines()
        # It is kept as refs/exps/<the commit it was made on, with a slash after two digits>/<name>.
        parts = (line.split("/", 4) for line in lines)
        return {start + rest: head.split()[0] for head, _, start, rest, called in parts if called == name}

    def content(self, commit: str, path: str) -> bytes | None:
        """A file as it is in `commit`, if it is there."""
        return self._run("cat-file", "blob", f"{commit}:./{path}")

    def names(self, commit: str, folder: str) -> list[str]:
        """What `folder` holds in `commit`."""
        paths = self._text("ls-tree", "-z", "--name-only", commit, f"{folder}/").split("\0")
        return [Path(path).name for path in paths if path]

    def changes(self, after: str, until: str, path: str) -> list[Commit]:
        """The commits from `after` to `until` that changed `path`, the oldest first."""
        log = self._text("log", "--reverse", "--format=%H%x00%an%x00%as%x00%s", f"{after}..{until}", "--", path)
        return [Commit(*line.split("\0")) for line in log.split("\n") if line]

    def blob(self, file: Path) -> str:
        """The id that Git gives to the content of `file`."""
        return self._text("hash-object", "--", str(file.absolute()))

    def holds(self, commit: str, path: str, blob: str) -> bool:
        return bool(blob) and self._text("rev-parse", "--verify", "--quiet", f"{commit}:./{path}") == blob

    def first_holder(self, path: str, blob: str) -> str | None:
        """The earliest commit on a branch, or else the earliest experiment, in which `path` became `blob`."""
        for revisions in (["HEAD", "--branches"], [f"--glob={_EXPERIMENTS}"]):
            commits = self._text("log", "--reverse", "--format=%H", f"--find-object={blob}", *revisions, "--", path)
            if found := next((commit for commit in commits.split() if self.holds(commit, path, blob)), None):
                return found
        return None

    def _text(self, *arguments: str) -> str:
        return (self._run(*arguments) or b"").decode(errors="replace").strip()

    def _run(self, *arguments: str) -> bytes | None:
        done = subprocess.run(["git", *arguments], cwd=self.root, capture_output=True)
        return None if done.returncode else done.stdout
