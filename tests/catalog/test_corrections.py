import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from naghma.catalog.build import build_catalog
from naghma.catalog.cells import guard, unguard
from naghma.catalog.corrections import EXCLUDED, Correction, append_correction, read_corrections, sample_answers
from naghma.catalog.listing import list_archive, with_truth
from naghma.errors import InputError
from naghma.settings.data import Catalog
from naghma.store import content_key

HEADER = "file,old_label,new_label\n"
LABELS = "file,label\na.wav,tar\nd.wav,007\n"
ROW = Correction("=تار; 1.wav", "007", 'setar, "solo"', "why", "me", "now", "abc", "sample", "+x")


@pytest.fixture
def archive(make_archive):
    return make_archive("a.wav", "b.wav", "c.wav", "d.wav")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "corrections.csv"


@pytest.fixture
def build(archive, make_table, path):
    def run(rows=None, labels=LABELS, truth="file,label\n", **settings):
        if rows is not None:
            path.write_text(HEADER + rows)
        listing, spans = list_archive(archive, make_table(labels), pitch_tracks=False)
        listing = with_truth(listing, make_table(truth, "truth.csv"))
        return build_catalog(listing, spans, path, Catalog(holdout=0, **settings), root=archive)

    return run


def labels(built):
    return dict(zip(built[0].recordings["file"], built[0].recordings["label"], strict=True))


def test_format_1_opens(build, path):
    path.write_bytes((Path(__file__).parent / "data" / "corrections-format-1.csv").read_bytes())
    catalog, _ = built = build()
    assert labels(built) == {"a.wav": "setar", "b.wav": "نی", "c.wav": ""}
    assert catalog.recordings["original_label"].tolist() == ["tar", "", ""]
    assert catalog.skipped.to_numpy().tolist() == [["d.wav", "excluded by row 6 of the corrections: an announcement"]]
    assert catalog.corrections["row"].tolist() == [2, 3, 6]
    assert sample_answers(catalog.corrections).to_numpy().tolist() == [["b.wav", "نی", "نی"]]


RESAVED = {
    "empty": b"",
    "only a byte-order mark": b"\xef\xbb\xbf\r\n",
    "typed, no line end": b"file,old,new\na.wav,tar,ney",
    "semicolons": "\ufeffTitle\r\nNew label;Note;File;Old label\r\nney;x;a.wav;tar\r\n;;;".encode(),
    "Unicode text": "file\told_label\tnew_label\r\na.wav\ttar\tney\r\n".encode("utf-16"),
    "big-endian": "\ufefffile,old,new\na.wav,tar,ney".encode("utf-16-be"),
}


@pytest.mark.parametrize("form", RESAVED)
def test_appending_to_a_file_as_people_left_it(path, form):
    path.write_bytes(RESAVED[form])
    before = read_corrections(path)
    append_correction(path, ROW)
    append_correction(path, ROW)
    assert path.read_bytes().startswith(RESAVED[form])
    assert [(row.file, row.old_label, row.new_label) for row in before] in ([], [("a.wav", "tar", "ney")])
    assert [replace(row, row=0) for row in read_corrections(path)] == [replace(row, row=0) for row in before] + [
        ROW
    ] * 2


def test_a_new_file_is_safe_in_a_spreadsheet(path):
    append_correction(path, ROW)
    assert path.read_text("utf-8").startswith("\ufefffile,old_label,new_label,reason,who,when,")
    assert path.read_text("utf-8").splitlines()[1].startswith("'=تار; 1.wav,'007,")


@given(st.text("'=+-@ 07/a\""), st.booleans())
def test_guarding_is_undone_exactly(text, numerals):
    assert unguard(guard(text, numerals=numerals)) == text


def test_writers_at_once_lose_nothing(path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: append_correction(path, Correction(f"{n}.wav", "", "tar")), range(12)))
    rows = read_corrections(path)
    assert sorted(row.file for row in rows) == sorted(f"{n}.wav" for n in range(12))
    assert sorted(row.row for row in rows) == list(range(2, 14))
    assert all(row.when.endswith("Z") for row in rows)


