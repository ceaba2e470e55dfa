"""Join a listing with its corrections, and split it."""

from pathlib import Path

from naghma.catalog.build import build_catalog
from naghma.catalog.records import load_table, save_tables
from naghma.settings.sections import Settings
from naghma.steps.workspace import Workspace
from naghma.store import atomic_folder


def catalog(workspace: Workspace, settings: Settings, *, corrections: Path) -> None:
    """Write `data/catalog`; `data/truth`, for evaluation alone; and `data/contents`, which no label changes."""
    fetched = workspace.data / "fetch"
    listing, spans = load_table(fetched, "listing"), load_table(fetched, "spans")
    built, truth = build_catalog(listing, spans, corrections, settings.catalog, seed=settings.seed, root=fetched)
    built.save(workspace.data / "catalog")
    for name, table in {"truth": truth, "contents": built.recordings[["file", "key", "path"]]}.items():
        with atomic_folder(workspace.data / name) as folder:
            save_tables(folder, {name: table})
