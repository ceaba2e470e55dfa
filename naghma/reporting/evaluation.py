"""Everything that is measured about a run, in the form that the page, the plots and the tracker read."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from naghma.catalog.records import Catalog, load_table, save_tables
from naghma.labelling.result import RESULT, Labelling
from naghma.reporting import answers, headline, metrics
from naghma.reporting.metrics import MEASURES
from naghma.reporting.projection import project
from naghma.settings.reporting import Evaluate
from naghma.store import write_json

_TABLES = ("methods", "classes", "sources", "confusion", "lengths", "map", "intervals", "label_curve")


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
    intervals: pd.DataFrame
    """`headline.COLUMNS`: the figures that runs are compared by, with their 95% intervals and sample sizes."""
    label_curve: pd.DataFrame
    """`per_class` labels, `accuracy`, and the rest of `headline.COLUMNS`. Empty unless `label_counts` is set."""
    figures: dict[str, float]
    """Each figure that could be measured, by a dotted key. A study's published figures name these keys."""

    def headline(self) -> dict[str, float]:
        """The few figures that runs are compared by, under short names."""
        return dict(zip(self.intervals["metric"].tolist(), self.intervals["value"].tolist(), strict=True))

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
    *,
    draws: pd.DataFrame,
    curve: pd.DataFrame,
) -> Evaluation:
    """Score `labelling`, and the saved model's `windows`, against `truth`. `lengths` is the model's own estimate.

    `draws` and `curve` are what `further_draws` and `label_curve` return, and may be empty.
    """
    # The same predictions always get the same scores and map, whatever seed made them.
    rng = np.random.default_rng(0)
    groups = catalog.recordings.set_index("file")["group"]
    truth, draws, curve = (
        table.assign(group=table["file"].map(groups).fillna(table["file"]))
        for table in (answers.unseen(truth, labelling), draws, curve)
    )
    recordings = {method: answers.by_recording(truth, labelling, method) for method in labelling.scores}
    chunks = {method: answers.by_chunk(truth, catalog.spans, labelling, method) for method in labelling.chunk_scores}
    windows = answers.by_window(truth, catalog.spans, windows, labelling.classes)
    folds = answers.out_of_fold(catalog.recordings, labelling)
    result, lists = recordings[RESULT], labelling.lists
    shown = result if len(result) else folds

    methods = _methods({"recording": recordings, "chunk": chunks}, lists=lists)
    figures = {
        f"{row['part']}.{row['method']}.{row['unit']}.{name}": row[name]
        for row in methods.to_dict("records")
        for name in MEASURES
    }
    figures |= _accuracies(f"all.{RESULT}.recording.accuracy", result)
    figures |= _accuracies("out_of_fold.accuracy", folds)
    figures |= _window_figures(windows)
    judged = result.merge(labelling.recordings[["file", "confidence", "status"]], on="file", how="left")
    figures["unsure.accuracy"] = (judged["predicted"] == judged["label"])[judged["status"] == "unsure"].mean()
    figures |= {f"{status}.count": (judged["status"] == status).sum() for status in ("sure", "unsure")}
    several = _list_rows(result) if lists else []
    rows = [
        *_accuracy_rows(recordings, chunks[RESULT], lists=lists),
        *_draw_rows(result, draws, lists=lists),
        *(trust := headline.confidence(judged, bins=settings.calibration_bins) + _estimate_rows(labelling, folds)),
        *several,
        *_window_rows(windows),
    ]
    figures |= {row[0]: row[1] for row in trust} | {f"multi_label.{row[0]}": row[1] for row in several}
    return Evaluation(
        intervals=pd.DataFrame(rows, columns=headline.COLUMNS).round(4),
        label_curve=_label_curve(curve),
        methods=methods,
        classes=metrics.by_class(shown["label"], shown["predicted"], lists=lists),
        confusion=answers.confusion(shown, lists=lists),
        sources=_sources(recordings, catalog.recordings),
        lengths=_lengths(windows, lengths),
        map=project(
            answers.with_held_out_labels(catalog, labelling),
            labelling.vectors,
            points=settings.map_points,
            rng=rng,
        ),
        figures={key: round(float(value), 4) for key, value in figures.items() if np.isfinite(value)},
    )


