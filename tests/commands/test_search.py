import io
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import naghma
from tests.features.sounds import KINDS, RATE, play, write


def kinds(found):
    return {file.partition("-")[0] for file in found["file"]}


@pytest.mark.parametrize("kind", KINDS)
def test_a_name_finds_the_others_of_its_kind(indexed, command, kind):
    status, said, _ = command("search", indexed, f"{kind}-0.wav", "--top", 5)
    found = pd.read_csv(io.StringIO(said))
    assert status == 0
    assert list(found) == ["file", "start_s", "end_s", "score"]
    assert set(found["file"]) == {f"{kind}-{number}.wav" for number in range(1, 6)}
    assert found["score"].is_monotonic_decreasing
    assert found[["start_s", "end_s"]].drop_duplicates().to_numpy().tolist() == [[0, 3]]


def test_a_recording_is_left_out_by_name_or_by_path_and_is_the_first_result_for_a_copy(plain, tmp_path):
    expected = naghma.search(plain.out, "reed-1.wav")
    assert len(expected) == 17
    assert naghma.search(plain.out, "REED-1").equals(expected)
    assert naghma.search(plain.out, plain.archive / "reed-1.wav").equals(expected)
    copy = naghma.search(plain.out, shutil.copy(plain.archive / "reed-1.wav", tmp_path))
    assert copy.iloc[0].tolist() == ["reed-1.wav", 0, 3, pytest.approx(1, abs=2e-3)]
    assert set(copy["file"][1:6]) == set(expected["file"][:5])


def test_times_choose_a_passage_of_an_outside_file(indexed, tmp_path):
    write(tape := tmp_path / "tape.wav", np.concatenate([play(kind, 10, 80) for kind in KINDS]))
    for number, kind in enumerate(KINDS):
        assert kinds(naghma.search(indexed, tape, start=10 * number, end=f"0:{number + 1}0", top=3)) == {kind}


def test_what_predict_wrote_can_be_searched(plain, tmp_path):
    write(tmp_path / "new" / "tape.wav", np.concatenate([play(kind, 10, 80) for kind in KINDS]))
    write(tmp_path / "new" / "=clip.wav", play("drum", 5, 81))
    naghma.predict(plain.model, tmp_path / "new", out=tmp_path / "out")
    ((file, start_s, end_s, _),) = naghma.search(tmp_path / "out", "=clip.wav").to_numpy()
    assert file == "tape.wav"
    assert 10 <= start_s < end_s <= 20
    assert naghma.search(tmp_path / "out", plain.archive / "drum-0.wav")["file"].size == 2


def test_a_search_by_name_works_on_moved_results_and_loads_no_torch(indexed, tmp_path):
    code = "import sys, naghma; print(len(naghma.search(sys.argv[1], 'bell-0')), {'torch', 'sklearn'} & {*sys.modules})"
    moved = shutil.copytree(indexed, tmp_path / "moved")
    assert subprocess.check_output([sys.executable, "-c", code, moved], text=True) == "17 set()\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["bel-0.wav"], "neither a file nor a recording's name (the nearest is 'bell-0.wav')"),
        (["bell-0.wav", "--start", "soon"], "--start 'soon' is not"),
        (["bell-0.wav", "--start", "2", "--end", "1"], "must end after it starts"),
        (["bell-0.wav", "--start", "1:00"], "starts at 1:00, but 'bell-0.wav' lasts 0:03"),
        (["bell-0.wav", "--top", "0"], "--top must be 1 or more"),
        (["bell-0.wav", "--task", "mode"], "cannot be searched by melody"),
        (["silent.wav"], "'silent.wav' has no music"),
        (["text.wav"], "naghma: text.wav: "),
        (["empty.wav"], "empty.wav: it is an empty file"),
    ],
)
def test_a_bad_query_gets_one_line(indexed, command, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "silent.wav", np.zeros(RATE))
    (tmp_path / "text.wav").write_text("no sound")
    (tmp_path / "empty.wav").touch()
    status, said, errors = command("search", indexed, *arguments)
    assert (status, said) == (1, "")
    assert message in errors


def test_exported_embeddings_are_unit_vectors_that_tell_the_kinds_apart(out):
    table = pd.read_parquet(naghma.export(out, "embeddings") / "embeddings.parquet")
    assert list(table) == ["file", "start_s", "end_s", "embedding"]
    assert len(table) == 18
    cosines = np.stack(table["embedding"]) @ table["embedding"][0]
    assert cosines[0] == pytest.approx(1)
    assert kinds(table.iloc[np.argsort(-cosines)[:6]]) == {"bell"}


@pytest.mark.parametrize("result", ["index", "predict", "predict on silence"])
def test_every_format_is_exported_from_every_result(plain, indexed, tmp_path, result):
    out = tmp_path / "out"
    if result == "index":
        shutil.copytree(indexed, out)
    else:
        write(tmp_path / "new.wav", play("bell", 3, 9) * (result == "predict"))
        naghma.predict(plain.model, tmp_path / "new.wav", out=out)
    for format in ("xlsx", "cue", "audacity", "raven", "label-studio", "jams", "embeddings"):
        naghma.export(out, format)
    count = {"index": 18, "predict": 1, "predict on silence": 0}[result]
    assert len(pd.read_excel(out / "export" / "xlsx" / "catalogue.xlsx")) == count
    assert len(pd.read_parquet(out / "export" / "embeddings" / "embeddings.parquet")) == count
    assert len(list((out / "export" / "cue").glob("*.cue"))) == count
