"""Tables that could be misread: each gives the right labels, or a message that names the cause."""

import csv
import datetime
import io
import json
import logging
import tracemalloc
import zipfile
from pathlib import Path

import av
import numpy as np
import openpyxl
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from openpyxl.styles import Font

from naghma.catalog.cells import hertz
from naghma.catalog.label_rows import LabelRow, LabelTable
from naghma.catalog.listing import list_archive, with_truth
from naghma.catalog.spans import ensemble_spans
from naghma.errors import InputError

FILES = ("a.wav", "b.wav", "c.mp3", "01.wav", "tar/02.wav", "my take (1).wav")


@pytest.fixture
def archive(make_archive):
    return make_archive(*FILES)


@pytest.fixture
def read(archive, make_table, caplog):
    """The labels of whole recordings, and the labelled spans."""
    caplog.set_level(logging.INFO)

    def run(table, name="labels.csv", task="instrument", label_column=None):
        table = LabelTable.read(
            table if isinstance(table, Path) else make_table(table, name), label_column=label_column
        )
        listing, spans = list_archive(archive, table, pitch_tracks=True, task=task)
        labels = {file: label for file, label in zip(listing["file"], listing["label"], strict=True) if label}
        return labels, spans.loc[spans["label"] != "", ["file", "start_s", "end_s", "label"]].to_numpy().tolist()

    return run


@pytest.fixture
def make_book(tmp_path):
    def make(sheets, change=lambda book: None):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
        change(book)
        book.save(tmp_path / "labels.xlsx")
        return tmp_path / "labels.xlsx"

    return make


def column(*labels, heading="label"):
    """A table that gives `labels` to the first recordings."""
    return f"file,{heading}\n" + "".join(f"{file},{label}\n" for file, label in zip(FILES, labels, strict=False))


@pytest.mark.parametrize(
    ("header", "tasks"),
    [
        ("Filename,Instrument", ["instrument"]),
        ("File Name,Raga", ["mode"]),
        ("Audio file,Dastg\u0101h", ["mode"]),
        ("track,makam_name", ["mode"]),
        ("file,Instruments", ["ensemble"]),
        ("fname,label", []),
        ("audio_path,label", []),
        ("file,category", []),
        ("slice_file_name,class", []),
    ],
)
def test_plain_headings_are_read_and_choose_the_task(read, make_table, header, tasks):
    table = make_table(f"{header}\na.wav,x\n")
    assert LabelTable.read(table).tasks == tasks
    assert read(table, task=[*tasks, "mode"][0])[0] == {"a.wav": "x"}


@pytest.mark.parametrize(
    ("header", "times"),
    [
        ("From,To", "60,90"),
        ("onset,offset", "60,90"),
        ("Start (mm:ss),End (mm:ss)", "1:00,1:30"),
        ("Start (mm:ss),End (mm:ss)", "01:00:00,01:30:00"),
        ("time_start,time_end", "60,90"),
        ("Begin Time,End Time", "1:00,1:30"),
        ("Begin Time (s),End Time (s)", "60,90"),
        ("In,Out", "0:01:00,0:01:30"),
        ("tmin,tmax", "60,90"),
        ("xmin,xmax", "60,90"),
        ("Starts at,Ends at", "1:00,1:30"),
        ("From,Till", "60,90"),
        ("start_ms,end_ms", "60000,90000"),
        ("Start [min],End [min]", "1,1.5"),
        ("start,duration", "60,30"),
        ("offset,duration", "60,30"),
    ],
)
def test_times_under_any_usual_heading(read, header, times):
    table = f"file,label,{header}\na.wav,tar,{times}\nb.wav,ney,{times}\n"
    assert read(table)[1] == [["a.wav", 60, 90, "tar"], ["b.wav", 60, 90, "ney"]]


def test_the_log_says_how_the_table_was_read(read, caplog):
    read("Filename,Artist,Instrument,From,To\na.wav,Ali,tar,0,5\n")
    taken = "read 'Filename' as file, 'Instrument' as label, 'From' as start_s, 'To' as end_s; not used: 'Artist'"
    assert [record.getMessage().partition(": ")[2] for record in caplog.records] == [taken]


