import datetime
import sys
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

from naghma.catalog import sheets
from naghma.catalog.cells import seconds
from naghma.catalog.listing import list_archive, with_truth
from naghma.errors import InputError

FILES = ("radio/a.wav", "b\u00e9.mp3", "c.flac", "तबला/کمانچه.ogg", "x/1.wav", "y/1.wav")
CLEAN = """\
file,label,start_s,end_s,group,tonic_hz
radio/a.wav,Na,0,12.5,007,146.8
radio/a.wav,سه‌تار,12.5,90,007,146.8
b\u00e9.mp3,007,,,,
तबला/کمانچه.ogg,बांसुरी,,,,220
"""
SEMICOLONS = CLEAN.replace(",", ";")


@pytest.fixture
def read(make_archive, make_table):
    archive = make_archive(*FILES)
    return lambda table: list_archive(
        archive, table if isinstance(table, Path) else make_table(table), pitch_tracks=True
    )


def labels(listing):
    return {file: label for file, label in zip(listing["file"], listing["label"], strict=True) if label}


def timed(spans):
    return spans.loc[spans["label"] != "", ["file", "start_s", "end_s", "label"]].to_numpy().tolist()


def assert_clean(listing, spans):
    assert listing["file"].tolist() == sorted(FILES)
    assert labels(listing) == {"radio/a.wav": "سه‌تار", "b\u00e9.mp3": "007", "तबला/کمانچه.ogg": "बांसुरी"}
    assert listing["group"].tolist() == ["", "", "007", "", "", ""]
    assert listing["tonic_hz"].fillna(0).tolist() == [0, 0, 146.8, 0, 0, 220]
    assert timed(spans) == [["radio/a.wav", 0, 12.5, "Na"], ["radio/a.wav", 12.5, 90, "سه‌تار"]]


FORMS = {
    "clean": CLEAN,
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "Unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "old Mac line ends": CLEAN.replace("\n", "\r").rstrip(),
    "decimal commas": "sep=;\n" + SEMICOLONS.replace("12.5", "12,5").replace("146.8", "146,800"),
    "title and empty rows": "Radio archive, first batch\n\n" + CLEAN.replace("\n", "\n,,,,,\n\n"),
    "extra columns": "".join(f"note,{line},more\n" for line in CLEAN.splitlines()) + "only a note\n",
    "headings": CLEAN.replace("file,label,start_s,end_s", "Filename, LABEL ,Start (s),End"),
    "spaces and marks": CLEAN.replace(",", " ,\u00a0").replace("Na", "\u200fNa"),
    "quotes": "".join(",".join(f'"{cell}"' for cell in line.split(",")) + "\n" for line in CLEAN.splitlines()),
    "Windows paths": CLEAN.replace("radio/a.wav", "D:\\Tapes\\Radio\\A.WAV"),
    "absolute paths": CLEAN.replace("radio/a.wav", "/mnt/archive/radio/a.wav").replace("b\u00e9", "./b\u00e9"),
    "base names": CLEAN.replace("radio/a.wav", "a").replace("तबला/", ""),
    "pitch track beside audio": CLEAN.replace("a.wav", "a.pitch"),
    "decomposed": CLEAN.replace("\u00e9", "e\u0301"),
    "Arabic keyboard": CLEAN.replace("\u06a9", "\u0643"),
    "clock times and units": CLEAN.replace("12.5", "0:12.5").replace(",90,", ",1:30,").replace("220", "220 Hz"),
    "Persian digits": CLEAN.replace("146.8", "\u06f1\u06f4\u06f6\u066b\u06f8"),
    "kept as text": CLEAN.replace("mp3,007", 'mp3,="007"').replace(",007,146", ",'007,146"),
    "joined to itself": CLEAN + CLEAN,
}


@pytest.mark.parametrize("form", FORMS)
def test_a_table_as_people_save_it(read, form):
    assert_clean(*read(FORMS[form]))


