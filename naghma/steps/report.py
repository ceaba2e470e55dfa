"""Write what people open: the tables and the report."""

import json
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

import pandas as pd

from naghma.auditing.result import Audit
from naghma.catalog.records import Catalog, load_table
from naghma.labelling.result import Labelling
from naghma.reporting import results
from naghma.reporting.evaluation import Evaluation
from naghma.reporting.page import Findings, render_page
from naghma.reporting.pieces import pieces_table
from naghma.reporting.results import Summary
from naghma.reporting.tables import write_table
from naghma.settings.reporting import Report
from naghma.settings.studies import Study
from naghma.steps.workspace import Workspace
from naghma.store import atomic_file, write_text


def report(
    workspace: Workspace, settings: Report, *, task: str, study: Study | None, suspects: bool, into: Path | None = None
) -> Summary:
    """`report_tasks` for a run of one task."""
    return report_tasks({task: workspace}, settings, out=workspace.out, study=study, suspects=suspects, into=into)[task]


def report_tasks(
    workspaces: Mapping[str, Workspace],
    settings: Report,
    *,
    out: Path,
    study: Study | None,
    suspects: bool,
    into: Path | None = None,
) -> dict[str, Summary]:
    """Write each task's tables into its workspace's `out`, and `pieces.csv` and `report.html` into `out`.

    `suspects` adds the audit's tables. A command has no `study`. `into` is where to write, if the files are to be moved
    to `out` later.
    """
    into, tasks = into or out, []
    # No file is replaced until all are written, so that a full disk leaves the earlier results as they were.
    with ExitStack() as files:
        for task, workspace in workspaces.items():
            tables, findings = _results(workspace, task=task, study=study, suspects=suspects)
            tasks.append(findings)
            for name, table in tables.items():
                path = into / workspace.out.relative_to(out) / f"{name}.csv"
                write_table(table, files.enter_context(atomic_file(path)))
        pieces = pieces_table({findings.task: findings.labelling for findings in tasks})
        write_table(pieces, files.enter_context(atomic_file(into / "pieces.csv")))
        page = render_page(tasks, pieces, out=out, rows=settings.rows)
        write_text(files.enter_context(atomic_file(into / "report.html")), page)
    return {findings.task: findings.summary for findings in tasks}


def _results(
    workspace: Workspace, *, task: str, study: Study | None, suspects: bool
) -> tuple[dict[str, pd.DataFrame], Findings]:
    data = workspace.data
    catalog, labelling = Catalog.load(data / "catalog"), Labelling.load(data / "propagate")
    audit = Audit.load(data / "audit")
    tables = {
        "labels": results.labels_table(catalog, labelling, task=task),
        "scores": results.scores_table(labelling),
        "segments": results.segments_table(labelling),
        "clusters": results.clusters_table(catalog, labelling),
        "skipped": results.skipped_table(catalog.skipped, load_table(data / "features", "skipped")),
    }
    # An earlier audit into the same folder is brought up to date, so that it cannot contradict the rest.
    suspects = suspects or (workspace.out / "suspects.csv").exists()
    if suspects:
        tables |= {"suspects": results.suspects_table(audit.suspects), "copies": audit.copies}

    counts = results.status_counts(tables["labels"])
    summary = Summary(counts, len(tables["skipped"]), labelling.estimate, audit.estimate, labelling.no_estimate)
    sources = json.loads((data / "fetch" / "sources.json").read_bytes()) if study else {"sources": [], "left_out": []}
    findings = Findings(
        name=workspace.name,
        task=task,
        out=workspace.out,
        summary=summary,
        labels=tables["labels"],
        clusters=tables["clusters"],
        audited=suspects,
        skipped=tables["skipped"],
        damaged=load_table(data / "features", "damaged"),
        catalog=catalog,
        labelling=labelling,
        evaluation=Evaluation.load(data / "evaluate"),
        audit=audit,
        study=study,
        sources=sources,
    )
    return tables, findings
