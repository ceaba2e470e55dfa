import json
import os
import re
import shutil
from dataclasses import replace
from pathlib import Path
from urllib.parse import parse_qs, urlparse
from xml.etree import ElementTree

import jams
import numpy as np
import openpyxl
import pandas as pd
import pytest

from naghma.catalog.build import build_catalog
from naghma.catalog.listing import list_archive
from naghma.catalog.records import SKIPPED, load_table, save_tables
from naghma.catalog.scan import as_text
from naghma.errors import InputError
from naghma.labelling.result import Labelling
from naghma.settings.data import Catalog
from naghma.steps.export import export
from naghma.steps.workspace import Workspace

FILES = ["quiet.wav", "x/1.mp3", "x/1.wav", "y/تار & 1#.wav"]
CLASSES = ['<a href="x">$ney', "سه‌تار"]
SEGMENTS = [
    ["x/1.mp3", 0.0, 5.0, CLASSES[1], 0.75],
    ["x/1.wav", 0.0, 5.0, CLASSES[0], 0.5],
    ["x/1.wav", 5.0, 7.0, "", 0.0],
    ["x/1.wav", 7.0, 12.5, CLASSES[1], 0.25],
    [FILES[3], 0.0, 3.0, CLASSES[1], 1.0],
]


def finished_run(tmp_path, names=FILES, classes=CLASSES, segments=SEGMENTS):
    """`names` are four, spelt as on disk."""
    for file in names:
        (tmp_path / "archive" / file).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "archive" / file).write_bytes(os.fsencode(file))
    workspace = Workspace("t", tmp_path / "data", tmp_path / "models", tmp_path / "out", tmp_path / "corrections.csv")
    listing, spans = list_archive(tmp_path / "archive", None, pitch_tracks=False)
    catalog = build_catalog(listing, spans, workspace.corrections, Catalog(), root=tmp_path).catalog
    catalog.save(workspace.data / "catalog")
    recordings = {
        "file": list(map(as_text, names)),
        "label": ["", *[CLASSES[1]] * 3],
        "confidence": np.float32([0, 0.75, 0.5, 1]),
        "status": ["none", "sure", "unsure", "given"],
        "duration_s": [2.0, 5.0, 12.5, 3.0],
        "tonic_hz": np.nan,
    }
    segments = pd.DataFrame(segments, columns=["file", "start_s", "end_s", "label", "confidence"]).assign(status="sure")
    (workspace.data / "propagate").mkdir()
    nothing, zeros = pd.DataFrame(), np.zeros((4, 2))
    pieces = segments[segments["label"] != ""].assign(tonic_hz=np.nan)
    labelling = Labelling(classes, pd.DataFrame(recordings), pieces, segments, nothing, {}, {}, zeros, {})
    labelling.save(workspace.data / "propagate")
    workspace.mark("instrument")
    return workspace.out


@pytest.fixture
def out(tmp_path):
    return finished_run(tmp_path)


def served(folder):
    """Label Studio's storage folder, and the file that each task plays."""
    root, storage = re.search(r"ROOT=(.+?)\n.*\n   (/.+?)\n", (folder / "README.txt").read_text(), re.DOTALL).groups()
    assert Path(root) == Path(storage).parent
    urls = [urlparse(task["data"]["audio"]) for task in json.loads((folder / "tasks.json").read_bytes())]
    return Path(storage), [Path(root, *parse_qs(url.query)["d"]) for url in urls]


def test_audacity_has_three_columns_and_no_header(out):
    text = (export(out, "audacity") / "x" / "1.wav.txt").read_text("utf-8")
    assert text == f"0.000000\t5.000000\t{CLASSES[0]}\n7.000000\t12.500000\t{CLASSES[1]}\n"


