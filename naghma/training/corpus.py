"""A catalogue joined with its features: all that training may see. Held-out labels do not get in."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from naghma.catalog.records import Catalog
from naghma.errors import InputError
from naghma.features.activity import TALK_SHARE, activity, by_window
from naghma.features.stored import Features
from naghma.settings.features import Features as Settings

CROWDED = "a chunk takes one label, so timed labels that lie close together need a lower features.chunk_s"


@dataclass(frozen=True)
class Corpus:
    classes: list[str]
    recordings: pd.DataFrame
    """One row a readable recording: `file`, `key`, `duration_s`, `tonic_hz` (given, or NaN), `group` (a number) and
    `label` (an index into `classes`, or -1). A recording with timed labels has the one that covers most time."""
    music: list[np.ndarray]
    """For each recording, which slices hold music: neither silence nor speech. There may be none."""
    speech: list[np.ndarray]
    chunks: pd.DataFrame
    """One row a chunk that holds music, in order: `recording` (a row of `recordings`), `start_s`, `end_s` (whole
    seconds), `music_s` and `label`, which follows timed labels and is -1 outside them."""
    folder: Path
    labels_speech: bool = False
    """Whether speech is one of the classes. If so it counts as music, and `speech` marks nothing."""
    timed: dict[int, np.ndarray] = field(default_factory=dict)
    """For each recording that has timed labels, the class of each slice, or -1."""

    def features(self, recording: int) -> Features:
        """Read one recording's features from disk."""
        return Features.load(self.folder, self.recordings["key"].iat[recording])

    @property
    def owners(self) -> np.ndarray:
        """(chunks,) a number for each chunk's recording, which copies share."""
        return pd.factorize(self.recordings["key"])[0][self.chunks["recording"]]


def build_corpus(catalog: Catalog, skipped: pd.DataFrame, folder: Path, settings: Settings) -> Corpus:
    """Join `catalog` with the features in `folder`, leaving out the `skipped` files."""
    table = catalog.recordings[~catalog.recordings["file"].isin(skipped["file"])].reset_index(drop=True)
    if table.empty:
        raise InputError("no recording can be used; {}: {}".format(*pd.concat([skipped, catalog.skipped]).iloc[0]))
    taught = table["split"] == "train"
    spans = catalog.spans[catalog.spans["file"].isin(table.loc[taught, "file"])]
    names = {*table.loc[taught, "label"], *spans["label"]}

    durations, masks = [], []
    for key in table["key"].tolist():
        features = Features.load(folder, key)
        durations.append(features.duration_s)
        masks.append(activity(features))
    sounding, speech = (list(own) for own in zip(*masks, strict=True))
    if settings.speech_class and any(speech[row].any() for row in np.flatnonzero(taught)):
        names.add(settings.speech_class)
    classes = sorted(names)
    numbers = {name: number for number, name in enumerate(classes)}
    recordings = table[["file", "key", "tonic_hz"]].assign(
        duration_s=durations,
        group=pd.factorize(table["group"])[0],
        label=table["label"].where(taught).map(numbers).fillna(-1).astype(int),
    )
    labels = _slice_labels(recordings, spans, numbers, sounding)

    if settings.speech_class in numbers:
        labels = [
            np.where(said & (own >= 0), numbers[settings.speech_class], own)
            for said, own in zip(speech, labels, strict=True)
        ]
    labels_speech = settings.speech_class in numbers or _speech_is_a_class(classes, labels, sounding, speech)
    if labels_speech:
        speech = [np.zeros_like(mask) for mask in speech]
    music = [heard & ~said for heard, said in zip(sounding, speech, strict=True)]
    chunks = cut_chunks(music, settings.chunk_s)
    chunks["label"] = _chunk_labels(labels, music, settings.chunk_s)
    timed = {row: labels[row] for row in np.flatnonzero(recordings["file"].isin(spans["file"])).tolist()}
    _check_classes(classes, chunks, timed=bool(timed))
    return Corpus(classes, recordings, music, speech, chunks, folder, labels_speech, timed)


