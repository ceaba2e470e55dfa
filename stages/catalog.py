"""Identify the study's recordings, apply its corrections, and split it by group."""

from naghma.steps.catalog import catalog
from stages import stage

if __name__ == "__main__":
    with stage("catalog") as job:
        catalog(job.workspace, job.settings, corrections=job.workspace.corrections)
