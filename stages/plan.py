"""Check the studies in `run`, and write down what each of their stages depends on."""

from naghma.settings.project import Project
from naghma.steps.plan import plan
from stages import PLAN, in_terminal

if __name__ == "__main__":
    with in_terminal():
        plan(Project.load(), PLAN)
