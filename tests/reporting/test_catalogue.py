"""The workbook and the cue sheets, from a table of pieces."""

import io
import re
from datetime import timedelta
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl.utils.escape import unescape

from naghma.reporting.exports.cue import cue
from naghma.reporting.exports.workbook import workbook

NO_ROWS = pd.DataFrame(columns=["file", "reason"])
CONCERT = pd.DataFrame(
    {
        "file": "1974/a.flac",
        "piece": [1, 2, 3],
        "start_s": [30.0, 600.4, 3723.0],
        "end_s": [600.4, 3700.0, 7000.0],
        "ensemble": ["tabla; voice", 'the "ney"', ""],
        "ensemble_confidence": [0.9, 1.0, 0.0],
        "ensemble_status": ["sure", "given", "none"],
        "mode": ["Yaman", "شور", ""],
        "mode_confidence": [0.5, 0.75, np.nan],
        "mode_status": ["unsure", "sure", "none"],
        "tonic_hz": [138.6, 220.0, np.nan],
    }
)


def opened(pieces):
    [(_, content)] = workbook(pieces, NO_ROWS, {"Archive": "radio"})
    return openpyxl.load_workbook(io.BytesIO(content))


def test_the_workbook_has_a_row_a_piece_with_real_times():
    book = opened(CONCERT)
    header, first, _, last = (sheet := book["Catalogue"]).values
    times = [timedelta(seconds=seconds) for seconds in (30, 600.4, 570.4)]
    assert first == ("1974/a.flac", 1, *times, "tabla; voice", 0.9, "sure", "Yaman", 0.5, "unsure", 138.6, "C#")
    assert last[5:] == (None, None, "none", None, None, "none", None, None)
    assert header[:6] == ("File", "Piece", "Start", "End", "Length", "Ensemble")
    assert (sheet.freeze_panes, sheet.auto_filter.ref, sheet["C4"].number_format) == ("A2", "A1:M4", "[h]:mm:ss")
    assert sheet.column_dimensions["G"].width > len("Ensemble confidence")
    assert book.sheetnames == ["Catalogue", "About"]
    assert dict(book["About"].values)["Archive"] == "radio"


@pytest.mark.parametrize("text", ['=HYPERLINK("x")', "#N/A", "007", "6/8", "-", "@a", "a\x01b", "take_x0041_", " a "])
def test_text_stays_text(text):
    row = opened(CONCERT.assign(file=text, mode=text))["Catalogue"][2]
    assert [(unescape(row[place].value), row[place].data_type) for place in (0, 8)] == [(text, "s")] * 2


def test_a_workbook_may_have_one_task_and_no_piece():
    assert len(next(opened(CONCERT.iloc[:0, :7])["Catalogue"].values)) == 8


def test_a_cue_sheet_has_a_track_a_piece_and_gaps_between():
    [(name, text)] = cue(CONCERT, {"1974/a.flac": Path("/tapes/1974/a.flac")})
    assert (name, text[0]) == ("1974/a.flac.cue", "\ufeff")
    assert [line.strip() for line in text.split("\r\n") if "REM" not in line] == [
        *('TITLE "a"', 'FILE "/tapes/1974/a.flac" WAVE'),
        *("TRACK 01 AUDIO", 'TITLE "Yaman - tabla; voice"', "INDEX 00 00:00:00", "INDEX 01 00:30:00"),
        *("TRACK 02 AUDIO", "TITLE \"شور - the 'ney'\"", "INDEX 01 10:00:30"),
        *("TRACK 03 AUDIO", 'TITLE "Piece 3"', "INDEX 00 61:40:00", "INDEX 01 62:03:00", ""),
    ]


def test_a_recording_that_a_cue_sheet_cannot_name_is_linked():
    files = dict(cue(CONCERT.assign(file='x/12".wav'), {'x/12".wav': Path('/tapes/x/12".wav')}))
    assert files["x/12'.wav"] == Path('/tapes/x/12".wav')
    assert 'FILE "12\'.wav" WAVE' in files['x/12".wav.cue']


@given(st.integers(1, 250), st.sampled_from([0.001, 1, 500]), st.integers(0, 99))
def test_cue_sheets_keep_the_formats_rules(count, scale_s, seed):
    edges = np.cumsum(scale_s * np.random.default_rng(seed).integers(3, size=2 * count))
    pieces = CONCERT.iloc[[0] * count].assign(start_s=edges[::2], end_s=edges[1::2], mode="long\n" * 30)
    sheets, tracks = dict(cue(pieces, {"1974/a.flac": Path("/1974/a.flac")})), 0
    for text in sheets.values():
        numbers = re.findall(r"TRACK (\d+) AUDIO", text)
        times = [tuple(map(int, time)) for time in re.findall(r"INDEX 0[01] (\d\d+):(\d\d):(\d\d)\r", text)]
        assert numbers == [f"{number:02}" for number in range(1, 100)][: text.count("INDEX 01")]
        assert times == sorted({(0, 0, 0), *times})
        assert all(seconds < 60 and frames < 75 for _, seconds, frames in times)
        assert len(re.findall(r'TITLE "[^"\n]{1,80}"\r', text)) == len(numbers) + 1
        tracks += len(numbers)
    assert tracks == count
