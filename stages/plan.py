"""Check the studies in `run`, and write down what each of their stages depends on."""

from pathlib import Path

from naghma.settings.project import Project
from naghma.steps.plan import plan
from stages import in_terminal

if __name__ == "__main__":
    with in_terminal():
        plan(Project.load(), Path("data/plan"))