@pytest.mark.parametrize(
    "extra",
    [
        "From\n{}Tehran",
        "From,To\n{}1962-03-01,4/5/1963",
        "Track,Year\n{}3,1962",
        "Duration\n{}3:20",
        "Track,Duration\n{}1,3:20",
        "Index,Length\n{}0,200",
        ",Tempo\n{}0,120",
        "Take,Rate\n{}0,44100",
        "Aired,Length\n{}19:30,3:20",
        "Start year,End year\n{}1960,1962",
    ],
)
def test_other_columns_are_not_taken_for_times(read, caplog, extra):
    assert read("file,label," + extra.format("a.wav,tar,")) == ({"a.wav": "tar"}, [])
    assert "WARNING" not in caplog.text


def test_numbers_that_may_or_may_not_be_times_get_a_warning(read, caplog):
    assert read("file,label,von,bis\na.wav,tar,12,45\n") == ({"a.wav": "tar"}, [])
    assert "'von', 'bis' are not used. If they are the times of passages" in caplog.text


def test_a_passage_may_run_to_the_end(read, archive, caplog):
    soundfile.write(archive / "a.wav", np.zeros(21 * 8000), 8000)
    spans = read("file,label,start,end\na.wav,ney,0,15\na.wav,tar,15,End\n")[1]
    assert spans == [["a.wav", 0, 15, "ney"], ["a.wav", 15, 21, "tar"]]
    assert "counts only until" not in caplog.text


def test_a_row_of_data_is_not_taken_for_a_header(read):
    assert read("file,label,medium,kind\na.wav,tar,tape,instrument\n")[0] == {"a.wav": "tar"}


def test_a_record_company_is_not_the_class(read, make_table):
    table = make_table("File,Artist,Label,Instrument\na.wav,Ali,HMV,tar\n")
    with pytest.raises(InputError, match=r"row 1: both 'Label' and 'Instrument' .* ambiguous; .* --label-column"):
        read(table)
    assert read(table, label_column="instrument")[0] == {"a.wav": "tar"}
    assert read(table, label_column="Artist")[0] == {"a.wav": "Ali"}
    assert read(table, task="mode")[0] == {"a.wav": "HMV"}
    with pytest.raises(InputError, match=r"headings seem to be 'File', 'Artist', .* 'file' and 'Singer'"):
        read(table, label_column="Singer")


def test_a_label_column_wins_over_one_for_another_task(read, make_table):
    table = make_table("file,label,raga\na.wav,sitar,Yaman\n")
    assert LabelTable.read(table).tasks == []
    assert LabelTable.read(table, label_column="raga").tasks == ["mode"]
    assert read(table)[0] == {"a.wav": "sitar"}


@pytest.mark.parametrize(
    "blank",
    [
        "?",
        "-",
        "\u2014",
        "N/A",
        "n/a",
        "NA",
        "NaN",
        "NULL",
        "(unknown)",
        "Unlabelled",
        "#N/A",
        "N / A",
        "n.a.",
        "Not known",
        "not_labelled",
        "TBC",
        "*",
    ],
)
def test_a_placeholder_is_unlabelled_and_counted(read, caplog, blank):
    assert read(column("flute", blank, blank))[0] == {"a.wav": "flute"}
    assert f"labels such as '{blank}' are taken as unlabelled (2)" in caplog.text


def test_names_that_only_resemble_a_placeholder_are_classes(read):
    names = ["Nat", "Na", "other", "0", "\N{GUITAR}", "no vocals"]
    assert sorted(read(column(*names))[0].values()) == sorted(names)


def test_a_placeholder_in_a_list_is_left_out(read, caplog):
    labels, _ = read(column("tar; ?", "unknown + ney", "N/A", "\"['tar', 'ney']\""), task="ensemble")
    assert labels == {"a.wav": "tar", "b.wav": "ney", "01.wav": "ney; tar"}
    assert "'?', 'unknown', 'N/A' are taken as unlabelled (3)" in caplog.text


