"""Charts as SVG documents that also stand alone. Names stay text, so the reader's fonts shape any script."""

import colorsys
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import takewhile

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.ticker import MaxNLocator
from scipy.signal import find_peaks
from scipy.spatial.distance import cdist

from naghma.reporting.rendering import render, words

GREY = "#9a968e"
CONFUSION_CLASSES = 45
"""The most classes in a confusion matrix whose counts can still be read."""

# The first six are Paul Tol's bright scheme, which readers with colour blindness can tell apart.
_PALETTE: tuple[str, ...] = ("#4477aa", "#ee6677", "#228833", "#ccbb44", "#aa3377", "#66ccee")
_PALETTE += ("#ee7733", "#332288", "#44aa99", "#7a4b20", "#b39ddb", "#99cc66")
_LETTER_WIDTH = 7.2
_LONGEST_NAME = 24


def colours(classes: Sequence[str]) -> dict[str, str]:
    """A colour for each class. Past the palette, hues are a golden angle apart."""
    further = (colorsys.hls_to_rgb(i * 0.382 % 1, (0.33, 0.5, 0.66)[i % 3], 0.6) for i in range(len(classes)))
    codes = ["#" + bytes(round(255 * part) for part in colour).hex() for colour in further]
    return dict(zip(classes, [*_PALETTE, *codes], strict=False))


def confusion_matrix(confusion: pd.DataFrame) -> Markup:
    """Rows are known labels, columns predictions, shades the share of a row. Of many classes, the most confused."""
    wrong = confusion["count"].where(confusion["label"] != confusion["predicted"], 0)
    involved = pd.concat([wrong.groupby(confusion[side]).sum() for side in ("label", "predicted")])
    names = involved.groupby(level=0).sum().drop("", errors="ignore").nlargest(CONFUSION_CLASSES).index
    table = confusion.assign(share=confusion["count"] / confusion.groupby("label")["count"].transform("sum"))
    table = table[table["label"].isin(names) & table["predicted"].isin([*names, ""])]
    rows = sorted(set(table["label"]))
    columns = rows + sorted(set(table["predicted"]) - set(rows), key=lambda name: (not name, name))
    short = short_names(columns)
    return render(
        "confusion.svg",
        rows=[(name, short[name]) for name in rows],
        columns=[(name, short[name] or "no label") for name in columns],
        cells=table.assign(row=table["label"].map(rows.index), column=table["predicted"].map(columns.index)),
        size=40 if len(columns) <= 12 else 32 if len(columns) <= 22 else 22,
        margin=round(max(8, *(len(short[name]) for name in columns)) * _LETTER_WIDTH) + 12,
    )


def embedding_map(points: pd.DataFrame, palette: Mapping[str, str]) -> Markup:
    """The recordings of `projection.project`, with each class named above its densest part, if there is room."""
    width, height, margin = 920, 560, 30
    placed = points.assign(
        x=(margin + points["x"] * (width - 2 * margin)).round(1),
        y=(margin + points["y"] * (height - 2 * margin)).round(1),
        colour=points["label"].map(lambda label: palette.get(label, GREY)),
    )
    named = placed["label"].mask(placed["novel"] > 0, "new? " + placed["novel"].astype(str))
    short = short_names(named.tolist())
    captions: list[tuple[str, float, float]] = []
    for name in named[named != ""].value_counts().index:
        own, text = placed.loc[named == name, ["x", "y"]].to_numpy(), short[name]
        half = len(text) * _LETTER_WIDTH / 2 + 4
        island = own[max(cdist(own, own) < 30, key=np.count_nonzero)]
        x, y = float(np.clip(island[:, 0].mean(), half, width - half)), island[:, 1].min() - 9
        near = [at_y for other, at_x, at_y in captions if abs(at_x - x) < half + len(other) * _LETTER_WIDTH / 2]
        free = [y + shift for shift in (0, 16, 32, 48) if all(abs(y + shift - at_y) > 15 for at_y in near)]
        captions += [(text, round(x), round(at_y)) for at_y in free[:1]]
    # Given labels are drawn last, where nothing hides them.
    placed = placed.sort_values("status", key=lambda status: status == "given", kind="stable")
    return render("map.svg", width=width, height=height, points=placed, captions=captions)


