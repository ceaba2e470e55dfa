"""Embed the recordings, and train the supervised networks on the given labels."""

from naghma.steps.training import train_encoder
from stages import stage

if __name__ == "__main__":
    with stage("train_encoder") as job:
        train_encoder(job.workspace, job.settings, baselines=True)
