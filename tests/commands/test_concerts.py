"""One run of several tasks, on rendered concerts."""

import shutil
from types import SimpleNamespace

import openpyxl
import pandas as pd
import pytest

import naghma
from naghma.catalog.cells import seconds
from naghma.datasets.demo import concerts as rendering
from naghma.errors import InputError
from naghma.features import decode
from naghma.steps.rerun import rerun
from tests.commands.runs import TINY, contents, read
from tests.features.sounds import RATE, write

FAST = {f"ensemble.{key}": value for key, value in TINY.items()} | {"evaluate.map_points": 0}
OWN_TABLES = ["clusters.csv", "labels.csv", "scores.csv", "segments.csv", "skipped.csv"]


@pytest.fixture(scope="module")
def concerts(tmp_path_factory):
    """Four tapes of three pieces. The last tape has no label, and one piece of the first has no raga."""
    folder = tmp_path_factory.mktemp("concerts")
    rendering.render(folder, tapes=4, piece_s=20)
    truth = pd.read_csv(folder / "truth.csv")
    truth[:9].assign(raga=truth["raga"].mask(truth.index == 1)).to_csv(table := folder / "given.csv", index=False)
    decoded, stream = [], decode.stream
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(decode, "stream", lambda path, **options: decoded.append(path) or stream(path, **options))
        summary = naghma.label(folder / "tapes", table, out=folder / "out", settings=FAST)
    places = {"tapes": folder / "tapes", "table": table, "out": folder / "out"}
    return SimpleNamespace(**places, truth=truth, summary=summary, decoded=decoded)


@pytest.fixture
def out(concerts, tmp_path):
    return shutil.copytree(concerts.out, tmp_path / "out")


def listed(folder):
    return sorted(path.name for path in folder.glob("[!.]*"))


def test_one_table_gives_the_whole_catalogue_from_one_decoding(concerts):
    assert sorted(path.name for path in concerts.decoded) == listed(concerts.tapes)
    assert listed(concerts.out) == ["ensemble", "mode", "model", "pieces.csv", "report.html"]
    assert listed(concerts.out / "ensemble") == listed(concerts.out / "mode") == OWN_TABLES
    pieces, truth = pd.read_csv(concerts.out / "pieces.csv"), concerts.truth
    verdicts = [f"{task}{part}" for task in ("ensemble", "mode") for part in ("", "_confidence", "_status")]
    assert list(pieces) == ["file", "piece", "start_s", "end_s", "start", "end", *verdicts, "tonic_hz"]
    assert pieces["file"].tolist() == truth["file"].tolist()
    assert (pieces["start_s"] - pd.to_timedelta("0:" + truth["start"]).dt.total_seconds()).abs().max() <= 3
    assert pieces["ensemble"][:9].tolist() == truth["ensemble"][:9].tolist()
    assert (pieces["ensemble_status"] == "given").tolist() == [True] * 9 + [False] * 3
    assert (pieces["mode_status"] == "given").tolist() == [True, False] + [True] * 7 + [False] * 3
    assert pieces["ensemble"][9:].str.contains("tanpura").all()
    assert [line.split(":")[0] for line in concerts.summary.lines() if "4 recordings" in line] == ["ensemble", "mode"]


def test_the_shared_model_predicts_and_listens_for_both_tasks(concerts, tmp_path, command):
    tape, model = concerts.tapes / "concert-1.flac", concerts.out / "model"
    naghma.predict(model, tape, out=tmp_path / "both")
    pieces = read(tmp_path / "both", "pieces")
    assert pieces["ensemble"].tolist() == concerts.truth["ensemble"][:3].tolist()
    assert pieces["mode"].iat[0] == concerts.truth["raga"][0]
    assert listed(tmp_path / "both") == ["ensemble", "mode", "pieces.csv"]
    rerun(tmp_path / "both")
    assert read(tmp_path / "both", "pieces").equals(pieces)
    naghma.predict(model / "mode", tape, out=tmp_path / "both")
    assert listed(tmp_path / "both") == ["labels.csv", "pieces.csv", "scores.csv", "segments.csv", "skipped.csv"]

    start_s = pieces["start_s"].iat[0] + 5
    write(tmp_path / "clip.wav", decode.excerpt(tape, rate=RATE, start_s=start_s, duration_s=3))
    lines = [line.split("\t") for line in command("listen", model, tmp_path / "clip.wav")[1].splitlines()]
    assert [(line[0], line[4]) for line in lines] == [
        (second, task) for second in "012" for task in ("ensemble", "mode")
    ]


