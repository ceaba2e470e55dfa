import csv

import pandas as pd
from hypothesis import example, given
from hypothesis import strategies as st

from naghma.catalog.sheets import read_tables
from naghma.reporting.tables import write_table


def test_plain_values_come_out_untouched(tmp_path):
    table = pd.DataFrame({"file": ["a b.wav", "c.wav"], "label": ["NA", "007"], "score": [-0.5, None]}, index=[3, 3])
    write_table(table, tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_bytes() == b"file,label,score\na b.wav,NA,-0.5\nc.wav,007,\n"


def test_formulas_stay_text_in_cells_and_headings(tmp_path):
    table = pd.DataFrame([["=1+1", "@a", -1], ["-b.wav", " +2", -2]], columns=["file", "file", "=SUM(1)"])
    write_table(table, tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text() == "file,file,'=SUM(1)\n'=1+1,'@a,-1\n'-b.wav,' +2,-2\n"


def test_other_scripts_get_a_byte_order_mark(tmp_path):
    write_table(pd.DataFrame({"file": ["नी.wav"]}), tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_bytes() == "\ufefffile\nनी.wav\n".encode()


@given(st.lists(st.text("a0=+-@'\",;\t\r\n نी").map(str.strip).filter(bool), max_size=4))
@example(["a\rb", "'=a", "'007"])
def test_our_reader_gets_back_what_was_written(tmp_path_factory, names):
    path = tmp_path_factory.getbasetemp() / "round-trip.csv"
    write_table(pd.DataFrame({"file": names, "label": names}), path)
    [table] = read_tables(path, lambda cells: "file" in cells, wanted="")
    assert [cells for _, cells in table.records({"file": 0, "label": 1})] == [
        {"file": name, "label": name} for name in names
    ]
    with path.open(newline="", encoding="utf-8-sig") as file:
        assert not any(cell.startswith(tuple("=+-@")) for row in csv.reader(file) for cell in row)
