"""Write the settings' reference from their defaults and docstrings: `python -m naghma.settings.reference`.

It rewrites `docs/parameters.md`, and `params.yaml` down to `studies`.
"""

import inspect
import textwrap
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic import Field
from pydantic.fields import FieldInfo

from naghma.settings.base import Section
from naghma.settings.merging import flattened
from naghma.settings.presets import DEFAULT_PRESETS, PRESETS
from naghma.settings.project import SECTIONS, spelt
from naghma.settings.sections import Settings
from naghma.settings.studies import Figure, Source, Study
from naghma.store import write_text

_STUDIES = "\nstudies:\n"
_TOP: dict[str, Any] = {
    "run": Field(["demo", "demo_modes"], description="The studies that `dvc repro` builds."),
    "preset": Field("", description="A recipe, in place of each task's own. A study's own preset wins."),
} | {name: Settings.model_fields[name] for name in SECTIONS}
_BOUNDS = {"ge": "at least", "gt": "above", "le": "at most", "lt": "below", "multiple_of": "a multiple of"}

_PARAMS_HEAD = """\
# What `dvc repro` runs, and how. docs/parameters.md lists the ranges and presets.
# A preset's values win over the sections here, and a study's own over both.
"""
_MANUAL_HEAD = """\
# Parameters

<!-- Written by `make parameters`, from naghma/settings. -->

The same keys serve `params.yaml`, `dvc exp run -S propagate.alpha=0.8` and `naghma label --set propagate.alpha=0.8`.
An unknown key or a value out of range is refused before any work starts. Later ones of these win:

1. the defaults below;
2. the sections of `params.yaml`, which the commands do not read;
3. the [preset](#presets);
4. the [study's](#a-study) own keys, or `--set`.
"""


def params_text(current: str) -> str:
    """The text of a `params.yaml` with every key at its default, and the studies of `current`."""
    blocks = ("\n".join(_yaml_lines(name, field)) + "\n" for name, field in _TOP.items())
    return "\n".join([_PARAMS_HEAD, *blocks]) + current[current.index(_STUDIES) :]


def manual_text() -> str:
    """The text of `docs/parameters.md`."""
    parts = [_MANUAL_HEAD, *_tables("", _TOP), "## Presets\n"]
    own = ", ".join(f"`{preset}` for `{task}`" for task, preset in DEFAULT_PRESETS.items())
    parts.append(f"Each task has its own: {own}. Any other that sets no `features` is laid over the task's own.\n")
    for name, values in PRESETS.items():
        rows = [(f"`{key}`", f"`{spelt(value)}`") for key, value in flattened(values).items()]
        parts += [f"### {name}\n", _table(("key", "value"), rows) if rows else "The defaults.\n"]
    for title, model in (("A study", Study), ("One of `sources`", Source), ("One of `published`", Figure)):
        parts += [f"## {title}\n", f"{inspect.getdoc(model)}\n", *_tables("", model.model_fields)]
    return "\n".join(parts)


def _yaml_lines(name: str, field: FieldInfo) -> Iterator[str]:
    yield from textwrap.wrap(_meaning(field), 116, initial_indent="# ", subsequent_indent="# ")
    if isinstance(field.default, Section):
        yield f"{name}:"
        for key, inner in type(field.default).model_fields.items():
            yield from (f"  {line}" for line in _yaml_lines(key, inner))
    else:
        yield f"{name}: {spelt(field.default)}"


def _tables(prefix: str, fields: dict[str, FieldInfo]) -> Iterator[str]:
    """A table of the plain keys, then a heading and the same for each section among them."""
    rows = [
        (f"`{name}`", _default(field), _allowed(field), _meaning(field))
        for name, field in fields.items()
        if not isinstance(field.default, Section)
    ]
    yield _table(("key", "default", "allowed", "meaning"), rows)
    for name, field in fields.items():
        if isinstance(field.default, Section):
            yield f"{'###' if prefix else '##'} {prefix}{name}\n\n{_meaning(field)}\n"
            yield from _tables(f"{prefix}{name}.", type(field.default).model_fields)


def _table(header: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    return "".join(f"| {' | '.join(cells)} |\n" for cells in (header, ("---",) * len(header), *rows))


def _meaning(field: FieldInfo) -> str:
    text = inspect.getdoc(field.default) if isinstance(field.default, Section) else field.description
    return " ".join((text or "").split())


def _default(field: FieldInfo) -> str:
    return "required" if field.is_required() else f"`{spelt(field.get_default(call_default_factory=True))}`"


def _allowed(field: FieldInfo) -> str:
    kinds = (field.annotation, *get_args(field.annotation))
    choices = [f"`{choice}`" for kind in kinds if get_origin(kind) is Literal for choice in get_args(kind)]
    bounds = [
        f"{words} {getattr(rule, name):,}"
        for rule in field.metadata
        for name, words in _BOUNDS.items()
        if hasattr(rule, name)
    ]
    return ", ".join(choices + bounds)


if __name__ == "__main__":
    write_text(Path("params.yaml"), params_text(Path("params.yaml").read_bytes().decode()))
    write_text(Path("docs/parameters.md"), manual_text())
