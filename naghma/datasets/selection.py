"""A source's options, applied to its recordings: which are kept, what they are called, and which side they are on."""

import pandas as pd

from naghma.catalog.cells import tidy
from naghma.datasets.dataset import Contents
from naghma.errors import SettingsError, nearest_name
from naghma.settings.studies import Source
from naghma.store import value_key


def choose(contents: Contents, source: Source) -> Contents:
    """The recordings that `parts`, `classes` and `per_class` keep. Those with no label of any kind always stay."""
    listing, spans = contents.listing, contents.spans
    known = {*listing.label, *spans.label, *(name for truth in listing.truth for name in truth.split("|"))} - {""}
    for name in (*source.classes, *source.class_map):
        refuse_unknown_class(tidy(name), known)
    if source.parts:
        listing = listing[listing.split.isin(source.parts)]
        if listing.empty:
            raise SettingsError(f"it has no official part called {' or '.join(source.parts)}")
    if source.classes:
        wanted = {tidy(name) for name in source.classes}
        bare = (listing.label == "") & (listing.truth == "") & ~listing.file.isin(spans.file[spans.label != ""])
        spans = spans[spans.label.isin({*wanted, ""})]
        listing = listing.assign(
            label=listing.label.where(listing.label.isin(wanted), ""),
            truth=listing.truth.map(lambda truth: "|".join(name for name in truth.split("|") if name in wanted)),
        )
        timed = listing.file.isin(spans.file[spans.label != ""])
        listing = listing[bare | (listing.label != "") | (listing.truth != "") | timed]
        if listing.empty:
            raise SettingsError("none of the recordings in its 'parts' is of its 'classes'")
    if source.per_class:
        # Drawn by name, so that a larger limit keeps what a smaller one kept, and their features with them.
        drawn = listing.sort_values("file", key=lambda files: files.map(value_key))
        classes = drawn.label.where(drawn.label != "", drawn.truth)
        place = drawn.groupby([drawn.split, classes]).cumcount()
        listing = drawn[(classes == "") | (place < source.per_class)].sort_values("file")
    return Contents(listing, spans[spans.file.isin(listing.file)], contents.notes)


def refuse_unknown_class(name: str, known: set[str]) -> None:
    if name not in known:
        nearest = nearest_name(name, sorted(known))
        raise SettingsError(f"it has no class '{name}'" + (f"; the nearest is '{nearest}'" if nearest else ""))


def adapt(contents: Contents, source: Source) -> Contents:
    """`contents` in the study's vocabulary, and on the side that the source's role gives it."""
    names = {tidy(old): tidy(new) for old, new in source.class_map.items()}

    def renamed(labels: pd.Series) -> pd.Series:
        return labels.map(lambda label: names.get(label, label))

    listing = contents.listing.assign(
        source=source.called,
        label=renamed(contents.listing.label),
        truth=contents.listing.truth.map(
            lambda truth: "|".join(dict.fromkeys(names.get(name, name) for name in truth.split("|")))
        ),
        split=contents.listing.split.replace("dev", "train"),
    )
    spans = contents.spans.assign(label=renamed(contents.spans.label))
    if source.role == "unlabelled":
        hidden = listing.truth.where(listing.truth != "", listing.label)
        listing, spans = listing.assign(label="", truth=hidden, split="", fold=float("nan")), spans[spans.label == ""]
    elif source.role != "own":
        listing = listing.assign(split=source.role, fold=float("nan"))
    elif source.name != "archive" and not (listing.split == "test").any():
        # A dataset's split is no use without its test part, so a holdout is drawn instead.
        listing = listing.assign(split="")
    return Contents(listing, spans, contents.notes)