def test_a_run_of_other_tasks_leaves_nothing_stale_and_loses_nothing(concerts, out):
    (out / "corrections.csv").write_text(
        "file,start_s,end_s,task,old_label,new_label\nconcert-4.flac,10,25,ensemble,,tar\n"
    )
    (out / "ensemble" / "labels.csv").write_text("my notes")
    naghma.label(concerts.tapes, concerts.table, out=out, task="mode", settings=FAST)
    assert [name.split("-")[0] for name in listed(out / "ensemble")] == ["labels.edited"]
    assert listed(out) == sorted([*OWN_TABLES, "corrections.csv", "ensemble", "model", "pieces.csv", "report.html"])
    assert [name.split("-")[0] for name in listed(out / "model")] == ["model.json", "weights"]

    naghma.audit(concerts.tapes, concerts.table, out=out, settings=FAST)
    assert listed(out) == ["corrections.csv", "ensemble", "mode", "model", "pieces.csv", "report.html"]
    assert listed(out / "model") == ["ensemble", "mode", "model.json"]
    assert b"my notes" in contents(out / "ensemble").values()
    assert "tar" in read(out / "ensemble", "segments")["label"].tolist()
    assert [len(read(out / task, "suspects")) for task in ("ensemble", "mode")] == [10, 8]


def test_results_that_were_copied_elsewhere_work_with_the_archive_named(concerts, out, tmp_path, monkeypatch):
    monkeypatch.setenv("NAGHMA_STORE", str(tmp_path / "store"))
    moved = shutil.copytree(concerts.tapes, tmp_path / "moved")
    sheet = openpyxl.load_workbook(naghma.export(out, "xlsx") / "catalogue.xlsx")["Catalogue"]
    assert [cell.value for cell in sheet["F"]][1:10] == concerts.truth["ensemble"][:9].tolist()
    assert str(moved) in (naghma.export(out, "cue", archive=moved) / "concert-1.flac.cue").read_text()
    assert listed(naghma.export(out, "raven")) == ["ensemble", "mode"]
    assert len(naghma.search(out, "concert-1.flac", task="mode")) == 3


def test_a_task_without_labels_is_refused_by_name_and_the_results_stay(concerts, out, tmp_path):
    before = contents(out)
    concerts.truth.assign(raga="Yaman").to_csv(tmp_path / "given.csv", index=False)
    with pytest.raises(InputError, match="two classes of the task mode need a labelled recording"):
        naghma.label(concerts.tapes, tmp_path / "given.csv", out=out, settings=FAST)
    with pytest.raises(InputError, match="would be replaced by the results"):
        naghma.label(concerts.tapes, out / "mode" / "labels.csv", out=out)
    assert contents(out) == before


def test_an_index_of_several_tasks_is_searched_by_timbre_or_by_melody(concerts, command, tmp_path):
    out, options = tmp_path / "out", [part for key, value in FAST.items() for part in ("--set", f"{key}={value}")]
    assert command("index", concerts.tapes, "--out", out, "--task", "mode", "--task", "ensemble", *options)[0] == 0
    assert list(naghma.index(concerts.tapes, out=out, settings=FAST).tasks) == ["ensemble", "mode"]
    truth = concerts.truth.assign(
        start_s=concerts.truth["start"].map(seconds), end_s=concerts.truth["end"].map(seconds)
    )
    query, outside = truth.iloc[0], shutil.copy(concerts.tapes / truth["file"][0], tmp_path)
    for task, column in {None: "ensemble", "mode": "raga"}.items():
        found = naghma.search(out, query["file"], start=query["start"], end=query["end"], top=1, task=task).iloc[0]
        middle_s = (found["start_s"] + found["end_s"]) / 2
        piece = truth[(truth["file"] == found["file"]) & (truth["start_s"] < middle_s)].iloc[-1]
        assert piece[column].replace("tabla; ", "") == query[column].replace("tabla; ", "")
        copy = naghma.search(out, outside, start=query["start"], end=query["end"], top=1, task=task).iloc[0]
        assert (copy["file"], copy["start_s"]) == (query["file"], pytest.approx(query["start_s"], abs=5))
    assert listed(naghma.export(out, "embeddings")) == ["ensemble", "mode"]
