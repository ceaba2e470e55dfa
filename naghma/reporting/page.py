"""`report.html`: one page with no script and no links out, whose size does not grow with the archive."""

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from naghma.auditing.result import Audit
from naghma.catalog.records import Catalog
from naghma.catalog.sample import sample_answers
from naghma.labelling.result import Labelling
from naghma.reporting import charts
from naghma.reporting.evaluation import Evaluation
from naghma.reporting.metrics import wilson_interval
from naghma.reporting.plots import plot_charts
from naghma.reporting.rendering import render
from naghma.reporting.results import STATUSES, Summary
from naghma.settings.studies import Study

_EXAMPLES = 3


@dataclass(frozen=True)
class Findings:
    """All that the page tells of."""

    name: str
    task: str
    out: Path
    summary: Summary
    labels: pd.DataFrame
    """The rows of `labels.csv`."""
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


def render_page(findings: Findings, *, rows: int, audit_files: bool) -> str:
    """The page, with at most `rows` rows in a list of recordings. `audit_files`: the audit has its CSVs."""
    labels, corrections, audit = findings.labels, findings.catalog.corrections, findings.audit
    confusion = findings.evaluation.confusion
    return render(
        "page.html",
        **vars(findings),
        rows=rows,
        audit_files=audit_files,
        review=shlex.join(["naghma", "review", findings.out.as_posix()]),
        rendered=any(source["rendered"] for source in findings.sources["sources"]),
        figures=findings.evaluation.figures,
        charts=plot_charts(findings.labelling, findings.evaluation),
        palette=charts.colours(findings.labelling.classes),
        confusion_classes=charts.CONFUSION_CLASSES,
        mistakes=confusion[confusion["label"] != confusion["predicted"]].sort_values(
            "count", ascending=False, kind="stable"
        ),
        by_ear=_by_ear(findings.catalog, labels),
        classes=_classes(labels, findings.evaluation.classes),
        suspects=audit.suspects.query("suggested != label and suggested != ''"),
        copies=_copies(audit.copies),
        clusters=_clusters(findings.labelling.recordings),
        doubtful=labels[labels["status"] == "unsure"].sort_values("confidence", kind="stable"),
        changes=corrections[corrections["old_label"] != corrections["new_label"]].iloc[::-1],
    )


def _by_ear(catalog: Catalog, labels: pd.DataFrame) -> dict[str, float]:
    """Suspects and proposals are chosen for being hard, so only the random sample measures accuracy."""
    answers = sample_answers(catalog, labels.loc[labels["status"].isin(["sure", "unsure"]), "file"].tolist())
    right = int((answers["guess"] == answers["answer"]).sum())
    low, high = wilson_interval(right, len(answers))
    return {"right": right, "total": len(answers), "low": low, "high": high}


def _classes(labels: pd.DataFrame, scored: pd.DataFrame) -> pd.DataFrame:
    """One row a class, largest first, among them any that is known only from the truth."""
    named = labels[labels["label"] != ""]
    table = pd.crosstab(named["label"], named["status"]).reindex(columns=list(STATUSES), fill_value=0)
    table = table.assign(total=table.sum(axis=1), duration_s=named.groupby("label")["duration_s"].sum())
    table = table.reindex(table.index.union(scored["label"]), fill_value=0).join(scored.set_index("label"))
    return table.rename_axis("label").reset_index().sort_values("total", ascending=False, kind="stable")


def _copies(copies: pd.DataFrame) -> pd.DataFrame:
    """One row a set of copies, those that do harm first."""
    sets = copies.groupby("set").agg(count=("file", "size"), conflict=("conflict", "any"), leak=("leak", "any"))
    return sets.sort_values(["conflict", "leak"], ascending=False, kind="stable").reset_index()


def _clusters(recordings: pd.DataFrame) -> pd.DataFrame:
    """One row a possible new class, largest first."""
    clusters = recordings[recordings["novel"] > 0].groupby("novel")
    table = clusters.agg(
        count=("file", "size"),
        label=("label", lambda labels: labels.mode().iat[0]),
        examples=("file", lambda files: tuple(files.iloc[:: max(1, len(files) // _EXAMPLES)][:_EXAMPLES])),
    )
    return table.sort_values("count", ascending=False, kind="stable").reset_index()