def test_na_among_drum_strokes(read):
    with pytest.raises(InputError, match="row 3: 'NA' could be a drum stroke or a missing value"):
        read(column("DHA", "NA"))
    assert read(column("dha", "na"))[0] == {"a.wav": "dha", "b.wav": "na"}
    from_r = '"","file","label","group"\n"1","a.wav","DHA",NA\n"2","b.wav","NA",NA\n"3","c.mp3",NA,NA\n'
    assert read(from_r)[0] == {"a.wav": "DHA", "b.wav": "NA"}
    own = "file,label,confidence,status\na.wav,DHA,1,given\nb.wav,NA,1,given\n"
    assert read(own)[0] == {"a.wav": "DHA", "b.wav": "NA"}


def test_a_missing_group_joins_no_recordings(archive, make_table):
    listing, _ = list_archive(archive, make_table("file,label,group\na.wav,x,NA\nb.wav,y,-\n"), pitch_tracks=False)
    assert set(listing["group"]) == {""}


def test_spellings_of_one_class_are_merged(read, caplog):
    labels, _ = read(column("Flute", "flute", "flute\0", "\u0646\u06cc", "\u0646\u064a", "\uff46lute."))
    assert set(labels.values()) == {"flute", "\u0646\u06cc"}
    assert "spellings of one class are merged (3): 'Flute' as 'flute'" in caplog.text
    setar = "\u0633\u0647{}\u062a\u0627\u0631"
    assert len(set(read(column("Hicaz", "H\u0130CAZ", setar.format(""), setar.format("\u200c")))[0].values())) == 2
    assert set(read(column("r", "R"))[0].values()) == {"r", "R"}


def test_truth_is_spelt_as_the_labels_are(archive, make_table):
    listing, _ = list_archive(archive, make_table(column("flute")), pitch_tracks=False)
    assert set(with_truth(listing, make_table(column("", "FLUTE"), "truth.csv"))["truth"]) == {"", "flute"}


def test_a_name_with_a_separator_is_one_class_unless_it_lists_another(read):
    names = ["guitar, acoustic", "guitar, electric", "6/8", "6"]
    assert sorted(read(column(*(f'"{name}"' for name in names)))[0].values()) == sorted(names)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (column("tar", '"tar, tombak"'), r"row 3: 'tar, tombak' lists several labels, and 'tar' .* --task ensemble"),
        (column("ney + Tar", "tar"), r"row 2: 'ney \+ Tar' lists several labels"),
        (column("tar", '"tar\r\nney"'), r"row 3: 'tar ney' lists several labels"),
        ("file,label,From,To\na.wav,tar,12:00:10 AM,12:01:30 AM\n", r"row 2: start_s '12:00:10 AM' is not a time"),
        (column("???", "??????"), r"row 2: the label '\?\?\?' has a question mark. Saving as ANSI"),
        (column("Rast", "U??ak"), r"row 3: .* Saving as ANSI"),
        (column("flute", "flute?"), r"row 3: .* stands for doubt"),
        ("file,label,group\na.wav,x,???\n", r"row 2: the group '\?\?\?' has lost its letters"),
        ("file,label\n???.wav,x\n", r"row 2: no recording .* a save as ANSI"),
        (
            column("Yaman", heading="raga"),
            r"no labels for the task instrument; its headings are 'file', 'raga'",
        ),
        (
            "file,label,D\u00e9but,Fin\na.wav,tar,0:00,1:30\n",
            r"row 1: the cells under 'D\u00e9but', 'Fin' look like times",
        ),
        ("file,label,t0,t1\na.wav,tar,0,90\nb.wav,ney,,\n", r"'t0', 't1' look like times"),
        ("file,label,TC In,TC Out\na.wav,tar,00:00:10:00,00:01:30:12\n", r"'TC In', 'TC Out' look like times"),
        ("file,label,Anfang,Ende\na.wav,tar,0,90\nb.wav,ney,12,45\n", r"'Anfang', 'Ende' look like times"),
        ("file,Von,label,Bis\na.wav,0:10,tar,0:30\n", r"'Von', 'Bis' look like times"),
        ("file,label,,\na.wav,tar,0:10,0:30\n", r"'column 3', 'column 4' look like times"),
        ("a.wav,tar\nfile,label\nb.wav,ney\n", r"row 1: it names a recording but stands above the header in row 2"),
        (column("tar", "ditto"), r"row 3: the label ditto points to the row above"),
        ("file,label,Where\na.wav,tar,0:00 - 1:30\n", r"'Where' look like times"),
        ("file,label,start_sample,end_sample\na.wav,tar,0,9\n", r"'start_sample' does not count time"),
        ("file,label,Start (mm:ss),End (mm:ss)\na.wav,tar,0,1.30\n", r"row 2: end_s '1.30' is not a time in mm:ss"),
        ("Reel,start,end,label\na.wav,0,5,tar\n", r"named 'labels' .* none of 'Reel', .* is a 'file' column"),
        ("file,label,tonic\na.wav,tar,kali do\n", r"row 2: tonic_hz 'kali do' is neither a number of hertz nor a note"),
        ('file,label\na.wav,"[{""x"": 1}]"\n', r"row 2: the label is JSON, but not Label Studio's"),
    ],
)
def test_a_doubtful_table_is_refused_with_the_cause(read, table, message):
    with pytest.raises(InputError, match=message):
        read(table)


