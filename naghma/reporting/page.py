"""`report.html`: one page with no script and no links out, whose size does not grow with the archive."""

import datetime
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from markupsafe import Markup

from naghma.auditing.result import Audit
from naghma.catalog.records import Catalog
from naghma.catalog.sample import sample_answers
from naghma.labelling.result import Labelling
from naghma.reporting import charts
from naghma.reporting.classes import ENOUGH_RECORDINGS, class_table, most_unsure, weak_classes
from naghma.reporting.evaluation import Evaluation
from naghma.reporting.metrics import wilson_interval
from naghma.reporting.plots import measured_lengths, plot_charts
from naghma.reporting.rendering import render
from naghma.reporting.results import Summary
from naghma.reporting.timelines import COLUMNS, LONG_S, timelines
from naghma.settings.studies import Study

_EXAMPLES = 3
_MOST_SUSPECTS = 200
# A label is listed from the first chance of being wrong, or from the second while fewer are listed than are expected.
_SUSPECT, _DOUBTFUL = 0.5, 0.1


@dataclass(frozen=True)
class Findings:
    """All that the page tells of one task."""

    name: str
    task: str
    out: Path
    """Where the task's tables are."""
    summary: Summary
    labels: pd.DataFrame
    """The rows of `labels.csv`."""
    clusters: pd.DataFrame
    """The rows of `clusters.csv`."""
    audited: bool
    """Whether the audit's tables are written."""
    skipped: pd.DataFrame
    damaged: pd.DataFrame
    """`file` and `reason` of the recordings that were decoded only in part."""
    catalog: Catalog
    labelling: Labelling
    evaluation: Evaluation
    audit: Audit
    study: Study | None
    sources: dict[str, list[dict[str, Any]]]
    """`sources` and `left_out`, as the fetch stage describes them."""

    @property
    def held_out(self) -> pd.Series:
        """The recordings whose labels were kept from training."""
        return self.catalog.recordings.query("split == 'test'")["file"]

    @property
    def has_model(self) -> bool:
        """Whether there were classes to tell apart. An index may have none."""
        return len(self.labelling.classes) > 1


def render_page(tasks: Sequence[Findings], pieces: pd.DataFrame, *, out: Path, rows: int) -> str:
    """The page for the folder `out`, with at most `rows` rows in a list of recordings. `pieces` is `pieces.csv`."""
    first, alone, drawn = tasks[0], len(tasks) == 1, _render_timelines(tasks, pieces, rows)
    kind = "Study" if first.study else "Audit" if first.audited else "Labels"
    return render(
        "page.html",
        first=first,
        kind=kind if any(findings.has_model for findings in tasks) else "Index",
        date=datetime.date.today().isoformat(),
        rendered=_is_rendered(first),
        timelines=drawn,
        tasks=[
            (findings, _render_task(findings, out, rows, drawn if alone else "", alone=alone)) for findings in tasks
        ],
    )


def _render_timelines(tasks: Sequence[Findings], pieces: pd.DataFrame, rows: int) -> str:
    """Those of the longest recordings, with the labels of all `tasks`. It is empty if none is long."""
    labels = tasks[0].labels
    # The timeline of a held-out recording is a guess, which would contradict its given label.
    long = labels[(labels["duration_s"] >= LONG_S) & ~labels["file"].isin(tasks[0].held_out)]
    if long.empty:
        return ""
    longest = long.sort_values("duration_s", ascending=False, kind="stable").head(rows).sort_index()
    return render(
        "timelines.html",
        timelines=timelines(longest, {findings.task: findings.labelling.segments for findings in tasks}, pieces),
        palettes={findings.task: charts.colours(findings.labelling.classes) for findings in tasks},
        grey=charts.GREY,
        long_count=len(long),
        columns=COLUMNS,
    )


