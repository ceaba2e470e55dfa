"""Whether a paper's recipe learns: its accuracy on held-out groups of a corpus, beside the default's.

    python -m benchmarks.papers RECIPE RECORDINGS TRUTH.csv [--set KEY=VALUE]... [--work FOLDER]

`TRUTH.csv` has `file`, `label` and `group`, and for ragas `tonic_hz`. The recipe runs as a study does, on a schedule
that is cut to some minutes of one core. `--full` runs the preset as it is.
"""

import argparse
import tempfile
import time
from pathlib import Path
from typing import Any

import pandas as pd

from naghma.reporting.evaluation import Evaluation
from naghma.settings.merging import nested, parse_assignments, resolve
from naghma.settings.studies import Study
from naghma.steps import training
from naghma.steps.catalog import catalog
from naghma.steps.evaluate import evaluate
from naghma.steps.features import features
from naghma.steps.fetch import fetch
from naghma.steps.ssa import train_ssa
from naghma.steps.workspace import Workspace

CUT: dict[str, dict[str, Any]] = {
    "timbre": {},
    "melody": {},
    "indian_instruments": {
        "features.chunk_s": 3,
        "train_encoder.baseline_epochs": 15,
        "propagate.rounds": 5,
    },
    "indian_ragas": {
        "features.chunk_s": 10,
        "train_encoder.batch": 8,
        "train_encoder.epoch_steps": 30,
        "train_encoder.baseline_epochs": 20,
        "propagate.rounds": 4,
        "propagate.round_steps": 75,
    },
    "persian": {
        "train_encoder.folds": 1,
        "train_encoder.epochs": 4,
        "train_encoder.epoch_steps": 50,
    },
}
"""By preset, the keys that shorten its schedule."""

_PROTOCOL = {
    "catalog.split": "groups",
    "catalog.holdout": 0.3,
    "catalog.commonest_classes": 0,
    "evaluate.map_points": 0,
}


def run_study(study: Study, changes: dict[str, Any], work: Path) -> Evaluation:
    """The pipeline's stages as far as `evaluate`. The default recipes skip the networks that they do not use."""
    settings = resolve(task=study.task, preset=study.preset, overrides=nested(changes))
    workspace = Workspace(study.preset, work / "data", work / "models", work / "reports", work / "corrections.csv")
    fetch(workspace, study, settings.fetch)
    catalog(workspace, settings, corrections=workspace.corrections, identities=work / "identities.json")
    features(workspace, settings, link=False)
    training.train_encoder(workspace, settings, networks=settings.uses_networks, baselines=True)
    training.propagate(workspace, settings)
    train_ssa(workspace, settings, compare=study.preset == "persian")
    evaluate(workspace, settings.evaluate)
    return Evaluation.load(workspace.data / "evaluate")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("recipe", choices=CUT, help="a paper's preset, or a task's default one")
    parser.add_argument("recordings", type=Path)
    parser.add_argument("truth", type=Path)
    parser.add_argument("--classes", nargs="+", default=[], help="keep only these")
    parser.add_argument("--per-class", type=int, default=0, help="keep at most so many recordings of each")
    parser.add_argument("--full", action="store_true", help="do not cut the schedule")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--work", type=Path, help="keep the run here")
    options = parser.parse_args()

    paths = {"folder": str(options.recordings.resolve()), "labels": str(options.truth.resolve())}
    study = Study(
        task="mode" if options.recipe in ("melody", "indian_ragas") else "instrument",
        preset=options.recipe,
        sources=[{"name": "archive", "classes": options.classes, "per_class": options.per_class, **paths}],
    )
    changes = _PROTOCOL | ({} if options.full else CUT[options.recipe]) | parse_assignments(options.set)
    with tempfile.TemporaryDirectory() as scratch:
        evaluation = run_study(study, changes, options.work or Path(scratch))
    methods = evaluation.methods.query("part == 'held_out'").pivot(index="method", columns="unit", values="accuracy")
    intervals = evaluation.intervals.set_index("metric").filter(["accuracy", "supervised", "ssa", "averaging"], axis=0)
    commonest = evaluation.classes["count"].max() / evaluation.classes["count"].sum()
    with pd.option_context("display.precision", 3):
        print(changes, methods, intervals, f"Always the commonest class: {commonest:.3f}", sep="\n\n")
    print(f"Processor time: {time.process_time():.0f} s")


if __name__ == "__main__":
    main()