@pytest.mark.parametrize(
    ("note", "value"),
    [("C#", 138.59), ("Db", 138.59), ("c\u266f", 138.59), ("A4", 440), ("B flat", 233.08), ("b", 246.94)],
)
def test_a_tonic_may_be_a_note(note, value):
    assert hertz(note) == value


@pytest.mark.parametrize(
    ("typed", "file"),
    [
        ('"""D:\\Tapes\\tar\\02.wav"""', "tar/02.wav"),
        ("c.wav", "c.mp3"),
        ("D:\\Tapes\\C.WAV", "c.mp3"),
        ("archive/01.wav", "01.wav"),
        ("/data/local-files/?d=archive/my%20take%20%281%29.wav", "my take (1).wav"),
        ("/data/upload/3/1a2b3c4d-my_take_1.wav", "my take (1).wav"),
        ("/data/upload/3/1a2b3c4d-02.wav", "tar/02.wav"),
    ],
)
def test_a_name_as_people_and_tools_write_it(read, caplog, typed, file):
    assert read(f"file,label\n{typed},x\n")[0] == {file: "x"}
    assert "Names that were not exact (1)" in caplog.text


@pytest.mark.parametrize(
    "names",
    [
        ["ney/01.wav"],
        ["ney/01.wav", "tar/02.wav"],
        ["archive/ney/01.wav"],
        ["D:/Tapes/ney/01.wav", "D:/Tapes/tar/02.wav"],
        ["D:/Tapes/tar/01.wav"],
        ["{archive}/ney/01.wav"],
        ["20240101-01.wav"],
    ],
)
def test_a_missing_recording_does_not_pass_its_label_to_a_namesake(read, archive, names):
    with pytest.raises(InputError, match=r"row 2: no recording is named '.*01.wav'"):
        read("file,label\n" + "".join(f"{name.format(archive=archive)},x\n" for name in names))


def test_a_folder_that_all_names_share_is_the_archive(read):
    assert read("file,label\ndata/audio/01.wav,x\ndata/audio/tar/02.wav,y\n")[0] == {"01.wav": "x", "tar/02.wav": "y"}


def test_a_label_merged_down_holds_for_all_its_rows(read, make_book):
    def merge(book):
        for cells in ("A1:B1", "B3:B5"):
            book.active.merge_cells(cells)

    rows = [["Tapes"], ["file", "label"], ["a.wav", "tar"], ["b.wav"], ["c.mp3"], ["01.wav"]]
    assert read(make_book({"one": rows}, merge))[0] == dict.fromkeys(FILES[:3], "tar")


