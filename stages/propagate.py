"""Spread the known labels over the study's neighbour graph."""

from naghma.steps.training import propagate
from stages import stage

if __name__ == "__main__":
    with stage("propagate") as job:
        propagate(job.workspace, job.settings)
