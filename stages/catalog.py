"""Identify the study's recordings, apply its corrections, and split it by group."""

from naghma.steps.catalog import IDENTITIES, catalog
from stages import stage

if __name__ == "__main__":
    with stage("catalog") as job:
        workspace = job.workspace
        catalog(workspace, job.settings, corrections=workspace.corrections, identities=workspace.data / IDENTITIES)