def pitch_profile(profile: np.ndarray, colour: str) -> Markup:
    """One class's share of time by pitch, with its main notes marked in cents above the tonic."""
    # Starting a little below the tonic keeps its peak in one piece.
    lead = round(len(profile) / 16)
    heights = np.roll(profile, lead) / (profile.max() or 1)
    cents = (np.arange(len(profile)) - lead) * 1200 / len(profile)
    # The octave is a circle, so a peak at either end is found among three turns of it.
    peaks = find_peaks(np.tile(heights, 3), prominence=0.08, distance=max(1, len(profile) / 15))[0] - len(profile)
    peaks = peaks[(peaks >= 0) & (peaks < len(profile))]
    notes = list(zip(cents, heights, strict=True))
    return render("profile.svg", notes=notes, peaks=[notes[peak] for peak in peaks], colour=colour)


def accuracy_by_length(lengths: pd.DataFrame) -> Markup:
    """Accuracy against input length, a line for each method of the rows of `Evaluation.lengths`."""
    methods = {name: lengths[lengths["method"] == name] for name in ("ssa", "averaging", "single")}
    series = {words(name): (rows["length_s"], 100 * rows["accuracy"]) for name, rows in methods.items() if len(rows)}
    return _lines(series, "Input length (s)", "Accuracy (%)", width=450, height=260, dots=True)


def label_curve(curve: pd.DataFrame) -> Markup:
    """Accuracy against the number of labels a class, between the ends of its 95% interval."""
    columns = {"Accuracy": "accuracy", "Interval: high": "high", "Interval: low": "low"}
    series = {title: (curve["per_class"], 100 * curve[name]) for title, name in columns.items()}
    return _lines(series, "Labels a class", "Accuracy (%)", width=450, height=260, dots=True)


def training_curve(history: pd.DataFrame) -> Markup:
    """The losses of one phase of training."""
    known = {name: history.dropna(subset=name) for name in ("loss", "validation_loss")}
    series = {words(name): (rows["step"], rows[name]) for name, rows in known.items() if len(rows)}
    return _lines(series, "Step", "Loss", width=300, height=200, dots=len(history) < 12)


def _lines(
    series: Mapping[str, tuple[pd.Series, pd.Series]],
    x_title: str,
    y_title: str,
    *,
    width: int,
    height: int,
    dots: bool,
) -> Markup:
    x_ticks, y_ticks = (
        _ticks(pd.concat(values), whole=not i) for i, values in enumerate(zip(*series.values(), strict=True))
    )
    left, right, top, bottom = 52, width - 16, 28, height - 40

    def across(x: np.ndarray) -> np.ndarray:
        return np.interp(x, x_ticks[[0, -1]], (left, right)).round(1)

    def up(y: np.ndarray) -> np.ndarray:
        return np.interp(y, y_ticks[[0, -1]], (bottom, top)).round(1)

    lines = [
        (name, colour, list(zip(across(x.to_numpy(float)), up(y.to_numpy(float)), strict=True)))
        for (name, (x, y)), colour in zip(series.items(), _PALETTE, strict=False)
    ]
    return render(
        "lines.svg",
        size=(width, height),
        frame=(left, right, top, bottom),
        titles=(x_title, y_title),
        x_ticks=zip(x_ticks, across(x_ticks), strict=True),
        y_ticks=zip(y_ticks, up(y_ticks), strict=True),
        lines=lines,
        dots=dots,
    )


def _ticks(values: pd.Series, *, whole: bool) -> np.ndarray:
    low, high = float(values.min()), float(values.max())
    locator = MaxNLocator(6 if whole else 4, steps=[1, 2, 5, 10], integer=whole)
    return np.asarray(locator.tick_values(low - (low == high), high)).round(9) + 0.0


def short_names(names: Iterable[str]) -> dict[str, str]:
    """A name of at most `_LONGEST_NAME` characters for each of `names`. Different names stay different."""
    ordered, short = sorted(set(names)), {}
    for place, name in enumerate(ordered):
        neighbours = ordered[max(place - 1, 0) : place] + ordered[place + 1 : place + 2]
        shared = max((len(list(takewhile(bool, map(str.__eq__, name, other)))) for other in neighbours), default=0)
        text = name
        if len(name) > _LONGEST_NAME and shared >= _LONGEST_NAME - 4:
            # Keep the opening, and go on from the word in which it first differs from the others.
            word = max(name.rfind(" ", 0, shared) + 1, shared - 8)
            text = f"{name[:8]}…{name[word:]}"
        short[name] = text if len(text) <= _LONGEST_NAME else text[: _LONGEST_NAME - 1] + "…"
    uses = Counter(short.values())
    return {
        name: text if uses[text] == 1 else f"{text[: _LONGEST_NAME - 6]}… #{place}"
        for place, (name, text) in enumerate(short.items(), 1)
    }
