import numpy as np
import pytest

from naghma.errors import AudioError
from naghma.features.pitch import PITCH_RATE, read_pitch_track


@pytest.mark.parametrize("hop", [0.0029, 0.01, 0.023, 0.1])
@pytest.mark.parametrize(
    ("heading", "row"),
    [
        ("", "{}\t{}\n"),
        ("", " {}  {}\r\n"),
        ("\ufefftime,frequency,confidence\n", "{},{},0.9\n"),
        ("# a\n", "{}; {}\n"),
    ],
)
def test_a_pitch_file_is_read_onto_the_grid(tmp_path, hop, heading, row):
    path = tmp_path / "a.pitch"
    path.write_text(heading + "".join(row.format(s, 200 + 100 * s) for s in np.arange(0, 2, hop)), encoding="utf-8")
    found = read_pitch_track(path)
    assert abs(len(found) - 2 * PITCH_RATE) <= 1 + hop * PITCH_RATE
    np.testing.assert_allclose(found, 200 + 100 * np.arange(len(found)) / PITCH_RATE, atol=51 * hop)


def test_gaps_and_values_that_are_not_pitches_are_unvoiced(tmp_path):
    path = tmp_path / "a.pitch"
    path.write_text("0,\n0.02,-220\n0.04,nan\n0.06,inf\n0.08,220\n0.1,221\n0.2,330\n")
    assert read_pitch_track(path).tolist() == [0, 0, 0, 0, 220, 221, 0, 0, 0, 0, 330]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "fewer than two rows"),
        (b"0 220\n", "fewer than two rows"),
        (b"0 220\n0.01 high\n", "two numbers"),
        (b"\xff\xfb\x90\x00" * 50, "two numbers"),
        (b"0\n0\n220.1\n220.4\n", "two numbers"),
        (b"0 220\n0.02 220\n0.01 220\n", "backwards at row 3"),
        (b"0 220\n10 220\n20 220\n", "not seconds"),
        (b"0 220\n0.01 220\n0.02 220\n1e12 220\n", "not seconds"),
    ],
)
def test_a_bad_pitch_file_is_refused_with_its_fault(tmp_path, content, message):
    (tmp_path / "a.pitch").write_bytes(content)
    with pytest.raises(AudioError, match=message):
        read_pitch_track(tmp_path / "a.pitch")


def test_a_missing_pitch_file_is_refused(tmp_path):
    with pytest.raises(AudioError, match="cannot be opened"):
        read_pitch_track(tmp_path / "a.pitch")
