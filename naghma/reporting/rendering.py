"""The templates of the page and its charts. Every value is escaped, in SVG as in HTML."""

import math
import re
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from naghma.catalog.cells import clock

_WORDS = {
    "all": "All known labels",
    "held_out": "Held out",
    "hidden": "Hidden truth",
    "majority_vote": "Propagation, by a vote of chunks",
    "probe": "Linear probe",
    "single": "One fold model",
    "ssa": "SSA",
    "supervised": "Supervised only",
}


_RIGHT_TO_LEFT = "[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]"
_RIGHT_TO_LEFT_WORDS = re.compile(f"{_RIGHT_TO_LEFT}(?:[ \u200c\u200d]*{_RIGHT_TO_LEFT})*")


def render(template: str, **values: object) -> Markup:
    """Fill one of the files in `templates`."""
    return Markup(_environment().get_template(template).render(values))


def percent(share: float | None, digits: int = 0) -> str:
    """A share as a percentage, or a dash when it is not known. Only all is 100%."""
    if share is None or math.isnan(share):
        return "\N{EN DASH}"
    return f"{min(share, 1 - 10.0 ** -(digits + 2)) if share < 1 else share:.{digits}%}"


def counted(count: float, noun: str, plural: str = "") -> str:
    """A whole number with its noun, as in `1 class` and `1,200 recordings`."""
    return f"{count:,.0f} {noun if round(count) == 1 else plural or noun + 's'}"


def duration(seconds: float) -> str:
    """A length of time in the largest unit that suits it."""
    if seconds >= 3600:
        return f"{seconds / 3600:,.1f} h"
    return f"{seconds / 60:.0f} min" if seconds >= 120 else f"{seconds:.{int(seconds < 2)}f} s"


def isolated(text: str) -> Markup:
    """English `text` with its right-to-left words set apart, so that the figures after them keep their order."""
    return Markup(_RIGHT_TO_LEFT_WORDS.sub(r"<bdi>\g<0></bdi>", str(escape(text))))


def marked(name: str) -> str:
    """What `isolated` does, for a name in a title or tooltip, where there can be no markup."""
    return f"{name}\N{LEFT-TO-RIGHT MARK}" if _RIGHT_TO_LEFT_WORDS.search(name) else name


def words(key: str) -> str:
    """What the page calls one of our own methods, parts or phases."""
    return _WORDS.get(key, key.replace("_", " ").capitalize())


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("naghma.reporting"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        function.__name__: function for function in (percent, counted, duration, words, isolated, marked, clock)
    }
    environment.filters["number"] = "{:,.0f}".format
    return environment
