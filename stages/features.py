"""Compute the features of each recording that the store does not yet hold."""

from naghma.steps.features import features
from stages import stage

if __name__ == "__main__":
    with stage("features") as job:
        features(job.workspace, job.settings, link=True)
