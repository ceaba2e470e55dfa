"""A catalogue's annotations as class indices by second, chunk and recording. Held-out labels are excluded."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from naghma.catalog.records import Catalog
from naghma.corpus.passages import MUSIC, SET_ASIDE, SILENCE, SPEECH, Corpus
from naghma.errors import InputError
from naghma.features.activity import TALK_SHARE, activity


@dataclass(frozen=True)
class Labels:
    """Every label is an index into `classes`, or -1 for none."""

    classes: list[str]
    seconds: np.ndarray
    """By second of the corpus."""
    chunks: np.ndarray
    """(chunks,)"""
    recordings: np.ndarray
    """(recordings,) the label that covers most of each."""
    groups: np.ndarray
    """(recordings,) a number for each one's group."""
    lists: bool = False
    """Whether each of `classes` is a whole list of instruments, as for the task `ensemble`."""


def given_labels(corpus: Corpus, catalog: Catalog, *, speech_class: str = "", known: tuple[str, ...] = ()) -> Labels:
    """The labels that may be trained on. Speech under a label gets `speech_class`, if that is set and speech is kept.

    The classes are the `known` ones, and then the catalogue's others in order.
    """
    files, listed = pd.Index(corpus.recordings["file"]), catalog.recordings.set_index("file")
    listed = listed.reindex(files)
    table = catalog.annotations.assign(row=files.get_indexer(catalog.annotations["file"]))
    table = table[(table["label"] != "") & (table["row"] >= 0)]
    table = table[(listed["split"] == "train").to_numpy()[table["row"]]]
    duration_s = corpus.recordings["duration_s"].to_numpy()[table["row"]]
    late = table["start_s"] >= duration_s
    if (refused := late & (table["end_s"] < np.inf)).any():
        file, label, start_s = table.loc[refused, ["file", "label", "start_s"]].iloc[0]
        raise InputError(
            f"{file} lasts {duration_s[refused][0]:.1f} s, but its label '{label}' starts at {start_s:g} s"
        )
    table = table[~late]
    relabels_speech = bool(speech_class) and corpus.keeps_speech
    classes = [*known, *sorted({*table["label"].unique(), *[speech_class] * relabels_speech} - {*known})]
    rows, numbers = table["row"].to_numpy(), pd.Index(classes).get_indexer(table["label"])
    starts, ends = table["start_s"].to_numpy(), np.minimum(table["end_s"].to_numpy(), np.diff(corpus.offsets)[rows])
    # The seconds that a label mostly covers, and at least one.
    firsts = np.minimum(np.rint(starts), (starts + ends) // 2).astype(int) + corpus.offsets[rows]
    afters = np.maximum(np.rint(ends).astype(int) + corpus.offsets[rows], firsts + 1)
    seconds = np.full(len(corpus.kinds), -1, np.int16)
    for first, after, number in zip(firsts.tolist(), afters.tolist(), numbers.tolist(), strict=True):
        seconds[first:after] = number
    recordings = np.full(len(files), -1)
    covered = _covered(corpus.recording_of_second, seconds).drop_duplicates("id")
    recordings[covered["id"]] = covered["label"]
    for row in np.unique(rows) if relabels_speech else ():
        own = seconds[corpus.offsets[row] : corpus.offsets[row + 1]]
        own[activity(corpus.features(row))[1] & (own >= 0)] = classes.index(speech_class)
    groups = pd.factorize(listed["group"].fillna(pd.Series(files, files)))[0]
    return Labels(classes, seconds, _chunk_labels(corpus, seconds), recordings, groups, catalog.task == "ensemble")


def speech_is_a_class(corpus: Corpus, labels: Labels, speech_class: str) -> bool:
    """`is_a_class` for speech, which `features.speech_class` can also make a class."""
    spoken = ((labels.seconds >= 0) & (corpus.kinds == SPEECH)).any()
    return speech_class in labels.classes or bool(speech_class and spoken) or is_a_class("speech", corpus, labels)


def is_a_class(kind: str, corpus: Corpus, labels: Labels) -> bool:
    """Whether one of the user's classes is `kind`, a key of `SET_ASIDE`.

    That is so if a class has that name, or if its examples were detected as that kind. An example counts only if it is
    nearly all of that kind: music that opens with a long announcement is still music. More than a third of the class's
    examples must count, and not just one of two, which may be a false alarm.
    """
    rows = np.flatnonzero((labels.seconds >= 0) & (corpus.kinds != SILENCE))
    of_kind = pd.Series(corpus.kinds[rows] == SET_ASIDE[kind])
    examples = of_kind.groupby([labels.seconds[rows], corpus.recording_of_second[rows]]).mean() >= TALK_SHARE
    found, counts = examples.groupby(level=0).sum(), examples.groupby(level=0).size()
    return bool(((3 * found > counts) & (found >= counts.clip(upper=2))).any()) or kind in map(
        str.lower, labels.classes
    )


def _covered(ids: np.ndarray, labels: np.ndarray) -> pd.DataFrame:
    """`id`, `label` and `seconds`, for each pair that occurs, the longest first."""
    known, count = labels >= 0, int(labels.max(initial=0)) + 1
    pairs, seconds = np.unique(ids[known] * count + labels[known], return_counts=True)
    table = pd.DataFrame({"id": pairs // count, "label": pairs % count, "seconds": seconds})
    return table.sort_values("seconds", ascending=False, kind="stable")


def _chunk_labels(corpus: Corpus, seconds: np.ndarray) -> np.ndarray:
    """A chunk takes the label that covers half its music. A briefer label takes the chunk it covers most, if free."""
    music, chunks = corpus.kinds == MUSIC, np.full(len(corpus.chunks), -1)
    covered = _covered(corpus.chunk_of_second[music], seconds[music])
    covered["recording"] = corpus.chunks["recording"].to_numpy()[covered["id"]]
    won = (2 * covered["seconds"] >= corpus.chunks["music_s"].to_numpy()[covered["id"]]) & ~covered.duplicated("id")
    chunks[covered.loc[won, "id"]] = covered.loc[won, "label"]
    brief = ~won.groupby([covered["recording"], covered["label"]]).transform("any") & (chunks[covered["id"]] < 0)
    brief = covered[brief].drop_duplicates(["recording", "label"]).drop_duplicates("id")
    chunks[brief["id"]] = brief["label"]
    return chunks