def test_a_workbook(read, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    for row in (
        ["Radio archive"],
        [],
        ["File", "Label", "start_s", "end_s", "group", "tonic_hz"],
        ["radio/a.wav", "Na", 0, 12.5, 7, 146.8],
        ["radio/a.wav", "سه‌تار", datetime.time(0, 0, 12, 500000), datetime.time(1, 30), "007", 146.8],
        ["b\u00e9.mp3", "007"],
        [FILES[3], "बांसुरी", None, None, None, 220],
    ):
        sheet.append(row)
    sheet["E4"].number_format, sheet["C5"].number_format, sheet["D5"].number_format = "000", "mm:ss.0", "h:mm"
    book.save(tmp_path / "labels.xlsx")
    assert_clean(*read(tmp_path / "labels.xlsx"))

    book.copy_worksheet(sheet)
    book.save(tmp_path / "labels.xlsx")
    assert_clean(*read(tmp_path / "labels.xlsx"))


@pytest.mark.parametrize(
    ("text", "mark", "value"),
    [("1:02:03.5", "", 3723.5), ("1,290.25", "", 1290.25), ("1.290,25", ",", 1290.25), ("1,250", ",", 1.25)],
)
def test_times(text, mark, value):
    assert seconds(text, mark=mark) == value


TIMED = "file,label,start_s,end_s\n"


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("file,label\n\n1.wav,tar\n", r"row 3: '1.wav' fits both 'x/1.wav' and 'y/1.wav'"),
        ("file,label\nc.flac,tar\nC.flac,ney\n", r"row 3: 'c.flac' has the label 'ney' here and 'tar' in row 2"),
        ("file,label,group\nc.flac,,1\nc.flac,,2\n", r"row 3: 'c.flac' has the group '2' here and '1' in row 2"),
        ("file,label\nc.flak,tar\nq,\nz,ney\n", r"row 2: no .* 'c.flak' \(the nearest is 'c.flac'\).* for row 4$"),
        ("file,label\nx/c.flac,tar\n", r"row 2: no recording is named 'x/c.flac'"),
        ("file,label\nc.flac,tar\nb\u00e9.mp3,ney\n".encode("cp1252"), r'row 3: .*not UTF-8; save .* "CSV UTF-8"'),
        ('file,label,note\nc.flac,tar,"open\nx/1.wav,ney,\n', r"row 2: a quotation mark is unpaired"),
        ("file,label\nc.flac,tar, solo\n", r"row 2: it has more cells than the header"),
        ("file,label\n,tar\n", r"row 2: it has no file"),
        ("file,label\nc.flac,#REF!\n", r"row 2: the label #REF! is a spreadsheet's error"),
        ("file,label\nc.flac," + "a" * 201, r"row 2: the label is longer than 200"),
        ("file,label,Label\n", r"row 1: two columns are headed 'Label'"),
        ("Tapes\nfile;singer\nc.flac;Ali\n", r"headings seem to be 'file', 'singer', .* must hold 'file' and 'label'"),
        ("", r"lacks a column or its header: it is empty"),
        ("file,label,tonic_hz\nc.flac,,0\n", r"row 2: tonic_hz 0 is outside 20 to 2000"),
        (TIMED + 'c.flac,tar,0,"1,250"\n', r"row 2: end_s '1,250' could be 1250 or 1.250"),
        ("file;label;start;end\nc.flac;tar;0,5;1.250\n", r"row 2: end_s '1.250' could be 1250 or 1,250"),
        (TIMED + "c.flac,tar,0,1:75\n", r"row 2: end_s '1:75' is not a time"),
        (TIMED + "c.flac,tar,-1,5\n", r"row 2: start_s '-1' is not a plain number"),
        (TIMED + "c.flac,tar,5,\n", r"row 2: it has only one of start_s and end_s"),
        (TIMED + "c.flac,tar,5,2\n", r"row 2: it ends at 2 s"),
        (TIMED + "c.flac,tar,0,9\nc.flac,ney,5,20\n", r"row 3: at 5 s 'c.flac' is 'ney' here and 'tar' in row 2"),
        (TIMED + "c.flac,tar,,\nc.flac,ney,5,20\n", r"row 2: .* as a whole here and in parts in row 3"),
    ],
)
def test_a_refusal_names_the_row_and_the_cause(read, table, message):
    with pytest.raises(InputError, match=message):
        read(table)


@pytest.mark.parametrize(
    ("name", "message"), [("t.xlsx", "cannot be opened as a workbook"), ("t.numbers", "save the table as .xlsx")]
)
def test_other_files_are_refused(read, make_table, name, message):
    with pytest.raises(InputError, match=message):
        read(make_table("PK", name))


@pytest.mark.parametrize(
    ("limit", "message"), [("MAX_ROWS", "more than 3 rows"), ("MAX_BYTES", "MB, which is the limit")]
)
def test_limits(read, monkeypatch, limit, message):
    monkeypatch.setattr(sheets, limit, 3)
    with pytest.raises(InputError, match=message):
        read(CLEAN)


def test_an_unlabelled_row_that_matches_nothing_is_a_warning(read, caplog):
    assert_clean(*read(CLEAN + "Total,,,,,\n"))
    assert "row 6: no recording is named 'Total'" in caplog.text