def test_a_failed_write_leaves_the_file_as_it_was(path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    append_correction(path, ROW)
    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        append_correction(path, ROW)
    with pytest.raises(InputError, match="neither an old label nor a new one"):
        append_correction(path, Correction("a.wav", "", " "))
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("rows", "label"),
    [
        ("a.wav,tar,tar\n", "tar"),
        ("A.WAV,tar,ney\na.wav,ney,oud\n", "oud"),
        ("a.wav,tar,ney\na.wav,tar,ney\n", "ney"),
        ("a.wav,tar,\n", ""),
        ("a.wav,tar,Exclude\na.wav,(excluded),ney\n", "ney"),
        ("a.wav,oud,ney\na.wav,ney,tar\n", "tar"),
        ("a.wav,oud,tar\na.wav,tar,ney\n", "ney"),
        ("a.wav,,(excluded)\n", None),
    ],
)
def test_rows_build_on_each_other(build, rows, label):
    assert labels(build(rows)).get("a.wav") == label


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "\na.wav,oud,ney\n", "row 3: it takes 'a.wav' to be 'oud', but it is 'tar'"),
        (HEADER + "a.wav,tar,ney\na.wav,tar,oud\n", "row 3: it takes 'a.wav' to be 'tar', but it is 'ney'"),
        (HEADER + "a.wav,,ney\n", "row 2: it takes 'a.wav' to be unlabelled"),
        (HEADER + "b.wav,tar,ney\n", "row 2: .* but it is unlabelled"),
        (HEADER + "aa.wav,tar,(excluded)\n", r"row 2: no recording is named 'aa.wav' \(the nearest is 'a.wav'\)"),
        ("file,old,new,format\na.wav,tar,ney,2\n", "row 2: it is of format 2, .* upgrade naghma"),
        ("file,old,new,queue\na.wav,tar,ney,smaple\n", "row 2: the queue 'smaple'"),
    ],
)
def test_a_row_that_does_not_fit_is_refused(build, path, text, message):
    path.write_text(text)
    with pytest.raises(InputError, match=message):
        build()


def test_only_standing_sample_answers_are_counted(build, path):
    undone = Correction("a.wav", "tar", "tar", queue="sample", guess="tar")
    for row in (
        undone,
        undone.undoing(),
        Correction("b.wav", "", "ney", queue="sample", guess="ney"),
        Correction("b.wav", "ney", "oud"),
        Correction("c.wav", "", "ney", queue="next", guess="ney"),
        Correction("d.wav", "007", EXCLUDED, queue="sample", guess="ney"),
    ):
        append_correction(path, row)
    assert sample_answers(build()[0].corrections).to_numpy().tolist() == [["b.wav", "ney", "oud"]]


def test_a_key_follows_its_recording(build, archive, path):
    append_correction(path, Correction("b.wav", "", "ney", key=content_key(archive / "b.wav")))
    (archive / "b.wav").rename(archive / "moved.wav")
    (archive / "c.wav").rename(archive / "b.wav")
    built = build()
    assert (labels(built)["moved.wav"], labels(built)["b.wav"]) == ("ney", "")
    assert built[0].corrections["file"].tolist() == ["moved.wav"]


def test_a_typed_row_follows_a_recording_that_was_seen_before(build, archive, caplog):
    (archive / "once.wav").write_text("heard once")
    build()
    (archive / "once.wav").rename(archive / "renamed.wav")
    assert labels(build("once.wav,,ney\n"))["renamed.wav"] == "ney"
    assert "'once.wav' is now 'renamed.wav'" in caplog.text


def test_a_retagged_or_deleted_recording(build, archive, path, caplog):
    append_correction(path, Correction("b.wav", "", "ney", key=content_key(archive / "b.wav")))
    append_correction(path, Correction("c.wav", "", EXCLUDED, key=content_key(archive / "c.wav")))
    (archive / "b.wav").write_text("with a new tag")
    (archive / "c.wav").unlink()
    assert labels(build())["b.wav"] == "ney"
    assert "'b.wav' has changed since" in caplog.text
    (archive / "b.wav").unlink()
    with pytest.raises(InputError, match=r"row 2: no recording is named 'b\.wav'"):
        build()


def test_the_label_table_may_take_in_an_exclusion(build):
    catalog, _ = build("a.wav,tar,(excluded)\n", "file,label\na.wav,Excluded\nb.wav,exclude\n")
    assert catalog.skipped["reason"].tolist() == [
        "excluded by row 2 of the corrections",
        "its label marks it as excluded",
    ]


def test_timed_labels_are_corrected_by_label(build):
    table = "file,label,start,end\na.wav,tar,0,5\na.wav,ney,5,9\na.wav,oud,9,12\nb.wav,tar,0,5\nb.wav,ney,5,6\n"
    catalog, _ = built = build("a.wav,oud,ney\nb.wav,tar,(excluded)\n", table)
    assert catalog.spans["label"].tolist() == ["tar", "ney", "ney"]
    assert labels(built) == {"a.wav": "ney", "c.wav": "", "d.wav": ""}


def test_corrected_truth_stays_hidden(build):
    built = build("b.wav,oud,ney\nc.wav,oud,ney\nc.wav,,daf\n", truth="file,label\nb.wav,oud\nb.wav,tar\nc.wav,oud\n")
    assert built[1].to_numpy().tolist() == [["b.wav", "hidden", "ney|tar", "oud|tar"]]
    assert (labels(built)["b.wav"], labels(built)["c.wav"]) == ("", "daf")


def test_review_may_label_what_the_settings_hid(build):
    table = "file,label\na.wav,tar\nb.wav,tar\nc.wav,tar\n"
    hidden = build(labels=table, labels_per_class=1)[1]["file"][0]
    catalog, truth = built = build(f"{hidden},,ney\n", table, labels_per_class=1)
    assert labels(built)[hidden] == "ney"
    assert ((catalog.recordings["split"] == "train").sum(), len(truth)) == (2, 1)
