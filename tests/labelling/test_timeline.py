import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from naghma.classify import smoothing
from naghma.corpus.labels import Labels
from naghma.corpus.passages import APPLAUSE, MUSIC, SILENCE, SPEECH, Corpus
from naghma.embed.embeddings import Embeddings
from naghma.labelling.conclusion import conclude
from naghma.labelling.scoring import ChunkScores
from naghma.labelling.timeline import Timeline
from naghma.settings.sections import Settings


def forward_backward(evidence, persistence):
    moves = persistence * np.eye(3) + (1 - persistence) / 3
    forward, backward = [evidence[0]], [np.ones(3)]
    for ahead, behind in zip(evidence[1:], evidence[:0:-1], strict=True):
        forward.append(forward[-1] @ moves * ahead)
        backward.insert(0, moves @ (behind * backward[0]))
    return np.multiply(forward, backward)


@given(st.lists(st.integers(1, 7), min_size=1, max_size=4), st.sampled_from([0, 0.5, 0.95]))
def test_smoothing_is_a_plain_forward_backward_pass(lengths, persistence):
    rng = np.random.default_rng(lengths)
    recordings, heard = 2 * np.repeat(np.arange(len(lengths)), lengths), rng.random((sum(lengths), 1)) > 0.2
    scores = rng.dirichlet(np.ones(3), len(recordings)) * heard
    parts = np.split(np.where(heard, scores, 1) ** smoothing._EVIDENCE_POWER, np.cumsum(lengths)[:-1])
    expected = np.vstack([forward_backward(part, persistence) for part in parts]) ** (1 / smoothing._EVIDENCE_POWER)
    found = smoothing.smoothed_scores(
        scores.astype(np.float32), recordings, np.ones(len(scores)), persistence=persistence
    )
    np.testing.assert_allclose(found, heard * expected / expected.sum(axis=1, keepdims=True), atol=1e-5)


def concluded(*recordings, task="instrument"):
    """A letter a second: a and b are predicted, A and B are given, ? has no evidence, s speech, c claps, . silence."""
    marks = np.array(list("".join(recordings)))
    kinds = np.select([marks == "s", marks == "c", marks == "."], [SPEECH, APPLAUSE, SILENCE], MUSIC)
    table = pd.DataFrame({"file": recordings, "key": recordings, "seconds": map(len, recordings)})
    found = [
        (row, *part.span()) for row, own in enumerate(recordings) for part in re.finditer(r"[^sc.]([^sc]*[^sc.])?", own)
    ]
    pieces = pd.DataFrame(found, columns=["recording", "start_s", "end_s"], dtype=int).assign(tonic_hz=np.nan)
    corpus = Corpus(table.assign(duration_s=table["seconds"] - 0.5), kinds, pieces, 1, False, None)
    given, music = np.select([marks == "A", marks == "B"], [0, 1], -1), kinds == MUSIC
    leading = np.array([0 if "A" in own else 1 if "B" in own else -1 for own in recordings])
    labels = Labels(["a", "b"], given, given[music], leading, np.arange(len(recordings)))
    scores = (np.char.lower(marks[music])[:, None] == np.array(["a", "b"])).astype(np.float32)
    timeline = Timeline(corpus, labels, ChunkScores(scores, scores, scores))
    return conclude(timeline, lambda passages, _: (passages.scores.max(axis=1), 0), Embeddings({}), Settings(task=task))


@pytest.mark.parametrize(
    ("marks", "expected"),
    [
        ("aabb", [(0, 2, "a", "sure"), (2, 3.5, "b", "sure")]),
        (".a..a.", [(0, 5.5, "a", "sure")]),
        ("a...a", [(0, 1, "a", "sure"), (4, 4.5, "a", "sure")]),
        ("aAAa", [(0, 1, "a", "sure"), (1, 3, "a", "given"), (3, 3.5, "a", "sure")]),
        ("...ssb...", [(3, 5, "speech", "speech"), (5, 6, "b", "sure")]),
        ("accs.", [(0, 1, "a", "sure"), (1, 3, "applause", "applause"), (3, 4.5, "speech", "speech")]),
        ("..", []),
    ],
)
def test_equal_neighbours_merge_and_short_rests_are_bridged(marks, expected):
    segments = concluded("a", marks, "aa").segments.set_index("file").drop(["a", "aa"])
    assert list(segments[["start_s", "end_s", "label", "status"]].itertuples(index=False)) == expected


def test_only_speech_and_none_leave_the_label_empty():
    recordings = concluded("BB", "aa", "aab", "ss.", "..", "??").recordings
    assert recordings[["label", "status"]].to_numpy().tolist() == [
        ["b", "given"],
        ["a", "sure"],
        ["a", "unsure"],
        ["", "speech"],
        ["", "none"],
        ["", "none"],
    ]


def test_a_recording_is_given_only_where_its_labels_cover_it_and_scores_each_of_them():
    labelling = concluded("Abbbbbbb", "AAAB")
    assert labelling.recordings[["label", "status"]].to_numpy().tolist() == [["b", "unsure"], ["a", "given"]]
    np.testing.assert_allclose(labelling.scores["propagation"], [[1 / 8, 7 / 8], [3 / 4, 1 / 4]])


@pytest.mark.parametrize(("task", "ends"), [("instrument", [5, 8.5]), ("mode", [3, 5, 8.5])])
def test_speech_parts_pieces_and_so_does_a_change_of_mode(task, ends):
    pieces = concluded("aaabbssa.", task=task).pieces
    assert pieces["end_s"].tolist() == ends
    assert pieces["piece"].tolist() == list(range(1, len(ends) + 1))