def test_times_that_a_spreadsheet_may_have_stretched_are_pointed_out(read, caplog):
    assert read(TIMED + "c.flac,tar,00:10:00,01:30:00\n")[1]["end_s"].tolist() == [5400]
    assert "01:30:00 are read as hours:minutes:seconds" in caplog.text


def test_our_own_guesses_are_not_taken_as_given(read, caplog):
    header = "file,label,confidence,status,duration_s,tonic_hz\n"
    listing, _ = read(header + "c.flac,tar,1,given,3,\nx/1.wav,ney,0.9,sure,3,200\ny/1.wav,ney,0.2,unsure,3,\n")
    assert labels(listing) == {"c.flac": "tar"}
    assert listing["tonic_hz"].isna().all()
    assert "2 rows are naghma's own guesses" in caplog.text
    read("file,start_s,end_s,label,confidence\nc.flac,0,5,tar,0.4\n")
    assert "its labels all count as given" in caplog.text


def test_folders_name_what_they_hold(make_archive):
    listing, spans = list_archive(make_archive("tar/1960/a.wav", "ney /b.wav", "c.wav"), None, pitch_tracks=False)
    assert labels(listing) == {"tar/1960/a.wav": "tar", "ney /b.wav": "ney"}
    assert spans.empty


def test_an_archive_with_no_recordings(make_archive):
    with pytest.raises(InputError, match="holds no recordings"):
        list_archive(make_archive("cover.jpg"), None, pitch_tracks=False)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems' disks do not hold such names")
def test_a_name_that_is_not_utf8_survives_a_saved_listing(make_archive, tmp_path):
    listing, _ = list_archive(make_archive("caf\udce9.wav"), None, pitch_tracks=False)
    listing.to_parquet(tmp_path / "listing.parquet")
    assert Path(pd.read_parquet(tmp_path / "listing.parquet")["path"][0]).read_bytes() == b"caf\xe9.wav"


RAVEN = "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)"


def test_a_folder_of_audacity_and_raven_tables(read, make_table, tmp_path, caplog):
    make_table('0,000000\t4,200000\t"tar"\r\n\\\t100\t900\r\n4\t6\tney\r\n7\t7\tclick\r\n8\t9\r\n', "tables/x/1.txt")
    views = "1\tWaveform 1\t1\t2\t5\t0\t900\tney\n1\tSpectrogram 1\t1\t2\t5\t0\t900\tney\n"
    make_table(f"{RAVEN}\tAnnotation\n{views}", "tables/a.Table.1.selections.txt")
    make_table("Caf\u00e9 session".encode("cp1252"), "tables/notes.txt")
    listing, spans = read(tmp_path / "tables")
    assert timed(spans) == [
        ["radio/a.wav", 2, 5, "ney"],
        ["x/1.wav", 0, 4.2, '"tar"'],
        ["x/1.wav", 4.2, 6, "ney"],
    ]
    assert labels(listing) == {"radio/a.wav": "ney", "x/1.wav": '"tar"'}
    assert "marks of no length are not used (1, the first in row 4)" in caplog.text
    assert "notes.txt is neither" in caplog.text


def test_a_raven_table_over_several_recordings(read, make_table):
    rows = ["1\tS\t1\t2\t5\t0\t9\ttar\tC:\\w\\c.flac\t2", "2\tS\t1\t61\t64.5\t0\t9\tney\tC:\\w\\x\\1.wav\t1"]
    table = "\n".join([f"{RAVEN}\tSpecies\tBegin Path\tFile Offset (s)", *rows])
    _, spans = read(make_table(table, "all.txt"))
    assert timed(spans) == [["c.flac", 2, 5, "tar"], ["x/1.wav", 1, 4.5, "ney"]]
    with pytest.raises(InputError, match=r"row 3: .* needs the column 'File Offset \(s\)'"):
        read(make_table(table.replace("File Offset (s)", "Other"), "all.txt"))


def test_an_audacity_table_must_be_named_after_its_recording(read, make_table):
    assert labels(read(make_table("1\t2\ttar\n", "c.flac.txt"))[0]) == {"c.flac": "tar"}
    with pytest.raises(InputError, match="row 1: no recording is named 'Track'"):
        read(make_table("1\t2\ttar\n", "Track.txt"))


def test_truth_brings_labels_and_nothing_else(read, make_table):
    listing, _ = read("file,label\nc.flac,tar\n")
    table = make_table("file,label,tonic_hz\nx/1.wav,tar,200\nx/1.wav,ney,200\n", "truth.csv")
    joined = with_truth(listing, table)
    assert joined["truth"].tolist() == ["", "", "", "ney|tar", "", ""]
    pd.testing.assert_frame_equal(joined.drop(columns="truth"), listing.drop(columns="truth"))
