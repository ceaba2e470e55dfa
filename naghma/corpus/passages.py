"""An archive cut into pieces and chunks. It holds no label.

Arrays "by second" run through all the recordings end to end, and `Corpus.offsets` says where each recording starts.
A recording's last second may be short.
"""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from naghma.catalog.records import load_table, save_tables
from naghma.classify.scores import pooled
from naghma.features.activity import TALK_SHARE, activity
from naghma.features.applause import find_applause
from naghma.features.pieces import find_pieces, find_scraps
from naghma.features.stored import Features
from naghma.store import write_json

SILENCE, MUSIC, SPEECH, APPLAUSE = range(4)
"""The values of `Corpus.kinds`."""
SET_ASIDE = {"speech": SPEECH, "applause": APPLAUSE}
"""The kinds that get no class, by their name in the timeline."""

_PIECES = {"recording": int, "start_s": int, "end_s": int, "tonic_hz": float}


@dataclass(frozen=True)
class Corpus:
    recordings: pd.DataFrame
    """One row a readable recording: `file`, `key`, `duration_s`, and `seconds`, which is that rounded up."""
    kinds: np.ndarray
    """By second, what it holds."""
    pieces: pd.DataFrame
    """In order, and together holding all the music: `recording` (a row of `recordings`), `start_s` and `end_s` (whole
    seconds), and `tonic_hz` (the given one, or NaN)."""
    chunk_s: int
    keeps_speech: bool
    """Whether speech is one of the classes, and so counts as music."""
    load: Callable[[str], Features]
    """Reads the features that belong to a content key."""
    cuts: tuple[int, ...] = ()
    """Further seconds at which a chunk starts."""
    keeps_applause: bool = False
    """As `keeps_speech`."""

    def features(self, recording: int) -> Features:
        return self.load(self.recordings["key"].iat[recording])

    def music(self, recording: int) -> np.ndarray:
        """Which seconds of one recording hold music."""
        return self.kinds[self.offsets[recording] : self.offsets[recording + 1]] == MUSIC

    @cached_property
    def offsets(self) -> np.ndarray:
        """(recordings + 1,)"""
        return np.append(0, self.recordings["seconds"].to_numpy().cumsum())

    @cached_property
    def recording_of_second(self) -> np.ndarray:
        return np.arange(len(self.recordings)).repeat(np.diff(self.offsets))

    @cached_property
    def chunk_of_second(self) -> np.ndarray:
        """By second, its row of `chunks`, or -1 where there is no music.

        A chunk starts at each multiple of `chunk_s` in a recording, with each piece, and at each of `cuts`.
        """
        music = np.flatnonzero(self.kinds == MUSIC)
        steps = (music - self.offsets[self.recording_of_second[music]]) // self.chunk_s
        starts = (np.diff(steps, prepend=-1) != 0) | (np.diff(self._piece_of(music), prepend=-1) != 0)
        chunks = np.full(len(self.kinds), -1)
        chunks[music] = (starts | np.isin(music, self.cuts)).cumsum() - 1
        return chunks

    @cached_property
    def chunks(self) -> pd.DataFrame:
        """In order: `recording`, `piece` (a row of `pieces`), `start_s`, `end_s`, and `music_s` (seconds of music)."""
        music = np.flatnonzero(self.kinds == MUSIC)
        _, firsts, counts = np.unique(self.chunk_of_second[music], return_index=True, return_counts=True)
        firsts, lasts = music[firsts], music[firsts + counts - 1]
        recordings = self.recording_of_second[firsts]
        times = {"start_s": firsts - self.offsets[recordings], "end_s": lasts + 1 - self.offsets[recordings]}
        return pd.DataFrame({"recording": recordings, "piece": self._piece_of(firsts), **times, "music_s": counts})

    @cached_property
    def content_ids(self) -> np.ndarray:
        """(recordings,) a number for each, which identical copies share."""
        return pd.factorize(self.recordings["key"])[0]

    def recording_means(self, values: np.ndarray) -> np.ndarray:
        """(recordings, columns) the mean of each one's chunks' `values`, weighted by their seconds of music."""
        recordings, seconds = self.chunks[["recording", "music_s"]].to_numpy(int).T
        return pooled(values, recordings, len(self.recordings), seconds)

    def take(self, rows: np.ndarray) -> "Corpus":
        """The corpus of the recordings at the sorted indices `rows`. It has no `cuts`."""
        pieces = self.pieces[self.pieces["recording"].isin(rows)].reset_index(drop=True)
        kinds = [self.kinds[self.offsets[row] : self.offsets[row + 1]] for row in rows]
        return replace(
            self,
            recordings=self.recordings.iloc[rows].reset_index(drop=True),
            kinds=np.concatenate([self.kinds[:0], *kinds]),
            pieces=pieces.assign(recording=np.searchsorted(rows, pieces["recording"])),
            cuts=(),
        )

    def batches(self, seconds: int) -> Iterator["Corpus"]:
        """The recordings that have music, in parts of about so many `seconds`."""
        rows = np.unique(self.pieces["recording"])
        return map(self.take, np.split(rows, np.flatnonzero(np.diff(self.offsets[rows] // seconds)) + 1)[: len(rows)])

    def save(self, folder: Path) -> None:
        """Write into `folder`, which exists."""
        save_tables(folder, {"recordings": self.recordings, "pieces": self.pieces})
        np.save(folder / "kinds.npy", self.kinds)
        about = {name: getattr(self, name) for name in ("chunk_s", "keeps_speech", "keeps_applause", "cuts")}
        write_json(folder / "corpus.json", about)

    @classmethod
    def read(cls, folder: Path, load: Callable[[str], Features]) -> "Corpus":
        recordings, pieces = load_table(folder, "recordings"), load_table(folder, "pieces")
        about = json.loads((folder / "corpus.json").read_bytes())
        return cls(recordings, np.load(folder / "kinds.npy"), pieces, load=load, **about)

    @classmethod
    def of_passage(cls, features: Features, music: np.ndarray, *, chunk_s: int) -> "Corpus":
        """A corpus of one piece, which is made of the seconds of `features` that `music` marks. At least one is."""
        recordings = pd.DataFrame({"file": [""], "key": "", "duration_s": features.duration_s, "seconds": len(music)})
        pieces = pd.DataFrame({"recording": [0], "start_s": 0, "end_s": len(music), "tonic_hz": np.nan})
        return cls(recordings, np.where(music, MUSIC, SILENCE), pieces, chunk_s, False, lambda _: features)

    def _piece_of(self, seconds: np.ndarray) -> np.ndarray:
        starts = self.offsets[self.pieces["recording"].to_numpy()] + self.pieces["start_s"].to_numpy()
        return np.searchsorted(starts, seconds, "right") - 1


def build_corpus(
    recordings: pd.DataFrame,
    tonics: pd.DataFrame,
    load: Callable[[str], Features],
    *,
    chunk_s: int,
    keeps_speech: bool,
    keeps_applause: bool = False,
    labelled: pd.DataFrame | None = None,
) -> Corpus:
    """Cut `recordings` (`file`, `key`). `tonics` holds the given ones: `file`, `start_s`, `end_s` and `tonic_hz`.

    `labelled` has passages (`file`, `start_s`, `end_s`) that a person has called music. One that was nearly all taken
    for speech or applause is music after all. One that merely opens with an announcement keeps it.
    """
    labelled = tonics[:0] if labelled is None else labelled
    bounds, labelled_rows = labelled[["start_s", "end_s"]].to_numpy(), labelled.groupby("file").indices
    given = tonics[["start_s", "end_s", "tonic_hz"]].to_numpy()
    rows_of, durations, kinds, pieces = tonics.groupby("file").indices, [], [], []
    for row, (file, key) in enumerate(zip(recordings["file"].tolist(), recordings["key"].tolist(), strict=True)):
        features = load(key)
        durations.append(features.duration_s)
        kinds.append(_kinds(features, keeps_speech=keeps_speech, keeps_applause=keeps_applause))
        for start_s, end_s in bounds[labelled_rows.get(file, [])]:
            own = kinds[-1][round(start_s) : round(min(end_s, len(kinds[-1])))]
            if (own > MUSIC).sum() >= TALK_SHARE * (own != SILENCE).sum():
                own[own > MUSIC] = MUSIC
        found = find_pieces(features, kinds[-1] == MUSIC, kinds[-1] > MUSIC, given[rows_of.get(file, [])])
        pieces += [(row, *piece) for piece in found]
    table = recordings[["file", "key"]].assign(duration_s=durations, seconds=[len(own) for own in kinds])
    return Corpus(
        table.reset_index(drop=True),
        np.concatenate(kinds),
        pd.DataFrame(pieces, columns=list(_PIECES)).astype(_PIECES),
        chunk_s,
        keeps_speech,
        load,
        keeps_applause=keeps_applause,
    )


def _kinds(features: Features, *, keeps_speech: bool, keeps_applause: bool) -> np.ndarray:
    """What each second of one recording holds."""
    sounding, speech = activity(features)
    cases = [speech & (not keeps_speech), find_applause(features) & (not keeps_applause), sounding]
    kinds = np.select(cases, [SPEECH, APPLAUSE, MUSIC], SILENCE).astype(np.int8)
    aside = np.flatnonzero(kinds > MUSIC)
    if len(aside):
        scraps = np.flatnonzero(find_scraps(kinds == MUSIC, kinds > MUSIC))
        kinds[scraps] = kinds[aside[np.rint(np.interp(scraps, aside, np.arange(len(aside)))).astype(int)]]
    return kinds