def _methods(units: dict[str, dict[str, pd.DataFrame]], *, lists: bool) -> pd.DataFrame:
    rows = [
        {"part": part, "method": method, "unit": unit, "count": len(some)}
        | metrics.overall(
            *(metrics.members(some["label"], some["predicted"]) if lists else (some["label"], some["predicted"]))
        )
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


def _lengths(windows: pd.DataFrame, lengths: pd.DataFrame) -> pd.DataFrame:
    estimated = lengths.rename(columns={"windows": "count"}).melt(
        ["length_s", "count"], ["ssa", "averaging"], var_name="method", value_name="accuracy"
    )
    measured = _accuracy_by(windows, ["method", "length_s"])
    table = pd.concat([measured.assign(scored="truth"), estimated.assign(scored="out_of_fold")], ignore_index=True)
    types = {"scored": str, "method": str, "length_s": float, "count": int, "accuracy": float}
    return table.dropna()[list(types)].astype(types).sort_values(list(types), ignore_index=True)


def _accuracies(key: str, table: pd.DataFrame) -> dict[str, float]:
    """Of all rows; and of those that had a label before the corrections, against it and against today's."""
    before = table[table["original_label"] != ""]
    return {
        key: (table["predicted"] == table["label"]).mean(),
        f"{key}.original.count": len(before) or np.nan,
        f"{key}.original": (before["predicted"] == before["original_label"]).mean(),
        f"{key}.corrected": (before["predicted"] == before["label"]).mean(),
    }


def _window_figures(windows: pd.DataFrame) -> dict[str, float]:
    # Means can be compared only over the lengths that every method has.
    shared = _accuracy_by(windows, ["length_s", "method"]).pivot(index="length_s", columns="method", values="accuracy")
    figures = {f"windows.{method}": accuracy for method, accuracy in shared.dropna().mean().items()}
    for (method, length_s), rows in windows.groupby(["method", "length_s"]):
        figures |= _accuracies(f"windows.{method}.{length_s:g}s", rows)
    return figures


def _accuracy_rows(recordings: dict[str, pd.DataFrame], chunks: pd.DataFrame, *, lists: bool) -> list[headline.Row]:
    result = recordings[RESULT]
    baselines = {method: recordings[method] for method in ("supervised", "probe") if method in recordings}
    parts = {part: result[result["part"] == part] for part in ("held_out", "hidden")}
    return [
        *headline.measures("", result, lists=lists),
        *(row for row in headline.measures("chunk.", chunks, lists=lists) if row[0] in ("chunk.accuracy", "chunk.f1")),
        *(row for name, table in (baselines | parts).items() for row in headline.accuracy(name, table)),
        *headline.accuracy("original", result[result["original_label"] != ""], "original_label"),
    ]


def _draw_rows(result: pd.DataFrame, draws: pd.DataFrame, *, lists: bool) -> list[headline.Row]:
    if draws.empty:
        return []
    rows = headline.measures("draws.", pd.concat([result.assign(draw=1), draws], ignore_index=True), lists=lists)
    return [row for row in rows if row[0] in ("draws.accuracy", "draws.f1")]


def _estimate_rows(labelling: Labelling, folds: pd.DataFrame) -> list[headline.Row]:
    if not (estimate := labelling.estimate):
        return []
    sizes = folds["file"].nunique(), folds["group"].nunique(), 1
    return [("estimate", estimate["accuracy"], estimate["low"], estimate["high"], *sizes)]


def _window_rows(windows: pd.DataFrame) -> list[headline.Row]:
    shared = windows[windows.groupby("length_s")["method"].transform("nunique") == windows["method"].nunique()]
    return [row for name in ("ssa", "averaging") for row in headline.by_length(name, shared[shared["method"] == name])]


def _label_curve(curve: pd.DataFrame) -> pd.DataFrame:
    rows = [row for count, table in curve.groupby("per_class") for row in headline.accuracy(str(count), table)]
    return pd.DataFrame(rows, columns=["per_class", "accuracy", *headline.COLUMNS[2:]]).astype({"per_class": int})


def _list_rows(result: pd.DataFrame) -> list[headline.Row]:
    actual, found = metrics.members(result["label"], result["predicted"])
    names = ["micro_f1", "macro_f1"]
    return headline.measured(names, result, lambda keep: metrics.multi_label_f1(actual[keep], found[keep]))
