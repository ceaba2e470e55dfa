"""Score the run against the labels that it never saw."""

from naghma.steps.evaluate import evaluate
from stages import stage

if __name__ == "__main__":
    with stage("evaluate") as job:
        evaluate(job.workspace, job.settings.evaluate)
