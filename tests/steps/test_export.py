import json
import shutil
from urllib.parse import parse_qs, urlparse
from xml.etree import ElementTree

import jams
import numpy as np
import pandas as pd
import pytest

from naghma.catalog.build import build_catalog
from naghma.catalog.listing import list_archive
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


@pytest.fixture
def out(tmp_path):
    for file in FILES:
        (tmp_path / "archive" / file).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "archive" / file).write_bytes(file.encode())
    workspace = Workspace("t", tmp_path / "data", tmp_path / "models", tmp_path / "out", tmp_path / "corrections.csv")
    listing, spans = list_archive(tmp_path / "archive", None, pitch_tracks=False)
    catalog, _ = build_catalog(listing, spans, workspace.corrections, Catalog(), root=tmp_path)
    catalog.save(workspace.data / "catalog")
    recordings = {
        "file": FILES,
        "label": ["", *[CLASSES[1]] * 3],
        "confidence": np.float32([0, 0.75, 0.5, 1]),
        "status": ["none", "sure", "unsure", "given"],
        "duration_s": [2.0, 5.0, 12.5, 3.0],
        "tonic_hz": np.nan,
    }
    segments = pd.DataFrame(SEGMENTS, columns=["file", "start_s", "end_s", "label", "confidence"])
    (workspace.data / "propagate").mkdir()
    labelling = Labelling(
        CLASSES,
        pd.DataFrame(recordings),
        pd.DataFrame(),
        segments,
        pd.DataFrame(),
        {},
        {},
        {},
        {},
        np.zeros((4, 2)),
        {},
    )
    labelling.save(workspace.data / "propagate")
    workspace.mark("instrument")
    return workspace.out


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
    with pytest.raises(InputError, match="unknown format 'praat'; choose from audacity, raven, label-studio, jams"):
        export(out, "praat")
    shutil.rmtree(out.parent / "data")
    with pytest.raises(InputError, match="are missing from"):
        export(out, "jams")
