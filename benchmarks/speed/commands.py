"""The commands, run as a user runs them, start-up included."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.speed.archives import Splicer
from benchmarks.speed.measuring import NAGHMA, apart, naghma, row, timed


@dataclass(frozen=True)
class Commands:
    """An archive of `count` recordings of `seconds` each, with a store and results of its own."""

    splicer: Splicer
    scratch: Path
    count: int
    seconds: float
    options: list[str]

    def label(self, *options: str) -> float:
        """The first run, which the others need. Returns its seconds."""
        self.splicer.archive(self.scratch / "archive", self.scratch / "labels.csv", self.count, self.seconds)
        cost, labels = naghma("label", *self._arguments, *options), pd.read_csv(self._out / "labels.csv")
        asked = labels[labels["status"] != "given"]
        right = (asked["label"] == asked["file"].map(self.splicer.label_of)).sum()
        stored = sum(path.stat().st_size for path in self._store.rglob("*") if path.is_file())
        speed = labels["duration_s"].sum() / cost.seconds
        row(
            f"`{' '.join(['label', *options])}`, {self.count:,} x {self.seconds:,g} s, nothing cached",
            f"{cost}, {speed:.0f}x real time; store {stored / 1e6:,.0f} MB; {right} of {len(asked)} right",
        )
        return cost.seconds

    def again(self, first_s: float) -> None:
        file = self.splicer.recording(0, self.seconds).name
        with (self.scratch / "labels.csv").open("a") as table:
            table.write(f"{file},{self.splicer.label_of(file)}\n")
        self._again("after one more label", first_s)
        self.splicer.add(self.scratch / "archive", self.count, self.seconds)
        self._again("after one more file", first_s)

    def refit(self) -> None:
        row("refitting in memory after one more label", f"{apart('commands.refit_seconds', self._out):.2f} s")

    def audit(self) -> None:
        row("`audit` afterwards", naghma("audit", *self._arguments))

    def predict(self) -> None:
        model, new = self._out / "model", self.splicer.recording(self.count + 1, self.seconds)
        row("`predict`, one new recording", naghma("predict", model, new, "--out", self.scratch / "one"))
        cost = naghma("predict", model, self.scratch / "archive", "--out", self.scratch / "all")
        row("`predict`, the archive from its stored features", cost)

    def results(self) -> None:
        row("`export --format label-studio`", naghma("export", self._out, "--format", "label-studio"))
        seconds = apart("commands.report_seconds", self._out, self.scratch / "report")
        row("the tables and the report", f"{seconds:.2f} s, {(self._out / 'report.html').stat().st_size / 1e6:.1f} MB")

    def listen(self) -> None:
        command = [*NAGHMA, "listen", str(self._out / "model"), str(self.splicer.recording(0, 300))]
        one_core, start = os.environ | {"OMP_NUM_THREADS": "1"}, time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, env=one_core) as process:
            times = np.array([time.perf_counter() for _ in process.stdout or ()])
        gaps = 1000 * np.diff(times)
        result = f"{gaps.mean():.0f} ms a slice, 99% within {np.quantile(gaps, 0.99):.0f} ms"
        row("`listen`, on one core", f"{result}; the first line after {times[0] - start:.1f} s")

    def _again(self, change: str, first_s: float) -> None:
        began = time.time()
        cost = naghma("label", *self._arguments)
        decoded = sum(path.stat().st_mtime > began for path in self._store.rglob("*.frames"))
        row(f"the same {change}", f"{cost} ({first_s / cost.seconds:.1f}x as fast); recordings decoded: {decoded}")

    @property
    def _arguments(self) -> list[str | Path]:
        return [self.scratch / "archive", "--labels", self.scratch / "labels.csv", "--out", self._out, *self.options]

    @property
    def _out(self) -> Path:
        return self.scratch / "out"

    @property
    def _store(self) -> Path:
        return Path(os.environ["NAGHMA_STORE"])


def start_up(checkout: Path | None) -> None:
    """`checkout` is a clone of this project, in which `dvc repro` is run until it has nothing to do."""
    row("`naghma --help`", f"{np.median([naghma('--help').seconds for _ in range(5)]):.2f} s")
    if checkout:
        environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}

        def repro() -> None:
            subprocess.run(["dvc", "repro"], cwd=checkout, env=environment, capture_output=True, check=True)

        repro()
        row("`dvc repro` with nothing to do", f"{np.median([timed(repro)[0] for _ in range(3)]):.2f} s")


def report_seconds(out: Path, into: Path) -> float:
    from naghma.settings.reporting import Report
    from naghma.steps.report import report
    from naghma.steps.workspace import Workspace

    into.mkdir(exist_ok=True)
    workspace = Workspace.find(out)
    return timed(lambda: report(workspace, Report(), task="instrument", study=None, suspects=False, into=into))[0]


def refit_seconds(out: Path) -> float:
    """As the review page does it, with the graph already built."""
    from benchmarks.runs import labels_of
    from naghma.steps.training import load_labeller
    from naghma.steps.workspace import Workspace

    labeller, table = load_labeller(Workspace.find(out)), pd.read_csv(out / "labels.csv", index_col="file")
    table = table.loc[labeller.corpus.recordings["file"]]
    names, given = table["label"].to_numpy(), (table["status"] == "given").to_numpy(copy=True)
    labeller.learn(labels_of(labeller, names, given))
    given[given.argmin()] = True
    return timed(lambda: labeller.learn(labels_of(labeller, names, given)))[0]
