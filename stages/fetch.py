"""Gather the study's sources into one listing."""

from naghma.steps.fetch import fetch
from stages import stage

if __name__ == "__main__":
    with stage("fetch") as job:
        fetch(job.workspace, job.study, job.settings.fetch)
