"""A finished run, opened for review: for each task, all that no decision changes."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from naghma.auditing import queue
from naghma.auditing.result import Audit
from naghma.catalog.cells import spelling_key
from naghma.catalog.records import Catalog
from naghma.catalog.sample import sample_order
from naghma.errors import InputError
from naghma.labelling.labeller import Labeller
from naghma.labelling.result import Labelling
from naghma.labelling.search import PassageIndex
from naghma.model.predictor import Predictor
from naghma.review.overview import GROUPS, TYPICAL, Groups, draw_map, group_around
from naghma.review.passages import Passages, chunk_table, covering_labels, cut_passages
from naghma.steps.locate import recording_paths
from naghma.steps.training import load_labeller, passage_index
from naghma.steps.workspace import MARKER, Workspace

_REWEIGHING_CHANGE = 0.25


@dataclass(frozen=True)
class Task:
    """One task of a run. `catalog`, `labelling` and `audit` are as the run left them."""

    workspace: Workspace
    labeller: Labeller
    catalog: Catalog
    labelling: Labelling
    audit: Audit | None
    """None after `predict`."""
    paths: dict[str, Path]
    """Every recording, also those that the run excluded, and where it is on this machine."""
    weighed_on: int
    """How many labels the weights of the labeller's embeddings were chosen from."""

    @classmethod
    def load(cls, workspace: Workspace, archive: Path | None) -> "Task":
        if not (workspace.data / "embeddings").is_dir():
            raise InputError(f"{workspace.out} has no embeddings, as after an earlier release; repeat its run first")
        catalog, labelling = Catalog.load(workspace.data / "catalog"), Labelling.load(workspace.data / "propagate")
        if not labelling.recordings["file"].isin(catalog.recordings["file"]).all():
            raise InputError(f"the last run of {workspace.name} stopped part of the way; run it again, then review it")
        audit = Audit.load(workspace.data / "audit") if (workspace.data / "audit").is_dir() else None
        listed = pd.concat([catalog.recordings, catalog.baseline.recordings]).drop_duplicates("file")
        paths = recording_paths(workspace, listed, archive)
        return cls(workspace, load_labeller(workspace), catalog, labelling, audit, paths, label_count(catalog))

    def path(self, file: str) -> Path:
        """A request's name is only ever looked up here, so no request can reach another file."""
        if file not in self.paths:
            raise InputError(f"the run has no recording named '{file}'")
        return self.paths[file]

    @property
    def name(self) -> str:
        return self.catalog.task

    @property
    def several(self) -> bool:
        """Whether a label lists several classes."""
        return self.name == "ensemble"

    def rng(self) -> np.random.Generator:
        """A generator in its first state, so that the page shows the same each time that it is opened."""
        return np.random.default_rng(self.labeller.settings.seed)

    @cached_property
    def recordings(self) -> pd.DataFrame:
        """By `file`, sorted: `folded`, the name as it is searched, and `draw`, its place in the random sample."""
        files = sorted(self.paths)
        draws = pd.Index(sample_order(files)).get_indexer(files)
        return pd.DataFrame({"file": files, "folded": map(spelling_key, files), "draw": draws}).set_index("file")

    @cached_property
    def copy_sets(self) -> dict[str, int]:
        """For each recording that has copies, a number that they share."""
        return dict(self.audit.copies[["file", "set"]].to_numpy().tolist()) if self.audit else {}

    @cached_property
    def chunks(self) -> pd.DataFrame:
        return chunk_table(self.labeller.corpus)

    @cached_property
    def passages(self) -> Passages:
        return cut_passages(self.chunks, self.labeller.vectors)

    @cached_property
    def index(self) -> PassageIndex:
        return passage_index(self.labeller)

    @cached_property
    def groups(self) -> Groups:
        """Their centres are the passages that would be proposed first if there were no labels."""
        count = min(max(len(self.passages.table) // TYPICAL, 1), GROUPS)
        unlabelled = replace(self.catalog, annotations=self.catalog.annotations.head(0))
        return group_around(self.passages, self.propose(unlabelled, np.zeros((len(self.chunks), 0)), count=count))

    @cached_property
    def map(self) -> pd.DataFrame:
        return draw_map(self.passages, self.groups, self.rng())

    def reweighted(self, catalog: Catalog) -> "Task":
        """The task with its embeddings weighed by `catalog`, if the number of labels has changed by a quarter.

        New weights need a new graph, which takes longer than a refit. A saved model's weights stay as they are.
        """
        count, labeller = label_count(catalog), self.labeller
        if isinstance(labeller, Predictor) or abs(count - self.weighed_on) <= _REWEIGHING_CHANGE * self.weighed_on:
            return self
        weighed = labeller.reweighted(labeller.given(catalog))
        same = weighed.combination.weights == labeller.combination.weights
        return replace(self, labeller=labeller if same else weighed, weighed_on=count)

    def propose(self, catalog: Catalog, chunk_scores: np.ndarray, *, count: int) -> np.ndarray:
        """The rows of `passages` most worth labelling next, given the labels of `catalog` and a fit to them."""
        passages, table = self.passages, self.passages.table
        given = covering_labels(table, catalog.annotations)
        trainable = table["file"].isin(catalog.recordings.loc[~catalog.recordings["test"], "file"])
        # Of several copies, one is enough to ask about, and none if one is labelled.
        copies = table[["start_s"]].assign(set=table["file"].map(self.copy_sets)).iloc[np.lexsort([given == ""])]
        repeated = (copies.duplicated() & copies["set"].notna()).sort_index()
        rows = np.flatnonzero(trainable & ~repeated & passages.vectors.any(axis=1))
        labels = pd.factorize(pd.Series(given).mask(given == ""))[0]
        doubts = queue.doubt(passages.chunks @ chunk_scores, lists=self.several)
        columns = passages.vectors, passages.sources, labels, doubts
        return rows[queue.propose(*(column[rows] for column in columns), count=count, rng=self.rng())]


@dataclass(frozen=True)
class Run:
    tasks: dict[str, Task]
    stamp: object
    """Its `run_stamp`."""

    @classmethod
    def open(cls, out: Path, archive: Path | None) -> "Run":
        stamp = run_stamp(out)
        tasks = (Task.load(workspace, archive) for workspace in Workspace.find_tasks(out))
        return cls({task.name: task for task in tasks}, stamp)

    @property
    def workspace(self) -> Workspace:
        """The first task's. All tasks share its name and its corrections."""
        return next(iter(self.tasks.values())).workspace

    def path(self, file: str) -> Path:
        """Tasks may differ in their recordings, since only modes can be told from a pitch track."""
        return max(self.tasks.values(), key=lambda task: file in task.paths).path(file)


def label_count(catalog: Catalog) -> int:
    return int((catalog.annotations["label"] != "").sum())


def run_stamp(out: Path) -> object:
    """A value that changes with each run into `out`, and with each of its tasks. It is None while there is no run."""
    return file_stamp(out / MARKER) and [file_stamp(path) for path in (out / MARKER, *out.glob(f"*/{MARKER}"))]


def file_stamp(path: Path) -> object:
    """A value that changes when the file does."""
    status = path.stat() if path.exists() else None
    return status and (status.st_ino, status.st_mtime_ns, status.st_size)
