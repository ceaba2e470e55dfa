"""The two built-in demos, which are rendered here and need no download."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from naghma.catalog.records import load_table, save_tables
from naghma.datasets.dataset import Contents, Dataset, Request
from naghma.store import code_key, made_once, store_folder, value_key


def read(name: str, request: Request) -> Contents:
    seed, per_class = request.source.seed, request.source.per_class
    recipe = code_key("datasets/demo/*.py", "datasets/demo/sounds/*.flac")
    folder = store_folder("demos") / value_key(name, seed, per_class, recipe)
    made_once(folder, partial(_render, name, seed=seed, per_class=per_class))
    listing = load_table(folder, "listing")
    return Contents(listing.assign(path=[str(folder / path) for path in listing.path]))


def _render(name: str, folder: Path, *, seed: int, per_class: int) -> None:
    # Imported here, since no other source needs signal processing.
    from naghma.datasets.demo import instruments, modes

    render = {"instruments": instruments.render, "modes": modes.render}[name]
    save_tables(folder, {"listing": render(folder, seed=seed, per_class=per_class)})


INSTRUMENTS = Dataset(
    title="The instrument demo",
    access="rendered",
    size="rendered offline",
    licence="as in naghma/datasets/demo/sounds/CREDITS.md",
    citation="",
    read=partial(read, "instruments"),
)
MODES = replace(INSTRUMENTS, title="The mode demo", read=partial(read, "modes"))
