"""Corrections from the file to the tables, through whole runs."""

import shutil

import numpy as np

import naghma
from naghma.catalog.corrections import read_corrections, take_back
from tests.commands.runs import TINY, make_table, read
from tests.features.sounds import play, write


def test_a_timed_correction_labels_its_passage_alone_through_a_rename_and_a_new_store(plain, tmp_path, monkeypatch):
    archive, out = shutil.copytree(plain.archive, tmp_path / "archive"), tmp_path / "out"
    write(archive / "tape.wav", np.concatenate([play("reed", 20, 90), play("bell", 10, 90), play("reed", 20, 91)]))
    out.mkdir()
    corrections = make_table(out / "corrections.csv", ["tape.wav,,Drum,0:20,0:30"], "file,old,new,start,end")

    def timeline(file):
        naghma.label(archive, plain.labels, out=out, settings=TINY)
        assert read(out).loc[file, "label"] == "reed"
        assert read(out).loc[file, "status"] != "given"
        segments = read(out, "segments").loc[[file]]
        return segments.loc[segments["status"] == "given", ["start_s", "end_s", "label"]].to_numpy().tolist()

    assert timeline("tape.wav") == [[20, 30, "drum"]]
    (archive / "tape.wav").rename(archive / "moved.wav")
    monkeypatch.setenv("NAGHMA_STORE", str(tmp_path / "store"))
    assert timeline("moved.wav") == [[20, 30, "drum"]]
    take_back(corrections, read_corrections(corrections)[0].id)
    assert timeline("moved.wav") == []
