import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from naghma.embed.vectors import Vectors
from naghma.review.passages import CHUNKS_PER_PASSAGE, covering_labels, cut_passages
from naghma.review.timeline import Segment, current_segments, lanes, stretches, within


def table(rows, *more):
    return pd.DataFrame(rows, columns=["start_s", "end_s", "label", *more])


@given(st.lists(st.lists(st.integers(1, 40), min_size=1, max_size=3), min_size=1, max_size=5), st.booleans())
def test_passages_part_the_chunks_and_never_cross_a_piece(recordings, whole_pieces):
    pieces = [(f"{row}.wav", size) for row, sizes in enumerate(recordings) for size in sizes]
    chunks = pd.DataFrame(
        [(file, piece) for piece, (file, size) in enumerate(pieces) for _ in range(size)], columns=["file", "piece"]
    )
    starts = 5 * chunks.groupby("file").cumcount()
    chunks = chunks.assign(start_s=starts, end_s=starts + 5)
    own = np.eye(len(pieces), dtype=np.float32)
    passages = cut_passages(chunks, Vectors(own[chunks["piece"]], own if whole_pieces else None))
    sizes = (passages.table["end_s"] - passages.table["start_s"]) / 5
    assert sizes.sum() == len(chunks)
    assert np.allclose(passages.vectors.max(axis=1), 1)
    assert len(sizes) == len(pieces) if whole_pieces else sizes.max() < 2 * CHUNKS_PER_PASSAGE
    assert (passages.table["whole"] == (passages.table.groupby("file")["file"].transform("size") == 1)).all()


def test_a_passage_takes_the_label_that_covers_most_of_it():
    passages = pd.DataFrame({"file": ["a", "a", "a", "b"], "start_s": [0, 10, 20, 0], "end_s": [10, 20, 30, 10]})
    labelled = table([(0, 4, "tar"), (4, 14, "ney"), (25, np.inf, "daf")]).assign(file="a")
    assert covering_labels(passages, labelled).tolist() == ["ney", "", "daf", ""]


def test_given_labels_lie_over_the_guesses_but_not_over_speech():
    guessed = table([(0, 10, "speech", "speech"), (10, 40, "tar", "sure"), (40, 60, "ney", "given")], "status")
    segments = current_segments(guessed, table([(0, 20, "oud"), (70, np.inf, "oud")]), 60, several=False)
    assert segments == [
        (0, 10, "speech", "speech"),
        (10, 20, "oud", "given"),
        (20, 40, "tar", "sure"),
        (40, 60, "ney", "unsure"),
    ]
    assert stretches(within(segments, 5, 30)) == [Segment(10, 20, "oud"), Segment(20, 30, "tar")]


def test_instruments_that_play_together_have_a_lane_each_and_one_label():
    guessed = table([(0, 40, "voice", "sure"), (20, 60, "tabla", "sure")], "status")
    segments = current_segments(guessed, table([(50, np.inf, "tabla; tanpura")]), 60, several=True)
    assert [[each[:2] for each in lane] for lane in lanes(segments, several=True)] == [
        [(20, 50), (50, 60)],
        [(50, 60)],
        [(0, 40)],
    ]
    assert [each[1:3] for each in stretches(segments)] == [
        (20, "voice"),
        (40, "tabla; voice"),
        (50, "tabla"),
        (60, "tabla; tanpura"),
    ]
