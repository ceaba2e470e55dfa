"""Fit the meta-classifier over consecutive windows, and save the finished model."""

from naghma.steps.ssa import train_ssa
from stages import stage

if __name__ == "__main__":
    with stage("train_ssa") as job:
        train_ssa(job.workspace, job.settings)