def test_raven_has_its_seven_columns_first(out):
    table = pd.read_csv(export(out, "raven") / "x" / "1.wav.selections.txt", sep="\t")
    assert table.to_dict("list") == {
        "Selection": [1, 2],
        "View": ["Spectrogram 1"] * 2,
        "Channel": [1, 1],
        "Begin Time (s)": [0, 7],
        "End Time (s)": [5, 12.5],
        "Low Freq (Hz)": [0, 0],
        "High Freq (Hz)": [8000, 8000],
        "Annotation": CLASSES,
        "Confidence": [0.5, 0.25],
    }
    assert table.columns[6] == "High Freq (Hz)"


@pytest.mark.parametrize("format", ["audacity", "raven"])
def test_an_export_reads_back_as_labels_with_a_warning(out, format, caplog):
    _, spans = list_archive(out.parent / "archive", export(out, format), pitch_tracks=False)
    assert spans.drop(columns="tonic_hz").to_numpy().tolist() == [segment[:4] for segment in SEGMENTS if segment[3]]
    assert "the guesses in it now count as given labels" in caplog.text


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_jams_passes_its_own_reader(out):
    folder = export(out, "jams")
    documents = [jams.load(str(folder / f"{file}.jams"), validate=True, strict=True) for file in FILES]
    [annotation] = documents[2].search(namespace="tag_open")
    assert [tuple(observation) for observation in annotation] == [(0, 5, CLASSES[0], 0.5), (7, 5.5, CLASSES[1], 0.25)]
    assert (documents[2].file_metadata.duration, documents[2].sandbox.status) == (12.5, "unsure")
    assert not documents[0].annotations[0].data


def test_label_studio_tasks_match_their_config_and_their_audio(out):
    folder = export(out, "label-studio")
    tasks, config = json.loads((folder / "tasks.json").read_bytes()), ElementTree.parse(folder / "config.xml")
    control, audio = config.find("Labels"), config.find("Audio")
    assert (control.get("toName"), audio.get("value")) == (audio.get("name"), "$audio")
    assert not any("$" in label.get("value") for label in control)
    assert f"DOCUMENT_ROOT={out.parent}\n" in (folder / "README.txt").read_text()
    for task, file in zip(tasks, FILES, strict=True):
        [served] = parse_qs(urlparse(task["data"]["audio"]).query)["d"]
        assert (out.parent / served).read_bytes() == file.encode()
    results = tasks[2]["predictions"][0]["result"]
    assert [(result["value"]["start"], result["value"]["end"]) for result in results] == [(0, 5), (7, 12.5)]
    for result, label in zip(results, control, strict=True):
        assert (result["from_name"], result["to_name"]) == (control.get("name"), audio.get("name"))
        assert result["value"]["labels"] == [label.get("value")]


def test_an_edited_export_is_not_overwritten(out):
    (export(out, "audacity") / ".DS_Store").write_text("")
    edited = export(out, "audacity") / "x" / "1.wav.txt"
    edited.write_text("0\t1\tmine\n")
    with pytest.raises(InputError, match="holds changes that naghma did not make"):
        export(out, "audacity")
    assert edited.read_text() == "0\t1\tmine\n"


def test_refusals(out):
    with pytest.raises(InputError, match="unknown format 'praat'; choose from audacity, raven, "):
        export(out, "praat")
    shutil.rmtree(out.parent / "data")
    with pytest.raises(InputError, match="are missing from"):
        export(out, "jams")


