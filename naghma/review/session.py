"""One run under review. A decision is written at once, and the guesses follow from a refit in the background."""

import itertools
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from naghma.catalog.apply import apply_corrections
from naghma.catalog.corrections import Correction, append_decision, read_corrections, take_back
from naghma.catalog.records import Catalog
from naghma.errors import InputError
from naghma.review.answers import Answer, UnknownClass, rows_for
from naghma.review.background import Background, failure
from naghma.review.decisions import Decisions, shown
from naghma.review.fit import Fit, first_fit, refit, with_suspects
from naghma.review.run import Run, file_stamp, run_stamp
from naghma.review.state import State
from naghma.review.summary import summary
from naghma.steps.rerun import can_rerun, rerun
from naghma.steps.workspace import Workspace


@dataclass(frozen=True)
class Snapshot:
    """The run and the state of each of its tasks. `revision` rises with each change."""

    run: Run
    states: dict[str, State]
    revision: int

    def state(self, task: str) -> State:
        """The state of `task`, or of the first task if the run has no such one, as after a rerun."""
        return self.states.get(task) or next(iter(self.states.values()))

    @cached_property
    def summaries(self) -> dict[str, dict[str, Any]]:
        return {task: summary(state) for task, state in self.states.items()}


class _Stale(Exception):
    """The recording was decided elsewhere after the question was shown."""


class Session:
    """Safe to use from several threads."""

    def __init__(self, out: Path, *, archive: Path | None = None, who: str = "") -> None:
        self._out, self._archive, self._who = Workspace.find_tasks(out)[0].root, archive, who
        self._lock = threading.RLock()
        self._fitting, self._writing = Background(), Background()
        self._unreadable = ""
        """Why the corrections file cannot be used as it is now, or ""."""
        self._tried: object = None
        """The inputs of the last background job. A job that failed is not retried with the same inputs."""
        self._judging = False
        """Whether suspects are on show. They take longer than guesses, so they are judged anew only then."""
        self._revisions = itertools.count()
        self._open()

    def snapshot(self) -> Snapshot:
        """How things stand, with every decision that is in the corrections file by now. It starts any refit due."""
        with self._lock:
            if self._read_stamp != file_stamp(self._snapshot.run.workspace.corrections):
                self._unreadable = failure(lambda: self._read_decisions(self._snapshot.run, self._snapshot.states))
            if self._next_job() and not (self._fitting.error and self._tried == self._inputs()):
                self._fitting.start(self._catch_up)
            return self._snapshot

    def wait(self) -> Snapshot:
        """How things stand once nothing is left to write, reopen or refit."""
        for background in (self._writing, self._fitting, self._fitting):
            background.join()
            self.snapshot()
        return self._snapshot

    def overview(self, task: str, view: str) -> dict[str, Any]:
        """What the page asks for several times a second, to learn whether anything has changed."""
        self._judging = view == "suspect"
        writing = {"running": self._writing.running, "error": self._writing.error}
        now = self.snapshot()
        state, workspace = now.state(task), now.run.workspace
        audited = (state.task.workspace.out / "suspects.csv").exists()
        current = all(each.task.catalog.corrections.equals(each.catalog.corrections) for each in now.states.values())
        return now.summaries[state.task.name] | {
            "name": workspace.name,
            "tasks": list(now.states),
            "corrections": str(workspace.corrections),
            "first_view": "groups" if len(state.classes) < 2 else "suspect" if audited else "next",
            "revision": now.revision,
            "fitting": self._next_job() is not None or now is not self._snapshot,
            "writing": writing | {"current": current, "possible": can_rerun(self._out)},
            "problem": self._unreadable or self._fitting.error,
        }

    def decide(self, answer: Answer) -> dict[str, Any]:
        """Record `answer`, and say what became of it: `decision` and `created` classes, `stale`, or `unknown`."""
        with self._lock:
            before = self.snapshot().states.get(answer.task)
            if self._unreadable or not before:
                raise InputError(self._unreadable or f"the run has no task '{answer.task}'")
            try:
                if answer.id not in before.decisions.by_id:
                    self._append(answer, before)
            except _Stale:
                return {"stale": True}
            except UnknownClass as typed:
                return {"unknown": typed.name, "known": typed.known, "label": typed.label}
            after = self.snapshot().states[answer.task]
            rows, created = after.decisions.by_id.get(answer.id), sorted(set(after.classes) - set(before.classes))
            return {"decision": shown(rows) if rows else None, "created": created}

    def take_back(self, decision: str) -> dict[str, Any]:
        """Take a decision back. Gives the `decision`, and whether that had been done `already`."""
        with self._lock:
            rows = self.snapshot().state("").decisions.by_id.get(decision)
            if not rows:
                raise InputError("that decision is no longer in the corrections file")
            done = take_back(self._snapshot.run.workspace.corrections, decision, who=self._who)
            self.snapshot()
            return {"decision": shown(rows), "already": not done}

    def write_results(self) -> None:
        """Begin to repeat the run, which puts the decisions into the tables and the report."""
        with self._lock:
            self._writing.start(partial(rerun, self._out, archive=self._archive))

    def _append(self, answer: Answer, state: State) -> None:
        path = self._snapshot.run.workspace.corrections

        def refuse_stale(decisions: Decisions) -> None:
            if decisions.stamp(answer.file, answer.task) != answer.seen:
                raise _Stale

        def check(rows: list[Correction]) -> None:
            # Another `naghma review` may have written since the file was read.
            refuse_stale(Decisions.of(state.task.catalog, [row for row in rows if row.id != answer.id], path))

        refuse_stale(state.decisions)
        if rows := rows_for(answer, state, who=self._who):
            append_decision(path, rows, id=answer.id, check=check)

    def _open(self) -> None:
        run = Run.open(self._out, self._archive)
        states = {name: State(task, Decisions([]), task.catalog, first_fit(task)) for name, task in run.tasks.items()}
        with self._lock:
            self._read_decisions(run, states)

    def _read_decisions(self, run: Run, old: dict[str, State]) -> None:
        path = run.workspace.corrections
        self._read_stamp = file_stamp(path)
        rows = read_corrections(path)
        decisions = Decisions.of(next(iter(run.tasks.values())).catalog, rows, path)
        states = {
            name: replace(state, decisions=decisions, catalog=apply_corrections(state.task.catalog, rows, path))
            for name, state in old.items()
        }
        self._publish(run, states)

    def _publish(self, run: Run, states: dict[str, State]) -> None:
        self._snapshot = Snapshot(run, states, next(self._revisions))

    def _inputs(self) -> object:
        return run_stamp(self._out), self._read_stamp

    def _next_job(self) -> Callable[[], None] | None:
        now = self._snapshot
        if run_stamp(self._out) not in (now.run.stamp, None):
            return self._open
        jobs = [(state, refit) for state in now.states.values() if not state.fitted]
        jobs += [(state, with_suspects) for state in now.states.values() if self._judging and not state.fit.judged]
        return partial(self._fit, *jobs[0]) if jobs else None

    def _catch_up(self) -> None:
        while job := self._next_job():
            self._tried = self._inputs()
            job()

    def _fit(self, state: State, make: Callable[[Fit, Catalog], Fit]) -> None:
        fit, name = make(state.fit, state.catalog), state.task.name
        with self._lock:
            now = self._snapshot
            self._publish(now.run, now.states | {name: replace(now.states[name], fit=fit)})