def test_every_sheet_is_read_or_named(read, make_book, caplog):
    sheets = {
        "1961": [["file", "label"], ["a.wav", "tar"]],
        "1962": [["Instrument", "Filename"], ["ney", "b.wav"]],
        "old": [["Reel", "What"], ["c.mp3", "oud"]],
        "draft": [["file", "label"], ["01.wav", "daf"]],
    }
    book = make_book(sheets, lambda book: setattr(book["draft"], "sheet_state", "hidden"))
    assert read(book)[0] == {"a.wav": "tar", "b.wav": "ney"}
    assert "the sheet 'old' is not read, as its headings are 'Reel', 'What'" in caplog.text
    assert "the sheet 'draft' is hidden" in caplog.text
    sheets["1962"].append(["ney", "a.wav"])
    with pytest.raises(InputError, match=r"sheet '1962', row 3: .* in row 2 of .*sheet '1961'"):
        read(make_book(sheets))


def test_a_formula_counts_by_its_saved_value(read, make_book, tmp_path):
    assert read(make_book({"one": [["file", "label", "note"], ["a.wav", "tar", "=B2"]]}))[0] == {"a.wav": "tar"}
    book = make_book({"one": [["file", "label"], ["a.wav", '="tar"'], ["b.wav", '=""']]})
    with pytest.raises(InputError, match="row 2: the formula in B2 has no saved value"):
        read(book)
    with zipfile.ZipFile(book) as unsaved, zipfile.ZipFile(tmp_path / "saved.xlsx", "w") as saved:
        for name in unsaved.namelist():
            xml = unsaved.read(name).replace(b"<v></v>", b"<v />").replace(b"><f>", b' t="str"><f>')
            saved.writestr(name, xml.replace(b'"tar"</f><v />', b'"tar"</f><v>tar</v>'))
    assert read(tmp_path / "saved.xlsx")[0] == {"a.wav": "tar"}


def test_a_label_that_became_a_date_is_refused(read, make_book):
    with pytest.raises(InputError, match="row 2: the spreadsheet turned the label into the date 2024-06-08"):
        read(make_book({"one": [["file", "label"], ["a.wav", datetime.date(2024, 6, 8)]]}))


def test_cells_in_the_last_column_take_no_memory(read, make_book):
    def spread(book):
        for row in range(1, 301):
            book.active.cell(row, 16384, "note" if row % 2 else None).font = Font(bold=True)

    book = make_book({"one": [["file", "label"], *[["a.wav", "tar"]] * 299]}, spread)
    read(book)
    tracemalloc.start()
    labels, _ = read(book)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert labels == {"a.wav": "tar"}
    # A list for each row, out to that column, would take 39 MB.
    assert peak < 10_000_000


def test_a_span_never_counts_beyond_its_recording(read, archive, make_book, caplog):
    soundfile.write(archive / "a.wav", np.zeros(21 * 8000), 8000)
    header = ["file", "label", "start", "end"]
    with pytest.raises(
        InputError, match=r"row 2: it runs from 0:10 to 25:10:00, but 'a.wav' lasts 0:21; a spreadsheet"
    ):
        read(make_book({"one": [header, ["a.wav", "tar", 10, datetime.timedelta(hours=25, minutes=10)]]}))
    labels, spans = read("file,label,start,end\na.wav,ney,0,15\na.wav,tar,15,40\n")
    assert (labels, spans[1]) == ({"a.wav": "ney"}, ["a.wav", 15, 21, "tar"])
    assert "row 3: it ends at 0:40, and counts only until 'a.wav' ends at 0:21" in caplog.text

    (archive / "t.pitch").write_text("time,hz\n" + "".join(f"{step / 10},220\n" for step in range(211)))
    with pytest.raises(InputError, match=r"'t.pitch' lasts 0:21"):
        read("file,label,start,end\nt.pitch,Rast,0,1510\n")


def test_a_header_that_understates_the_length_refuses_nothing(read, archive):
    def encode(seconds, bit_rate):
        data = io.BytesIO()
        with av.open(data, "w", format="mp3", options={"write_xing": "0", "id3v2_version": "0"}) as container:
            stream = container.add_stream("mp3", rate=32000, layout="mono", bit_rate=bit_rate)
            frame = av.AudioFrame.from_ndarray(np.zeros((1, seconds * 32000), "f"), "fltp", "mono")
            frame.sample_rate = 32000
            container.mux(stream.encode(frame) + stream.encode(None))
        return data.getvalue()

    (archive / "c.mp3").write_bytes(encode(3, 320_000) + encode(57, 32_000))
    with av.open(archive / "c.mp3") as container:
        assert container.duration / av.time_base < 20
    assert read("file,label,start,end\nc.mp3,tar,50,60\n")[1] == [["c.mp3", 50, 60, "tar"]]


