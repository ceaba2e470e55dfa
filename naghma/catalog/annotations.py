"""Labels and tonics as annotations: passages of a recording that do not overlap."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd

from naghma.catalog.records import ANNOTATIONS, Catalog, with_columns

OTHERS = "Others"


class Part(NamedTuple):
    """A passage. A recording is a list of parts that covers 0 to infinity, with an empty label where it has none."""

    start_s: float = 0.0
    end_s: float = math.inf
    label: str = ""
    tonic_hz: float | None = None


def annotations_of(listing: pd.DataFrame, spans: pd.DataFrame) -> pd.DataFrame:
    """One table (`ANNOTATIONS`) from a listing's labels and tonics and from timed ones, which win where they lie."""
    listing, spans = (with_columns(table, ANNOTATIONS) for table in (listing, spans))
    # The listing's label of a recording with timed labels only repeats the longest of them.
    listing.loc[listing["file"].isin(spans.loc[spans["label"] != "", "file"]), "label"] = ""
    listing = listing[(listing["label"] != "") | listing["tonic_hz"].notna()]
    timed = listing["file"].isin(spans["file"])
    return concatenated(listing[~timed], table_of(parts_of(pd.concat([listing[timed], spans]))))


def parts_of(annotations: pd.DataFrame) -> dict[str, list[Part]]:
    """Each recording's parts. Where rows overlap, the later one's label or tonic holds."""
    parts: dict[str, list[Part]] = defaultdict(lambda: [Part()])
    for file, start_s, end_s, label, tonic_hz in zip(
        *(annotations[name].tolist() for name in ANNOTATIONS), strict=True
    ):
        tonic_hz = None if math.isnan(tonic_hz) else tonic_hz
        parts[file] = overlaid(parts[file], start_s, end_s, label=label or None, tonic_hz=tonic_hz)
    return dict(parts)


def overlaid(
    parts: Sequence[Part], start_s: float, end_s: float, *, label: str | None, tonic_hz: float | None = None
) -> list[Part]:
    """`parts` with this label and this tonic between the two times. None leaves either as it was."""
    result: list[Part] = []
    for part in parts:
        first, last = max(part.start_s, start_s), min(part.end_s, end_s)
        if first >= last:
            result.append(part)
            continue
        inside = Part(first, last, part.label if label is None else label, tonic_hz or part.tonic_hz)
        pieces = (part._replace(end_s=first), inside, part._replace(start_s=last))
        result += [piece for piece in pieces if piece.start_s < piece.end_s]
    return result


def table_of(recordings: Mapping[str, Iterable[Part]]) -> pd.DataFrame:
    """The parts that have a label or a tonic, as annotations. Neighbours that say the same are joined."""
    rows = []
    for file, parts in recordings.items():
        merged: list[Part] = []
        for part in parts:
            if merged and (merged[-1].label, merged[-1].tonic_hz) == (part.label, part.tonic_hz):
                part = part._replace(start_s=merged.pop().start_s)
            merged.append(part)
        rows += [(file, *part) for part in merged if part.label or part.tonic_hz]
    return with_columns(pd.DataFrame(rows, columns=list(ANNOTATIONS)), ANNOTATIONS)


def concatenated(*tables: pd.DataFrame) -> pd.DataFrame:
    """Tables about different recordings as one, sorted by `file`. A recording's rows keep their order."""
    return pd.concat(tables).sort_values("file", kind="stable", ignore_index=True)


def with_hidden_labels(catalog: Catalog, files: Collection[str], answered: Collection[str]) -> Catalog:
    """`catalog` without the labels of `files`. The `answered` keep theirs, but lose it if the answer is taken back."""

    def hidden(recordings: pd.DataFrame, annotations: pd.DataFrame, files: Collection[str]) -> dict[str, Any]:
        recordings = recordings.copy()
        columns = ["label", "original_label", "split", "hidden"]
        recordings.loc[recordings["file"].isin(files), columns] = "", "", "unlabelled", True
        labels = annotations["label"].mask(annotations["file"].isin(files), "")
        annotations = annotations.assign(label=labels)[(labels != "") | annotations["tonic_hz"].notna()]
        return {"recordings": recordings, "annotations": annotations.reset_index(drop=True)}

    before = catalog.baseline
    baseline = replace(before, **hidden(before.recordings, before.annotations, {*files, *answered}))
    return replace(catalog, **hidden(catalog.recordings, catalog.annotations, files), baseline=baseline)


def with_others(labels: pd.Series, classes: Sequence[str]) -> pd.Series:
    """`labels` with `OTHERS` for each that is not among `classes`, unless there are none. "|" joins several labels."""
    if not classes:
        return labels
    kept = {"", *classes}
    several = (text.split("|") for text in labels.tolist())
    folded = ["|".join(dict.fromkeys(label if label in kept else OTHERS for label in own)) for own in several]
    return pd.Series(folded, labels.index, str)
