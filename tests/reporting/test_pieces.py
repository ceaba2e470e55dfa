"""Joining the pieces of several tasks."""

from types import SimpleNamespace

import numpy as np
import pandas as pd

from naghma.labelling.result import PIECES, SEGMENTS
from naghma.reporting.pieces import pieces_table


def labelling(pieces, segments):
    rows = [(file, 1, *rest) for file, *rest in pieces]
    return SimpleNamespace(pieces=pd.DataFrame(rows, columns=PIECES), segments=pd.DataFrame(segments, columns=SEGMENTS))


def test_a_change_of_raga_parts_a_piece_and_each_part_has_its_own_instruments():
    ensemble = labelling(
        [("a", 0.0, 200.0, "tabla; voice", 0.98, "sure", np.nan), ("b", 0.0, 60.0, "tabla", 1.0, "given", np.nan)],
        [("a", 0.0, 200.0, "voice", 0.99, "sure"), ("a", 98.0, 200.0, "tabla", 0.9, "unsure")],
    )
    mode = labelling(
        [
            ("a", 2.0, 100.0, "Yaman", 1.0, "given", 140.0),
            ("a", 100.0, 197.0, "Todi", 0.8, "unsure", 150.0),
            ("a", 197.0, 200.0, "Yaman", 0.3, "unsure", 150.0),
            ("c", 0.0, 30.0, "Todi", 0.99, "sure", 220.0),
        ],
        [],
    )
    table = pieces_table({"ensemble": ensemble, "mode": mode})
    columns = ["file", "piece", "start", "end", "ensemble", "ensemble_status", "mode", "mode_status"]
    assert table[columns].to_numpy().tolist() == [
        ["a", 1, "0:00", "1:40", "voice", "unsure", "Yaman", "given"],
        ["a", 2, "1:40", "3:20", "tabla; voice", "sure", "Todi", "unsure"],
        ["b", 1, "0:00", "1:00", "tabla", "given", "", "none"],
        ["c", 1, "0:00", "0:30", "", "none", "Todi", "sure"],
    ]
    assert table["tonic_hz"].fillna(0).tolist() == [140, 150, 0, 220]


def test_speech_that_only_one_task_labels_still_parts_the_pieces():
    ensemble = labelling(
        [("a", 0.0, 90.0, "speech; voice", 1.0, "given", np.nan)],
        [("a", 0.0, 10.0, "speech", 1.0, "given"), ("a", 10.0, 90.0, "voice", 1.0, "given")],
    )
    mode = labelling(
        [("a", 10.0, 48.0, "Yaman", 1.0, "given", 140.0), ("a", 50.0, 90.0, "Todi", 1.0, "given", 150.0)], []
    )
    table = pieces_table({"ensemble": ensemble, "mode": mode})
    expected = [[0, "speech", ""], [10, "voice", "Yaman"], [50, "voice", "Todi"]]
    assert table[["start_s", "ensemble", "mode"]].to_numpy().tolist() == expected
