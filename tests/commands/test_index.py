import shutil

import pytest

import naghma
from naghma.embed import fitting
from naghma.errors import InputError
from tests.commands.runs import OPTIONS, TINY, contents, make_table, read
from tests.features.sounds import KINDS


@pytest.fixture
def out(indexed, tmp_path):
    return shutil.copytree(indexed, tmp_path / "out")


def correct(out, *rows):
    make_table(out / "corrections.csv", rows, "file,new_label,old_label")


def test_an_index_labels_nothing_and_takes_no_classes_from_folders(plain, command, tmp_path):
    for kind in KINDS:
        (folder := tmp_path / "archive" / f"{kind}, 1987").mkdir(parents=True)
        shutil.copy(plain.archive / f"{kind}-0.wav", folder)
    status, said, _ = command("index", tmp_path / "archive", "--out", tmp_path / "out", *OPTIONS)
    assert status == 0
    assert said.startswith("3 recordings: none has a label.")
    assert read(tmp_path / "out")[["label", "status"]].to_numpy().tolist() == [["", "none"]] * 3
    assert len(read(tmp_path / "out", "pieces")) == 3
    assert "<h1>Index of" in (tmp_path / "out" / "report.html").read_text()
    assert not (tmp_path / "out" / "model").exists()


def test_corrections_of_one_class_stand_and_predict_nothing(plain, out):
    correct(out, "bell-0.wav,bell")
    summary = naghma.index(plain.archive, out=out, settings=TINY)
    assert (summary.counts["given"], summary.counts["none"]) == (1, 17)


def test_corrections_of_several_classes_label_the_archive_as_a_table_would(plain, out):
    correct(out, *plain.rows)
    naghma.index(plain.archive, out=out, settings=TINY)
    assert read(out).equals(read(plain.out))
    assert (out / "model" / "model.json").is_file()


def test_label_reuses_the_embeddings_of_an_index(plain, out, monkeypatch):
    monkeypatch.setattr(fitting, "made_once", None)
    naghma.label(plain.archive, plain.labels, out=out, settings=TINY)
    assert read(out).equals(read(plain.out))


def test_an_index_does_not_replace_the_results_of_a_table(plain):
    before = contents(plain.out)
    with pytest.raises(InputError, match="holds labelled results"):
        naghma.index(plain.archive, out=plain.out, settings=TINY)
    assert contents(plain.out) == before
