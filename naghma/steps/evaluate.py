"""Score a run against the labels that it never saw."""

from naghma.catalog.records import Catalog, load_table
from naghma.labelling.result import Labelling
from naghma.reporting.evaluation import measure
from naghma.reporting.plots import plot_tables
from naghma.settings.reporting import Evaluate
from naghma.steps.workspace import Workspace
from naghma.store import atomic_folder, write_json, write_text


def evaluate(workspace: Workspace, settings: Evaluate) -> None:
    """Write `data/evaluate`, and for DVC `metrics.json` and the tables in `plots`."""
    data = workspace.data
    labelling = Labelling.load(data / "propagate")
    evaluation = measure(
        Catalog.load(data / "catalog"),
        load_table(data / "truth", "truth"),
        labelling,
        load_table(data / "train_ssa", "windows"),
        load_table(data / "train_ssa", "lengths"),
        settings,
    )
    with atomic_folder(data / "evaluate") as folder:
        evaluation.save(folder)
    write_json(workspace.out / "metrics.json", evaluation.headline())
    for name, table in plot_tables(labelling, evaluation).items():
        write_text(workspace.out / "plots" / f"{name}.csv", table.to_csv(index=False, lineterminator="\n"))
