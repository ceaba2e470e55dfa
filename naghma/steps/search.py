"""`search`: the passages of a finished run's archive that are most like an example."""

import os
from dataclasses import replace
from pathlib import Path

import pandas as pd

from naghma.catalog import cells
from naghma.catalog.keys import content_keys
from naghma.catalog.names import Names, ambiguity
from naghma.catalog.records import ANNOTATIONS, empty_table, load_table
from naghma.catalog.scan import as_text
from naghma.errors import InputError
from naghma.labelling.search import PassageIndex
from naghma.steps.workspace import Place, Workspace

_COMPARED = {"instrument": "timbre", "ensemble": "timbre", "mode": "melody"}


def search(
    out: Place,
    query: Place,
    *,
    start: float | str | None = None,
    end: float | str | None = None,
    top: int = 20,
    task: str | None = None,
) -> pd.DataFrame:
    """The `top` recordings most like `query`, best first: `file`, `start_s`, `end_s` and `score`, which is at most 1.

    `out` holds the results of any command or study. `query` is a recording's name there, or any audio file; its own
    recording is left out. `start` and `end` choose a passage of it, in seconds or as in `1:30`. `task` matters where
    `out` has several: `mode` compares melody, and the others timbre.
    """
    start_s, end_s = _seconds("--start", start), _seconds("--end", end)
    if end_s is not None and end_s <= (start_s or 0):
        raise InputError(f"the passage must end after it starts, and this is from {start or 0} to {end}")
    if top < 1:
        raise InputError(f"--top must be 1 or more, and is {top}")
    workspace = _workspace(Path(out), task)
    index, query = load_index(workspace), os.fspath(query)
    if file := _recording(workspace, query):
        found = index.like(file, start_s, end_s, top=top)
    else:
        found = index.nearest(*_embedded(workspace, query).passage(as_text(query), start_s, end_s), top=top)
    return found.round({"start_s": 3, "end_s": 3, "score": 4})


def load_index(workspace: Workspace) -> PassageIndex:
    """The passages of a finished run, and their vectors."""
    try:
        return PassageIndex.load(workspace.data / "propagate" / "passages")
    except FileNotFoundError as error:
        cause = f"the embeddings behind {workspace.out} are missing from {workspace.data}, or are of an earlier release"
        raise InputError(f"{cause}; make the results again") from error


def _seconds(option: str, time: float | str | None) -> float | None:
    try:
        return None if time is None else cells.seconds(str(time))
    except ValueError as error:
        raise InputError(f"{option} '{time}' {error}") from error


def _workspace(out: Path, task: str | None) -> Workspace:
    """That of `task`, or of another task that compares the same thing. Timbre is the default."""
    if task not in (None, *_COMPARED):
        raise InputError(f"unknown task '{task}'; choose from {', '.join(_COMPARED)}")
    workspaces = {workspace.task: workspace for workspace in Workspace.find_tasks(out)}
    for name in (task, *_COMPARED):
        if name in workspaces and (task is None or _COMPARED[name] == _COMPARED[task]):
            return workspaces[name]
    raise InputError(f"{out} cannot be searched by {_COMPARED[str(task)]}; run `naghma index` with --task {task}")


def _recording(workspace: Workspace, query: str) -> str | None:
    """The name of the archive's recording that `query` means, or None if it is a file outside the archive."""
    listing = load_table(workspace.data / "fetch", "listing")
    names = Names(listing["file"].tolist())
    if query in names.files:
        return query
    if os.path.isfile(query):  # noqa: PTH113 (Path's raises on a long name)
        # Only a file of the same name can be the same, and asking the disk about every recording would be slow.
        alike = listing[listing["file"].str.rpartition("/")[2] == as_text(Path(query).name)]
        paths = ((file, workspace.data / "fetch" / path) for file, path in alike[["file", "path"]].to_numpy())
        return next((file for file, path in paths if path.exists() and path.samefile(query)), None)
    found = names.find(query := as_text(query))
    if len(found) > 1:
        raise InputError(ambiguity(query, found))
    if not found:
        raise InputError(
            f"'{query}' is neither a file nor a recording's name (the nearest is '{names.nearest(query)}')"
        )
    return found[0]


def _embedded(workspace: Workspace, query: str) -> PassageIndex:
    """An outside file, cut and embedded as the archive's recordings were."""
    # Imported only now, so that a search by name does not wait for PyTorch.
    from naghma.corpus.passages import build_corpus
    from naghma.features.cache import cache_folder, fill_cache
    from naghma.features.stored import Features
    from naghma.steps.training import load_labeller, passage_index

    labeller, name, path = load_labeller(workspace), as_text(query), Path(query).absolute()
    settings, archive = labeller.settings.features, labeller.corpus
    keys, reasons = content_keys({name: path})
    for reason in (reasons or fill_cache({keys[name]: path}, settings)).values():
        raise InputError(f"{name}: {reason}")
    corpus = build_corpus(
        pd.DataFrame({"file": [name], "key": keys[name]}),
        empty_table(ANNOTATIONS),
        lambda key: Features.load(cache_folder(settings), key),
        chunk_s=archive.chunk_s,
        keeps_speech=archive.keeps_speech,
        keeps_applause=archive.keeps_applause,
    )
    if not len(corpus.chunks):
        raise InputError(f"'{name}' has no music to search by, or no melody if the task is mode")
    return passage_index(replace(labeller, corpus=corpus, embeddings=labeller.embedder(corpus)))