def _render_task(findings: Findings, out: Path, rows: int, drawn_timelines: str, *, alone: bool) -> Markup:
    labels, labelling, evaluation = findings.labels, findings.labelling, findings.evaluation
    confusion, decided = evaluation.confusion, findings.catalog.corrections
    decided = decided[(decided["old_label"] != "") | (decided["new_label"] != "")]
    # Accepting a guess confirms it.
    changes = decided[decided["new_label"] != decided["old_label"].mask(decided["old_label"] == "", decided["guess"])]
    classes = class_table(labels, labelling, evaluation, held_out=findings.held_out, lists=findings.task == "ensemble")
    return render(
        "task.html",
        **vars(findings),
        rows=rows,
        anchor="" if alone else f"{findings.task}-",
        folder="".join(f"{part}/" for part in findings.out.relative_to(out).parts),
        review=shlex.join(["naghma", "review", out.as_posix()]),
        rendered=_is_rendered(findings),
        figures=evaluation.figures,
        intervals=evaluation.intervals.set_index("metric").to_dict("index"),
        charts=plot_charts(labelling, evaluation),
        lengths=measured_lengths(labelling, evaluation),
        palette=charts.colours(labelling.classes),
        confusion_classes=charts.CONFUSION_CLASSES,
        mistakes=confusion[confusion["label"] != confusion["predicted"]].sort_values(
            "count", ascending=False, kind="stable"
        ),
        by_ear=_by_ear(findings.catalog, labels),
        classes=classes,
        enough_recordings=ENOUGH_RECORDINGS,
        weak=weak_classes(classes),
        most_unsure=most_unsure(classes),
        suspects=_suspects(findings.audit),
        most_suspects=max(rows, _MOST_SUSPECTS),
        copies=_copies(findings.audit.copies),
        new_classes=_new_classes(findings.clusters),
        doubtful=_least_confident(labels, labelling.pieces, findings.held_out),
        in_pieces=labelling.pieces["file"].duplicated().any(),
        timelines=drawn_timelines,
        held_out=labels["file"].isin(findings.held_out).sum(),
        has_model=findings.has_model,
        changes=changes.iloc[::-1],
        confirmations=len(decided) - len(changes),
    )


def _is_rendered(findings: Findings) -> bool:
    return any(source["rendered"] for source in findings.sources["sources"])


def _suspects(audit: Audit) -> pd.DataFrame:
    """The labels that may be wrong, most suspect first."""
    ranked = audit.suspects.reset_index(drop=True)
    expected = ranked.index < audit.estimate.get("wrong", 0)
    listed = ranked[(ranked["score"] >= _SUSPECT) | (expected & (ranked["score"] >= _DOUBTFUL))]
    # A reason's percentages leave out how rare wrong labels are, so they would seem to contradict the score.
    return listed.assign(reason=[re.sub(r" \((?:under |over )?\d+%\)", "", text) for text in listed["reason"].tolist()])


def _least_confident(labels: pd.DataFrame, pieces: pd.DataFrame, held_out: pd.Series) -> pd.DataFrame:
    """The unsure recordings; and in place of one that has several pieces, its unsure pieces with their times."""
    parts = pieces[pieces["file"].duplicated(keep=False) & ~pieces["file"].isin(held_out)]
    whole = labels[~labels["file"].isin(parts["file"])]
    table = pd.concat([whole, parts.assign(duration_s=parts["end_s"] - parts["start_s"])])
    return table[table["status"] == "unsure"].sort_values("confidence", kind="stable")


def _by_ear(catalog: Catalog, labels: pd.DataFrame) -> dict[str, float]:
    """Suspects and proposals are chosen for being hard, so only the random sample measures accuracy."""
    answers = sample_answers(catalog, labels.loc[labels["status"].isin(["sure", "unsure"]), "file"].tolist())
    right = int((answers["guess"] == answers["answer"]).sum())
    low, high = wilson_interval(right, len(answers))
    return {"right": right, "total": len(answers), "low": low, "high": high}


def _copies(copies: pd.DataFrame) -> pd.DataFrame:
    """One row a set of copies, those that do harm first."""
    sets = copies.groupby("set").agg(count=("file", "size"), conflict=("conflict", "any"), leak=("leak", "any"))
    return sets.sort_values(["conflict", "leak"], ascending=False, kind="stable").reset_index()


def _new_classes(clusters: pd.DataFrame) -> pd.DataFrame:
    """One row a cluster, largest first, with the commonest guesses and their counts."""
    table = clusters.groupby("cluster").agg(
        count=("file", "size"),
        guesses=("label", lambda labels: tuple(labels.value_counts().head(_EXAMPLES).items())),
        examples=("file", lambda files: tuple(files.iloc[:: max(1, len(files) // _EXAMPLES)][:_EXAMPLES])),
    )
    return table.sort_values("count", ascending=False, kind="stable").reset_index()