@pytest.mark.parametrize("format", ["audacity", "raven", "jams", "label-studio"])
def test_long_names_formulas_and_overlaps_are_all_exported(tmp_path, format):
    names = ["a.wav", *(f"{'र' * 81}{number}.wav" for number in ("01", "02")), f"{'ग' * 85}/b.wav"]
    classes = ['=HYPERLINK("x")', "tabla"]
    segments = [[name, 0.0, 2.0, label, 0.5] for name in names for label in classes]
    folder = export(finished_run(tmp_path, names, classes, segments), format)
    if format in ("audacity", "raven"):
        _, spans = list_archive(tmp_path / "archive", folder, pitch_tracks=False, task="ensemble")
        assert spans[["file", "label"]].to_numpy().tolist() == [[name, "; ".join(classes)] for name in sorted(names)]
    if format == "raven":
        assert pd.read_csv(folder / "a.wav.selections.txt", sep="\t")["Annotation"][0] == f"'{classes[0]}"
    if format == "jams":
        assert [len(json.loads(path.read_bytes())["annotations"][0]["data"]) for path in folder.rglob("*.jams")] == [
            2
        ] * 4
    if format == "label-studio":
        assert [path.read_bytes().decode() for path in served(folder)[1]] == names


@pytest.mark.parametrize("cause", ["a name that is not UTF-8", "two disks"])
def test_label_studio_is_given_links_where_no_one_archive_will_do(tmp_path, cause):
    names = [*FILES[:3], "z/caf\udce9.wav" if "UTF" in cause else "z/cafe.wav"]
    out = finished_run(tmp_path, names, segments=SEGMENTS[:4])
    if cause == "two disks":
        moved = shutil.copytree(tmp_path / "archive" / "z", tmp_path / "disk" / "z") / "cafe.wav"
        recordings = load_table(tmp_path / "data/catalog", "recordings")
        recordings.loc[3, "path"] = str(moved)
        save_tables(tmp_path / "data/catalog", {"recordings": recordings})
    export(out, "label-studio")
    storage, paths = served(folder := export(out, "label-studio"))
    assert storage.parent == folder
    assert sorted(path for path in storage.rglob("*") if path.is_file()) == sorted(paths)
    assert [path.read_bytes() for path in paths] == list(map(os.fsencode, names))


def test_moved_results_are_exported_given_the_archive(tmp_path):
    finished_run(tmp_path / "here")
    there = (tmp_path / "here").rename(tmp_path / "there")
    assert (export(there / "out", "audacity") / "x" / "1.wav.txt").exists()
    for archive in (None, there / "data"):
        with pytest.raises(InputError, match=r"no recording of this run is found, .* --archive"):
            export(there / "out", "label-studio", archive=archive)
    storage, paths = served(export(there / "out", "label-studio", archive=there / "archive"))
    assert (storage, paths) == (there / "archive", [there / "archive" / file for file in FILES])


def test_the_catalogue_has_the_pieces_and_the_recordings_that_have_none(tmp_path):
    labels = ["NA", "007", "=1"]
    segments = [[file, 0.0, 3.0, label, 0.5] for file, label in zip(FILES[1:], labels, strict=True)]
    out = finished_run(tmp_path, classes=labels, segments=segments)
    (out.parent / "data/features").mkdir()
    save_tables(out.parent / "data/features", {"skipped": pd.DataFrame([["a.wav", "why"]], columns=list(SKIPPED))})
    book = openpyxl.load_workbook(export(out, "xlsx") / "catalogue.xlsx")
    assert [cell.value for cell in book["Catalogue"]["F"]] == ["Instrument", *labels]
    assert list(book["Not catalogued"].values)[1:] == [("a.wav", "why"), ("quiet.wav", "no music was found in it")]
    assert dict(book["About"].values)["Instrument labels"] == "3 sure"
    assert f'FILE "{out.parent}/archive/x/1.mp3" MP3' in (export(out, "cue") / "x/1.mp3.cue").read_text()


def test_each_of_several_tasks_has_its_own_timeline(out):
    for task in ("ensemble", "mode"):
        replace(Workspace.find(out), out=out / task).mark(task)
    (out / ".naghma.json").write_text('{"tasks": ["ensemble", "mode"]}')
    folder = export(out, "audacity")
    assert sorted(path.relative_to(folder).parts[0] for path in folder.rglob("1.wav.txt")) == ["ensemble", "mode"]
    assert served(export(out, "label-studio") / "mode")[0] == out.parent / "archive"
