"""Join a listing with its corrections, and split it."""

from collections.abc import Sequence
from pathlib import Path

from naghma.catalog.build import build_catalog
from naghma.catalog.matching import Identities
from naghma.catalog.records import load_table, save_tables
from naghma.settings.sections import Settings
from naghma.steps.workspace import Workspace
from naghma.store import atomic_folder

IDENTITIES = "identities.json"


def catalog(
    workspace: Workspace, settings: Settings, *, corrections: Path, identities: Path, tasks: Sequence[str] = ()
) -> None:
    """Write `data/catalog`; `data/truth`, for evaluation alone; and `data/contents`, which no label changes.

    `identities` is a file that lasts from run to run, by which typed corrections follow their recordings. `tasks` are
    all the tasks of a run that has several.
    """
    fetched, seen = workspace.data / "fetch", Identities.load(identities)
    listing, spans = load_table(fetched, "listing"), load_table(fetched, "spans")
    pool = build_catalog(
        listing, spans, corrections, settings.catalog, root=fetched, task=settings.task, tasks=tasks, identities=seen
    )
    seen.save(identities)
    built, truth = pool.draw(pool.per_class, seed=pool.seed)
    built.save(workspace.data / "catalog")
    with atomic_folder(workspace.data / "truth") as folder:
        save_tables(folder, {"truth": truth})
        pool.save(folder / "pool")
    with atomic_folder(workspace.data / "contents") as folder:
        save_tables(folder, {"contents": built.recordings[["file", "key", "path"]]})
