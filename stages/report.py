"""Write the study's tables and page, and log the run to MLflow."""

from dataclasses import replace

from naghma.steps.report import report, track
from naghma.steps.workspace import project_root
from stages import stage

if __name__ == "__main__":
    with stage("report") as job:
        workspace, settings = job.workspace, job.settings
        summary = report(workspace, settings.report, task=settings.task, study=job.study, suspects=True)
        # Relative like the rest, so that the mark still holds when a temporary experiment is applied.
        replace(workspace, corrections=workspace.corrections.relative_to(project_root())).mark(settings.task)
        study = job.study.model_dump(mode="json", include={"folder", "labels", "truth", "preset", "sources"})
        track(workspace, settings.model_dump(mode="json") | {"study": study})
        print(*summary.lines(), f"Open {workspace.out / 'report.html'}", sep="\n")