def cut_chunks(music: list[np.ndarray], chunk_s: int) -> pd.DataFrame:
    """The chunks that hold music: `recording`, `start_s`, `end_s` and `music_s`."""
    seconds = [by_window(mask, chunk_s).sum(axis=1) for mask in music]
    counts = [len(own) for own in seconds]
    starts = chunk_s * np.concatenate([np.arange(count) for count in counts])
    chunks = pd.DataFrame(
        {
            "recording": np.repeat(np.arange(len(music)), counts),
            "start_s": starts,
            "end_s": np.minimum(starts + chunk_s, np.repeat([len(mask) for mask in music], counts)),
            "music_s": np.concatenate(seconds),
        }
    )
    return chunks[chunks["music_s"] > 0].reset_index(drop=True)


def _slice_labels(
    recordings: pd.DataFrame, spans: pd.DataFrame, numbers: dict[str, int], sounding: list[np.ndarray]
) -> list[np.ndarray]:
    """For each recording, the class of each slice, or -1."""
    labels = [np.full(len(mask), label, np.int16) for mask, label in zip(sounding, recordings["label"], strict=True)]
    rows = pd.Index(recordings["file"]).get_indexer(spans["file"])
    for row in np.unique(rows):
        labels[row][:] = -1
    for row, (file, start_s, end_s, label) in zip(rows, spans.itertuples(index=False), strict=True):
        duration_s = recordings["duration_s"].iat[row]
        if start_s >= duration_s:
            raise InputError(f"{file} lasts {duration_s:.1f} s, but its label '{label}' starts at {start_s:g} s")
        # The slices that the label mostly covers, and at least one.
        end_s = np.fmin(end_s, len(labels[row]))
        first = min(round(start_s), int((start_s + end_s) / 2))
        labels[row][first : max(round(end_s), first + 1)] = numbers[label]
    return labels


def _chunk_labels(labels: list[np.ndarray], music: list[np.ndarray], chunk_s: int) -> np.ndarray:
    """A chunk takes the label that covers half its music. A briefer label takes the chunk it covers most, if free."""
    found = []
    for own, mask in zip(labels, music, strict=True):
        seconds = by_window(mask, chunk_s).sum(axis=1)
        chosen = np.full(len(seconds), -1)
        covers = {
            label: by_window(mask & (own == label), chunk_s).sum(axis=1) for label in np.unique(own[mask & (own >= 0)])
        }
        for label, covered in covers.items():
            chosen[(2 * covered >= seconds) & (covered > 0) & (chosen < 0)] = label
        for label, covered in covers.items():
            if label not in chosen:
                chosen[(covered == covered.max()) & (chosen < 0)] = label
        found.append(chosen[seconds > 0])
    return np.concatenate(found)


def _speech_is_a_class(
    classes: list[str], labels: list[np.ndarray], sounding: list[np.ndarray], speech: list[np.ndarray]
) -> bool:
    """Whether the user labels speech. That is told from the examples, so the class may be named in any language.

    An example counts only if it is nearly all speech: music that opens with a long announcement is still music.
    """
    examples, talks = np.zeros((2, len(classes)))
    for own, heard, said in zip(labels, sounding, speech, strict=True):
        for label in np.unique(own[heard & (own >= 0)]):
            examples[label] += 1
            talks[label] += said[heard & (own == label)].mean() >= TALK_SHARE
    return bool((talks > examples / 3).any()) or any(name.lower() == "speech" for name in classes)


def _check_classes(classes: list[str], chunks: pd.DataFrame, *, timed: bool) -> None:
    heard = set(chunks["label"].tolist()) - {-1}
    if len(heard) < 2:
        having = f"only '{classes[heard.pop()]}' has one" if heard else "there is none"
        advice = f"; {CROWDED}" if timed else ""
        raise InputError(f"at least two classes need a labelled recording with music in it, and {having}{advice}")
