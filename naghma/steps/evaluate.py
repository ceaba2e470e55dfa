"""Score a run against the labels that it never saw."""

import logging

import pandas as pd

from naghma.catalog.holdout import LabelPool
from naghma.catalog.records import Catalog, load_table
from naghma.history.record import FOLDER, make_record
from naghma.labelling.result import Labelling
from naghma.reporting import answers
from naghma.reporting.draws import further_draws, joined, label_curve
from naghma.reporting.evaluation import Evaluation, measure
from naghma.reporting.plots import plot_tables
from naghma.reporting.tables import write_table
from naghma.settings.reporting import Evaluate
from naghma.steps.workspace import Workspace
from naghma.store import atomic_folder, write_json, write_text

logger = logging.getLogger(__name__)


def evaluate(workspace: Workspace, settings: Evaluate) -> None:
    """Write `data/evaluate`, and into `out` what Git keeps: the metrics, the tables in `plots`, and the record."""
    data, out = workspace.data, workspace.out
    catalog, truth = Catalog.load(data / "catalog"), load_table(data / "truth", "truth")
    labelling, pool = Labelling.load(data / "propagate"), LabelPool.load(data / "truth" / "pool")
    draws, curve = _repeated_draws(workspace, pool, settings)
    windows, lengths = (load_table(data / "train_ssa", name) for name in ("windows", "lengths"))
    evaluation = measure(catalog, truth, labelling, windows, lengths, settings, draws=draws, curve=curve)
    with atomic_folder(data / "evaluate") as folder:
        evaluation.save(folder)
    with atomic_folder(out / FOLDER) as folder:
        make_record(catalog, truth, pool.catalog.spans, _predictions(catalog, labelling, draws)).save(folder)
    _write_metrics(evaluation, workspace)
    for name, table in plot_tables(labelling, evaluation).items():
        write_text(out / "plots" / f"{name}.csv", table.to_csv(index=False, lineterminator="\n"))


def _repeated_draws(workspace: Workspace, pool: LabelPool, settings: Evaluate) -> tuple[pd.DataFrame, pd.DataFrame]:
    """What `further_draws` and `label_curve` return."""
    if not settings.label_counts and not (pool.per_class and settings.draws > 1):
        return joined(), joined()
    if "learned" in workspace.settings().propagate.views:
        logger.warning(
            "Only the run's own labels are scored: with learned among propagate.views, each draw would train the "
            "network again. For other draws, run it again with another catalog.draw_seed"
        )
        return joined(), joined()
    # Imported only now, since it loads PyTorch.
    from naghma.steps.training import load_labeller

    labeller = load_labeller(workspace)

    def refit(catalog: Catalog) -> Labelling:
        # The run's own weights of the embeddings were chosen with labels that another draw is scored on.
        return labeller.reweighted(labeller.given(catalog)).label(catalog)

    curve = label_curve(pool, refit, counts=settings.label_counts, draws=settings.draws)
    return further_draws(pool, refit, draws=settings.draws), curve


def _predictions(catalog: Catalog, labelling: Labelling, draws: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """By column of `Record.predictions`. A recording that could not be read has an empty one."""
    recordings = catalog.recordings
    labels = labelling.recordings.set_index("file")["label"]
    own = recordings.loc[recordings["split"] != "train", ["file"]]
    return {
        "out_of_fold": answers.out_of_fold(recordings, labelling).query("label == leading"),
        "draw_1": own.assign(predicted=own["file"].map(labels).fillna("")),
        **{f"draw_{draw}": table for draw, table in draws.groupby("draw")},
    }


def _write_metrics(evaluation: Evaluation, workspace: Workspace) -> None:
    figures, rows = evaluation.headline(), evaluation.intervals.set_index("metric").to_dict("index")
    accuracies = [name for name in ("accuracy", "draws.accuracy") if name in rows]
    figures |= {f"{name}.{part}": rows[name][part] for name in accuracies for part in ("low", "high", "recordings")}
    write_json(workspace.out / "metrics.json", figures)
    write_table(evaluation.intervals, workspace.out / "intervals.csv")
    # One short cell, under a name that no other study has, which DVC shows without the path of its file.
    cell = "not scored"
    for name in [*(["estimate"] if "estimate" in rows else []), *accuracies][-1:]:
        value, low, high = (100 * rows[name][part] for part in ("value", "low", "high"))
        cell = f"{'~' * (name == 'estimate')}{value:.1f}% ({low:.0f}-{high:.0f})"
    write_json(workspace.out / "summary.json", {f"{workspace.name} accuracy": cell})
