"""Gather a study's sources into one listing."""

import logging
from pathlib import Path

import pandas as pd

from naghma.catalog.records import LISTING, SPANS, save_tables, with_columns
from naghma.datasets.dataset import Contents, Request, Unavailable
from naghma.datasets.download import inside
from naghma.datasets.sources import DATASETS, read_source
from naghma.errors import InputError
from naghma.settings.studies import Fetch, Source, Study
from naghma.steps.workspace import Workspace, project_root
from naghma.store import atomic_folder, link, write_json

logger = logging.getLogger(__name__)


def fetch(workspace: Workspace, study: Study, settings: Fetch) -> None:
    """Write `data/fetch`: the tables `listing` and `spans`, `sources.json`, and under `files` what was fetched.

    Downloaded and rendered recordings are linked in from the store, so that the folder is whole without it. What people
    supplied stays where it is.
    """
    gathered, left_out = _gather(study, settings)
    listings, spans = [], []
    with atomic_folder(workspace.data / "fetch") as folder:
        for source, contents in gathered:
            # The sources that are named count, not those present, so that supplying one later renames nothing.
            prefix = f"{source.called}/" if len(study.all_sources) > 1 else ""
            listing = contents.listing.assign(
                file=prefix + contents.listing.file,
                group=(prefix + contents.listing.group).where(contents.listing.group != "", ""),
            )
            listings.append(listing if DATASETS[source.name].access == "supplied" else _linked(listing, folder))
            spans.append(with_columns(contents.spans, SPANS))
            spans[-1]["file"] = prefix + spans[-1].file
        save_tables(
            folder,
            {"listing": with_columns(pd.concat(listings), LISTING), "spans": with_columns(pd.concat(spans), SPANS)},
        )
        write_json(folder / "sources.json", {"sources": [_credit(*pair) for pair in gathered], "left_out": left_out})


def _gather(study: Study, settings: Fetch) -> tuple[list[tuple[Source, Contents]], list[dict[str, str]]]:
    """Each source's contents, and the optional sources that could not be had."""
    gathered, left_out, root = [], [], project_root()
    # What people supply comes first, so that a missing folder is reported before hours of downloading.
    for source in sorted(study.all_sources, key=lambda source: DATASETS[source.name].access != "supplied"):
        dataset = DATASETS[source.name]
        if dataset.access == "download":
            logger.info("%s (size: %s; licence: %s)", dataset.title, dataset.size, dataset.licence)
        try:
            contents = read_source(Request(source, settings, study.task, root))
        except Unavailable as error:
            if not source.optional:
                raise
            logger.warning("Going on without %s", error)
            # The report is passed around, and need not say where the project is on this machine.
            reason = str(error).removeprefix(f"{source.called}: ").replace(str(root / "_")[:-1], "")
            left_out.append({"name": source.called, "title": dataset.title, "reason": reason})
            continue
        logger.info("%s: %d recordings", source.called, len(contents.listing))
        for note in contents.notes:
            logger.warning("%s: %s", source.called, note)
        gathered.append((source, contents))
    if not gathered:
        raise InputError(f"none of the study's sources is there; for {left_out[0]['name']}, {left_out[0]['reason']}")
    return gathered, left_out


def _linked(listing: pd.DataFrame, folder: Path) -> pd.DataFrame:
    """`listing` with its recordings linked into `folder`, and its paths relative to that."""
    paths = [f"files/{inside(file)}" for file in listing.file]
    for stored, path in zip(listing.path, paths, strict=True):
        link(Path(stored), folder / path)
    return listing.assign(path=paths)


def _credit(source: Source, contents: Contents) -> dict[str, object]:
    dataset = DATASETS[source.name]
    return {
        "name": source.called,
        "title": dataset.title,
        "licence": dataset.licence,
        "citation": dataset.citation.format(record=source.record),
        "rendered": dataset.access == "rendered",
        "recordings": len(contents.listing),
        "notes": list(contents.notes),
    }
