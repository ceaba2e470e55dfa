import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from naghma.auditing.calibration import calibrate
from naghma.labelling.verdicts import segments, verdicts
from naghma.training import timeline


def forward_backward(evidence, persistence):
    moves = persistence * np.eye(3) + (1 - persistence) / 3
    forward, backward = [evidence[0]], [np.ones(3)]
    for ahead, behind in zip(evidence[1:], evidence[:0:-1], strict=True):
        forward.append(forward[-1] @ moves * ahead)
        backward.insert(0, moves @ (behind * backward[0]))
    return np.multiply(forward, backward)


@given(st.lists(st.integers(1, 7), min_size=1, max_size=4), st.sampled_from([0, 0.5, 0.95]))
def test_steadying_is_a_plain_forward_backward_pass(lengths, persistence):
    rng = np.random.default_rng(lengths)
    recordings, heard = 2 * np.repeat(np.arange(len(lengths)), lengths), rng.random((sum(lengths), 1)) > 0.2
    scores = rng.dirichlet(np.ones(3), len(recordings)) * heard
    parts = np.split(np.where(heard, scores, 1) ** timeline._TEMPER, np.cumsum(lengths)[:-1])
    expected = np.vstack([forward_backward(part, persistence) for part in parts]) ** (1 / timeline._TEMPER)
    found = timeline.steadied(scores.astype(np.float32), recordings, persistence=persistence)
    np.testing.assert_allclose(found, heard * expected / expected.sum(axis=1, keepdims=True), atol=1e-5)


@pytest.mark.parametrize(
    ("heard", "expected"),
    [
        ("aabb", [(0, 2, "a"), (2, 3.5, "b")]),
        (".a..a.", [(0, 5.5, "a")]),
        ("a...a", [(0, 1, "a"), (4, 4.5, "a")]),
        ("...ssb...", [(3, 5, "speech"), (5, 6, "b")]),
        ("..", []),
    ],
)
def test_equal_neighbours_merge_and_short_rests_are_bridged(heard, expected):
    marks = np.array(list(heard))
    arguments = len(heard) - 0.5, (marks == "b").astype(int), np.full(len(heard), 0.5), ["a", "b"]
    rows = segments("file", *arguments, music=np.isin(marks, ["a", "b"]), speech=marks == "s")
    assert rows == [("file", *row, 1 if row[2] == "speech" else 0.5) for row in expected]


def test_only_speech_and_none_leave_the_label_empty():
    scores, confidence = np.array([[1, 0], [0, 0], [1, 0], [0, 1], [0, 0], [0, 0]]), np.array([0, 0, 0.9, 0.8, 1, 1])
    given, spoken = np.array([1, 0, -1, -1, -1, -1]), np.array([0, 1, 0, 0, 1, 0], bool)
    assert verdicts(scores, confidence, ["NA", "007"], given=given, spoken=spoken, sure=0.9).to_numpy().tolist() == [
        ["007", 1, "given"],
        ["NA", 1, "given"],
        ["NA", 0.9, "sure"],
        ["007", 0.8, "unsure"],
        ["", 0, "speech"],
        ["", 0, "none"],
    ]


def test_calibration_finds_the_true_curve_and_survives_few_answers():
    rng = np.random.default_rng(0)
    margins = rng.uniform(0, 6, 20_000)
    assert calibrate(margins, rng.random(20_000) < expit(0.9 * margins - 2)) == pytest.approx([0.9, -2], abs=0.1)
    for count in (0, 3):
        slope, intercept = calibrate(margins[:count], np.ones(count))
        assert slope > 0
        assert expit(intercept) < 0.8
