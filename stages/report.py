"""Write the study's tables and page, and log the run to MLflow."""

from dataclasses import replace

from naghma.settings.project import Project
from naghma.steps import timings
from naghma.steps.plan import refuse_skipped_stages
from naghma.steps.report import report
from naghma.steps.track import record_run, track
from naghma.steps.workspace import project_root
from stages import PLAN, in_terminal, stage

if __name__ == "__main__":
    with stage("report") as job:
        workspace, settings = job.workspace, job.settings
        refuse_skipped_stages(Project.load(), workspace.name, PLAN, ran={"report", *timings.noted(workspace)})
        summary = report(workspace, settings.report, task=settings.task, study=job.study, suspects=True)
        # Relative like the rest, so that the mark still holds when a temporary experiment is applied.
        replace(workspace, corrections=workspace.corrections.relative_to(project_root())).mark(settings.task)
        study = job.study.model_dump(mode="json", include={"folder", "labels", "truth", "preset", "sources"})
        params = settings.model_dump(mode="json") | {"study": study}
        record_run(workspace, params)
    with in_terminal():
        track(workspace, params, timings.noted(workspace))
        timings.clear(workspace)
    print(*summary.lines(), f"Open {workspace.out / 'report.html'}", sep="\n")
