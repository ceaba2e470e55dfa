"""Everything that is measured about a run, in the form that the page, the plots and the tracker read."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from naghma.catalog.records import Catalog, load_table, save_tables
from naghma.labelling.result import RESULT, Labelling
from naghma.reporting import answers, metrics
from naghma.reporting.metrics import MEASURES
from naghma.reporting.projection import project
from naghma.settings.reporting import Evaluate
from naghma.store import write_json

_TABLES = ("methods", "classes", "sources", "confusion", "lengths", "map")

_HEADLINE = {
    **{measure: f"all.{RESULT}.recording.{measure}" for measure in MEASURES},
    **{f"chunk.{measure}": f"all.{RESULT}.chunk.{measure}" for measure in ("accuracy", "f1")},
    **{method: f"all.{method}.recording.accuracy" for method in ("supervised", "probe")},
    **{part: f"{part}.{RESULT}.recording.accuracy" for part in ("held_out", "hidden")},
    "original": f"all.{RESULT}.recording.accuracy.original",
    **{name: name for name in ("sure.share", "sure.accuracy", "calibration_error", "estimate")},
    **{name: f"multi_label.{name}" for name in ("micro_f1", "macro_f1")},
    **{method: f"windows.{method}" for method in ("ssa", "averaging")},
}


@dataclass(frozen=True)
class Evaluation:
    """Every table has its columns even when it has no rows."""

    methods: pd.DataFrame
    """`part` (`all`, `held_out`, `hidden`), `method`, `unit` (`recording`, `chunk`), `count` and `MEASURES`."""
    classes: pd.DataFrame
    """`label`, `count`, `precision`, `recall`, `f1`, by recording: against the truth, or with none, out of fold."""
    confusion: pd.DataFrame
    """`label`, `predicted`, `count`, for the same recordings as `classes`. An empty prediction is none."""
    sources: pd.DataFrame
    """`source`, `method`, `count`, `accuracy`, by recording."""
    lengths: pd.DataFrame
    """The saved model: `scored` (`truth` or `out_of_fold`), `method`, `length_s`, `count` of windows, `accuracy`."""
    map: pd.DataFrame
    """What `project` returns."""
    figures: dict[str, float]
    """Each figure that could be measured, by a dotted key. A study's published figures name these keys."""

    def headline(self) -> dict[str, float]:
        """The few figures that runs are compared by, under short names."""
        return {name: self.figures[key] for name, key in _HEADLINE.items() if key in self.figures}

    def save(self, folder: Path) -> None:
        """Write into `folder`, which exists."""
        save_tables(folder, {name: getattr(self, name) for name in _TABLES})
        write_json(folder / "figures.json", self.figures)

    @classmethod
    def load(cls, folder: Path) -> "Evaluation":
        tables = {name: load_table(folder, name) for name in _TABLES}
        return cls(**tables, figures=json.loads((folder / "figures.json").read_bytes()))


def measure(
    catalog: Catalog,
    truth: pd.DataFrame,
    labelling: Labelling,
    windows: pd.DataFrame,
    lengths: pd.DataFrame,
    settings: Evaluate,
) -> Evaluation:
    """Score `labelling`, and the saved model's `windows`, against `truth`. `lengths` is the model's own estimate."""
    # The same predictions always get the same scores and map, whatever seed made them.
    rng = np.random.default_rng(0)
    truth = answers.unseen(truth, labelling)
    recordings = {method: answers.by_recording(truth, labelling, method) for method in labelling.scores}
    chunks = {method: answers.by_chunk(truth, catalog.spans, labelling, method) for method in labelling.chunk_scores}
    heard = answers.by_window(truth, catalog.spans, windows, labelling.classes)
    folds = answers.out_of_fold(catalog.recordings, labelling)
    result = recordings[RESULT]
    shown = result if len(result) else folds

    methods = _methods({"recording": recordings, "chunk": chunks})
    figures = {
        f"{row['part']}.{row['method']}.{row['unit']}.{name}": row[name]
        for row in methods.to_dict("records")
        for name in MEASURES
    }
    figures |= _accuracies(f"all.{RESULT}.recording.accuracy", result)
    figures |= _accuracies("out_of_fold.accuracy", folds)
    figures |= _window_figures(heard)
    figures |= _confidence_figures(result, labelling, settings.calibration_bins)
    figures |= _multi_label_figures(truth, labelling, rng)
    return Evaluation(
        methods=methods,
        classes=metrics.by_class(shown["label"], shown["predicted"]),
        confusion=shown.groupby(["label", "predicted"]).size().reset_index(name="count"),
        sources=_sources(recordings, catalog.recordings),
        lengths=_lengths(heard, lengths),
        map=project(labelling.recordings, labelling.views["graph"], points=settings.map_points, rng=rng),
        figures={key: round(float(value), 4) for key, value in figures.items() if np.isfinite(value)},
    )


