"""Look for wrong labels and copies."""

from naghma.steps.audit import audit
from stages import stage

if __name__ == "__main__":
    with stage("audit") as job:
        audit(job.workspace, job.settings.audit, seed=job.settings.seed, features=job.workspace.data / "features")