@pytest.mark.parametrize("rates", [(8000, 8000), (8000, 16000), (16000, 8000)])
def test_a_span_in_the_second_link_of_an_ogg_chain(read, archive, rates):
    links = [io.BytesIO(), io.BytesIO()]
    for link, rate, seconds in zip(links, rates, (2, 30), strict=True):
        soundfile.write(link, np.zeros(seconds * rate), rate, format="OGG")
    (archive / "chain.ogg").write_bytes(b"".join(link.getvalue() for link in links))
    assert read("file,label,start,end\nchain.ogg,tar,25,32\n")[1] == [["chain.ogg", 25, 32, "tar"]]


RAVEN = "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)"
ELAN_TIMES = "00:00:01.500\t1.5\t00:00:04.000\t4.0\t00:00:02.500\t2.5"


@pytest.mark.parametrize(
    ("table", "label"),
    [
        (f"{RAVEN}\tAnnotation\tSpecies\n1\tS\t1\t1.5\t4\t0\t9\t\ttar\n", "tar"),
        (f'{RAVEN}\tAnnotation\n1\tS\t1\t1.5\t4\t0\t9\t"big" tar\n', '"big" tar'),
        (f'{RAVEN}\tAnnotation\n1\tS\t1\t1.5\t4\t0\t9\t"tar\n', '"tar'),
        (f'{RAVEN}\tAnnotation\n1\tS\t1\t1.5\t4\t0\t9\t"tar, solo"\n', "tar, solo"),
        ("Begin Time,End Time,Annotation\n1.5,4,tar\n", "tar"),
        ("1.5\t4.0\t2.5\ttar\n", "tar"),
        ("1.5\t4.0\t7\n", "7"),
        ("1.5\t4.0\ttar\tloud\n", "tar"),
        (f'"#file:///a.wav -- offset: 0"\n\ndefault\t\t{ELAN_TIMES}\ttar\n', "tar"),
        ("default\tAli\t1500\t4000\t2500\ttar\n", "tar"),
        (f"Instrument\t\t{ELAN_TIMES}\ttar\nnotes\t\t{ELAN_TIMES}\thiss\n", "tar"),
        ("Begin Time - ss.msec\tEnd Time - ss.msec\tDuration - ss.msec\tdefault\n1.5\t4.0\t2.5\ttar\n", "tar"),
        ("Begin Time - msec\tEnd Time - msec\tdefault\n1500\t4000\ttar\n", "tar"),
    ],
)
def test_the_exports_of_raven_elan_and_audacity(read, table, label):
    assert read(table, "a.txt")[1] == [["a.wav", 1.5, 4, label]]


def test_elan_tiers_are_never_mixed(read):
    table = f"lead\t\t{ELAN_TIMES}\ttar\nnotes\t\t{ELAN_TIMES}\thiss\n"
    with pytest.raises(InputError, match=r"no labels .* 'lead', 'notes'.* --label-column"):
        read(table, "a.txt")
    assert read(table, "a.txt", label_column="lead")[1] == [["a.wav", 1.5, 4, "tar"]]


def test_label_studios_csv(read):
    def regions(*parts):
        return json.dumps([{"start": start, "end": end, "channel": 0, "labels": [name]} for start, end, name in parts])

    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(
        [
            ["annotation_id", "audio", "confidence", "id", "label", "lead_time", "status"],
            [1, "/data/upload/1/0f3a9c21-a.wav", 0.9, 1, regions((0, 2.5, "tar"), (3, 5, "\uff04ney")), 7.5, "sure"],
            [2, "/data/upload/1/77e1b0aa-b.wav", 0.9, 2, "tar", 3.5, "sure"],
        ]
    )
    assert read(text.getvalue()) == ({"a.wav": "tar"}, [["a.wav", 0, 2.5, "tar"], ["a.wav", 3, 5, "$ney"]])


