import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from pydantic import ValidationError

from naghma.catalog.records import load_table
from naghma.datasets.dataset import Unavailable
from naghma.errors import InputError
from naghma.settings.studies import Fetch, Study
from naghma.steps.fetch import fetch
from naghma.steps.workspace import Workspace
from tests.datasets.packing import write_files


@pytest.fixture
def fetched(tmp_path):
    def run(**study):
        out = tmp_path / "run"
        fetch(Workspace("study", out, out, out, out / "corrections.csv"), Study(**study), Fetch(retries=0))
        return out / "fetch"

    return run


def test_public_recordings_are_linked_in_and_outlive_the_store(at_hand, fetched, tmp_path):
    folder = fetched(sources=["tinysol"])
    row = load_table(folder, "listing").iloc[0]
    assert row.file == "Brass/Trumpet_C/ordinario/Tr-ord-A#0-mf-N-N.wav"
    assert not Path(row.path).is_absolute()
    assert (folder / row.path).stat().st_nlink == 2
    shutil.rmtree(tmp_path / "store")
    assert (folder / row.path).read_text() == "Trumpet_C/note0"


def test_an_archive_is_listed_in_place_and_prefixed_only_beside_other_sources(at_hand, fetched, tmp_path):
    table = "file,label,start_s,end_s,group\na.wav,Tar,0,5,0000\n"
    write_files(tmp_path, {"tapes/a.wav": "a", "tapes/b.wav": "b", "known.csv": table})
    folder = fetched(folder="tapes", labels="known.csv")
    assert load_table(folder, "listing")[["file", "path"]].iloc[0].tolist() == ["a.wav", str(tmp_path / "tapes/a.wav")]
    assert not list(folder.rglob("*.wav"))

    folder = fetched(folder="tapes", labels="known.csv", sources=["irmas"])
    groups = load_table(folder, "listing").set_index("file").group
    assert groups[["archive/a.wav", "archive/b.wav", "irmas/cla/[cla][cla]0000__1.wav"]].tolist() == [
        "archive/0000",
        "",
        "irmas/0000",
    ]
    assert load_table(folder, "spans").file.tolist() == ["archive/a.wav"]
    assert len(list(folder.rglob("*.wav"))) == 30


def test_optional_sources_that_cannot_be_had_are_named_with_the_reason(records, zenodo, fetched, tmp_path, caplog):
    write_files(tmp_path / "data/downloads/7", records[7])
    zenodo.records[16580241] = {}
    optional = [{"name": name, "optional": True} for name in ("pcid", "tabla_solo")]
    folder = fetched(sources=[{"name": "zenodo", "record": 7, "alias": "birds"}, *optional])
    about = json.loads((folder / "sources.json").read_text())
    [birds] = about["sources"]
    assert (birds["name"], birds["recordings"], birds["citation"]) == ("birds", 6, "doi:10.5281/zenodo.7")
    reasons = {source["name"]: source["reason"] for source in about["left_out"]}
    assert reasons["tabla_solo"].startswith(f"nothing is in {Path('data/supplied/tabla_solo')}. Ask for")
    assert "is restricted" in reasons["pcid"]
    assert "Going on without tabla_solo" in caplog.text
    assert load_table(folder, "listing").file.iloc[0] == "birds/Owl/0.wav"
    with pytest.raises(InputError, match="none of the study's sources is there"):
        fetched(sources=optional)


def test_a_missing_required_source_stops_the_stage_before_any_download(fetched, zenodo, tmp_path):
    with pytest.raises(Unavailable, match="nava: nothing is in"):
        fetched(sources=["tinysol", "nava"])
    assert not zenodo.requests
    assert not (tmp_path / "run" / "fetch").exists()


@pytest.mark.parametrize(
    ("study", "message"),
    [
        ({}, "needs a 'folder' or some 'sources'"),
        ({"labels": "a.csv", "sources": ["irmas"]}, "describe the archive in 'folder'"),
        ({"sources": ["irmas", "irmas"]}, "2 sources are called 'irmas'"),
        ({"sources": ["zenodo"]}, "needs 'record'"),
        ({"sources": [{"name": "irmas", "folder": "x"}]}, "'folder' is not an option of irmas"),
        ({"sources": [{"name": "irmas", "class": ["x"]}]}, "the nearest is 'classes'"),
        ({"sources": [{"name": "irmas", "alias": "../x"}]}, "should match pattern"),
    ],
)
def test_a_study_that_cannot_work_is_refused(study, message):
    with pytest.raises(ValidationError, match=message):
        Study(**study)


def test_a_study_names_the_files_of_peoples_own_that_it_reads(tmp_path):
    study = Study(folder=str(tmp_path / "tapes"), labels="known.csv", sources=["tinysol", "nava"])
    root = tmp_path / "project"
    paths = {path for source in study.all_sources for path in source.own_paths(root).values()}
    assert paths == {root / "data/supplied/nava", root / "known.csv", tmp_path / "tapes"}


def test_studies_are_read_without_heavy_imports():
    code = "import sys, naghma.settings.studies; sys.exit(bool({'pandas', 'numpy'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
