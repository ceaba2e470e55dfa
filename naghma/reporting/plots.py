"""What is plotted of a run: as small tables for `dvc plots show`, and as charts for the page and the tracker."""

import numpy as np
import pandas as pd
from markupsafe import Markup

from naghma.labelling.result import Labelling
from naghma.reporting import charts
from naghma.reporting.evaluation import Evaluation

_CURVE_POINTS = 60
_CONFUSION_CELLS = 2000
_LOSSES = ["loss", "validation_loss"]


def plot_tables(labelling: Labelling, evaluation: Evaluation) -> dict[str, pd.DataFrame]:
    """Tables by name. They are kept in Git, so they are rounded, bounded in size, and name no recording."""
    confusion = evaluation.confusion
    confusion = confusion.assign(share=confusion["count"] / confusion.groupby("label")["count"].transform("sum"))
    tables = {
        "methods": evaluation.methods,
        "confusion": confusion.sort_values("count", ascending=False, kind="stable").head(_CONFUSION_CELLS).sort_index(),
        "map": evaluation.map[["x", "y", "label", "status"]].round(3),
        "lengths": measured_lengths(labelling, evaluation),
        "label_curve": evaluation.label_curve,
        # DVC overwrites a column called `step` with row numbers.
        "training": _curves(labelling.history).rename(columns={"step": "training_step"}),
    }
    return {name: table.round(4) for name, table in tables.items()}


def plot_charts(labelling: Labelling, evaluation: Evaluation) -> dict[str, dict[str, Markup]]:
    """SVG charts by kind and then by subject. A kind with nothing to show has none."""
    palette, points, confusion = charts.colours(labelling.classes), evaluation.map, evaluation.confusion
    # The map has a colour for each whole list of instruments.
    on_map = charts.colours(sorted(set(points["label"]) - {""})) if labelling.lists else palette
    phases = _curves(labelling.history).groupby("phase", sort=False)
    lengths, curve = measured_lengths(labelling, evaluation), evaluation.label_curve
    return {
        "confusion": {"recordings": charts.confusion_matrix(confusion)} if len(confusion) else {},
        "map": {"recordings": charts.embedding_map(points, on_map)} if len(points) else {},
        "profiles": {name: charts.pitch_profile(shape, palette[name]) for name, shape in labelling.profiles.items()},
        "lengths": {"recordings": charts.accuracy_by_length(lengths)} if len(lengths) else {},
        "label_curve": {"recordings": charts.label_curve(curve)} if len(curve) else {},
        "training": {phase: charts.training_curve(rows) for phase, rows in phases},
    }


def measured_lengths(labelling: Labelling, evaluation: Evaluation) -> pd.DataFrame:
    """Accuracy by length, against known labels only, and at no length that the recordings do not reach."""
    lengths = evaluation.lengths
    return lengths[(lengths["scored"] == "truth") & (lengths["length_s"] <= labelling.recordings["duration_s"].max())]


def _curves(history: pd.DataFrame) -> pd.DataFrame:
    """`history`, with each long phase averaged down to `_CURVE_POINTS` rows."""
    table = history.reindex(columns=["phase", "step", *_LOSSES]).astype(dict.fromkeys(_LOSSES, float))
    table = table.replace([np.inf, -np.inf], np.nan).dropna(subset="loss")
    phases = table.groupby("phase", sort=False)["loss"]
    stretch = phases.cumcount() * _CURVE_POINTS // phases.transform("size")
    means = table.groupby(["phase", stretch], sort=False).agg({"step": "last"} | dict.fromkeys(_LOSSES, "mean"))
    return means.reset_index("phase").reset_index(drop=True)