def test_folders_that_name_no_class(make_archive, caplog):
    archive = make_archive("unlabelled/a.wav", "_Unsorted/b.wav", "NA/c.wav", "Tar/d.wav", "tar /e.wav", "tar /f.wav")
    listing, _ = list_archive(archive, None, pitch_tracks=False)
    assert listing["label"].tolist() == ["NA", "tar", "", "tar", "tar", ""]
    assert "are taken as unlabelled (2)" in caplog.text


def test_a_folder_that_lists_another_is_refused(make_archive):
    archive = make_archive("tar/a.wav", "tar, tombak/b.wav")
    with pytest.raises(InputError, match="tar, tombak: 'tar, tombak' lists several labels"):
        list_archive(archive, None, pitch_tracks=False)
    assert set(list_archive(archive, None, pitch_tracks=False, task="ensemble")[0]["label"]) == {"tar", "tar; tombak"}


CONCERT = """\
file,start,end,ensemble,raga,tonic
a.wav,0,60,voice; tabla,Yaman,C#
a.wav,60,90,tabla,,
a.wav,90,200,,Kafi,D
b.wav,,,"Voice, tanpura & tabla",Kafi,
b.wav,10,20,,,220
"""


def test_one_table_for_several_tasks(read, archive, make_table):
    table = make_table(CONCERT)
    assert LabelTable.read(table).tasks == ["ensemble", "mode"]
    assert read(table, task="ensemble") == (
        {"a.wav": "tabla; voice", "b.wav": "tabla; tanpura; voice"},
        [["a.wav", 0, 60, "tabla; voice"], ["a.wav", 60, 90, "tabla"]],
    )
    assert read(table, task="mode") == (
        {"a.wav": "Kafi", "b.wav": "Kafi"},
        [["a.wav", 0, 60, "Yaman"], ["a.wav", 90, 200, "Kafi"]],
    )
    listing, spans = list_archive(archive, table, pitch_tracks=True, task="mode")
    tonics = spans.dropna(subset="tonic_hz").to_numpy().tolist()
    assert tonics == [["a.wav", 0, 60, "", 138.59], ["a.wav", 90, 200, "", 146.83], ["b.wav", 10, 20, "", 220]]
    assert listing["tonic_hz"].isna().all()


def test_the_guesses_in_a_table_of_pieces_are_not_used(read):
    header = "file,piece,start_s,end_s,start,end,mode,mode_confidence,mode_status\n"
    table = header + "a.wav,1,0,60,0:00:00,0:01:00,Kafi,1,given\na.wav,2,60,90,0:01:00,0:01:30,Yaman,0.9,sure\n"
    assert read(table, task="mode")[1] == [["a.wav", 0, 60, "Kafi"]]


def test_overlapping_labels_are_an_ensemble(read):
    table = "0\t10\ttanpura\n2\t6\tvoice\n4\t8\ttabla + voice\n"
    spans = [(0, 2, "tanpura"), (2, 4, "tanpura; voice"), (4, 8, "tabla; tanpura; voice"), (8, 10, "tanpura")]
    assert read(table, "a.txt", task="ensemble")[1] == [["a.wav", *span] for span in spans]
    with pytest.raises(InputError, match=r"row 2: .* --task ensemble"):
        read(table.replace(" + voice", ""), "a.txt")


@given(st.lists(st.tuples(st.integers(0, 12), st.integers(1, 6), st.sampled_from(["a", "b", "a; c"])), max_size=6))
def test_each_moment_has_the_union_of_its_rows(parts):
    rows = [LabelRow("t", 1, "f", label, start, start + length) for start, length, label in parts]
    spans = ensemble_spans(rows)
    for moment in np.arange(0.5, 18):
        names = {name for row in rows if row.start_s < moment < row.end_s for name in row.label.split("; ")}
        found = [label for start, end, label in spans if start < moment < end]
        assert found == (["; ".join(sorted(names))] if names else [])