def _methods(units: dict[str, dict[str, pd.DataFrame]]) -> pd.DataFrame:
    rows = [
        {"part": part, "method": method, "unit": unit, "count": len(some)}
        | metrics.overall(some["label"], some["predicted"])
        for unit, tables in units.items()
        for method, table in tables.items()
        for part, some in [("all", table), *table.groupby("part")]
        if len(some)
    ]
    table = pd.DataFrame(rows, columns=["part", "method", "unit", "count", *MEASURES])
    return table.sort_values("part", kind="stable", ignore_index=True)


def _accuracy_by(table: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    right = table.assign(right=table["label"] == table["predicted"]).groupby(keys)["right"]
    return right.agg(count="size", accuracy="mean").reset_index()


def _sources(recordings: dict[str, pd.DataFrame], catalogue: pd.DataFrame) -> pd.DataFrame:
    table = pd.concat([rows.assign(method=method) for method, rows in recordings.items()])
    return _accuracy_by(table.merge(catalogue[["file", "source"]], on="file"), ["source", "method"])


def _lengths(heard: pd.DataFrame, lengths: pd.DataFrame) -> pd.DataFrame:
    estimated = lengths.rename(columns={"windows": "count"}).melt(
        ["length_s", "count"], ["ssa", "averaging"], var_name="method", value_name="accuracy"
    )
    measured = _accuracy_by(heard, ["method", "length_s"])
    table = pd.concat([measured.assign(scored="truth"), estimated.assign(scored="out_of_fold")], ignore_index=True)
    types = {"scored": str, "method": str, "length_s": float, "count": int, "accuracy": float}
    return table.dropna()[list(types)].astype(types).sort_values(list(types), ignore_index=True)


def _accuracies(key: str, table: pd.DataFrame) -> dict[str, float]:
    """Of all rows; and of those that had a label before the corrections, against it and against today's."""
    before = table[table["original_label"] != ""]
    return {
        key: (table["predicted"] == table["label"]).mean(),
        f"{key}.original": (before["predicted"] == before["original_label"]).mean(),
        f"{key}.corrected": (before["predicted"] == before["label"]).mean(),
    }


def _window_figures(heard: pd.DataFrame) -> dict[str, float]:
    # Means can be compared only over the lengths that every method has.
    shared = _accuracy_by(heard, ["length_s", "method"]).pivot(index="length_s", columns="method", values="accuracy")
    figures = {f"windows.{method}": accuracy for method, accuracy in shared.dropna().mean().items()}
    for (method, length_s), rows in heard.groupby(["method", "length_s"]):
        figures |= _accuracies(f"windows.{method}.{length_s:g}s", rows)
    return figures


def _confidence_figures(result: pd.DataFrame, labelling: Labelling, bins: int) -> dict[str, float]:
    table = result.merge(labelling.recordings[["file", "confidence", "status"]], on="file", how="left")
    right, sure, answered = table["predicted"] == table["label"], table["status"] == "sure", table["predicted"] != ""
    return {
        "sure.share": sure.mean(),
        "sure.accuracy": right[sure].mean(),
        "unsure.accuracy": right[table["status"] == "unsure"].mean(),
        "calibration_error": metrics.calibration_error(table["confidence"][answered], right[answered], bins=bins),
        "estimate": labelling.estimate.get("accuracy", np.nan),
    }


def _multi_label_figures(truth: pd.DataFrame, labelling: Labelling, rng: np.random.Generator) -> dict[str, float]:
    classes, recordings = labelling.classes, labelling.recordings
    several = [label for label in truth["label"].unique() if len(answers.listed(label, classes)) > 1]
    truth = truth[truth["part"].isin(truth.loc[truth["label"].isin(several), "part"])]
    if truth.empty:
        return {}
    training = (recordings["status"] == "given").to_numpy() & labelling.out_of_fold.any(axis=1)
    known = answers.indicators(recordings["label"][training], classes)[:, : len(classes)]
    threshold = metrics.choose_threshold(labelling.out_of_fold[training], known, rng)
    actual = answers.indicators(truth["label"], classes)
    scores = pd.DataFrame(labelling.scores[RESULT], index=recordings["file"])
    scores = scores.reindex(index=truth["file"], columns=range(actual.shape[1]), fill_value=0)
    micro, macro = metrics.multi_label_f1(actual, metrics.present(scores.to_numpy(), threshold))
    return {"multi_label.micro_f1": micro, "multi_label.macro_f1": macro, "multi_label.threshold": threshold}
