import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from naghma.reporting.evaluation import Evaluation
from naghma.reporting.projection import project
from naghma.settings.reporting import Evaluate
from naghma.steps.evaluate import evaluate
from tests.reporting.runs import ROWS, small_run, table

TEMPLATES = Path(__file__).parents[2] / "stages" / "plots"


def evaluated(run, root, map_points=0):
    workspace = run.write(root)
    evaluate(workspace, Evaluate(map_points=map_points))
    return Evaluation.load(workspace.data / "evaluate")


def test_metrics_are_those_counted_by_hand(tmp_path):
    evaluation = evaluated(small_run(), tmp_path)
    # ney: 2 of 2 found and 3 claimed; tar: 2 of 3 and 2; zarb: 0 of 1. Two chunks each, but one for the speech.
    expected = {
        "accuracy": 4 / 6,
        "precision": (2 / 3 + 1) / 3,
        "recall": (1 + 2 / 3) / 3,
        "f1": (0.8 + 0.8) / 3,
        "chunk.accuracy": 8 / 11,
        "chunk.f1": (0.8 + 0.8) / 3,
        "probe": 2 / 6,
        "held_out": 1 / 2,
        "hidden": 3 / 4,
        "original": 4 / 6,
        "sure.share": 3 / 6,
        "sure.accuracy": 1,
        "calibration_error": (3 * 0.05 + 0.55 + 0.35) / 5,
    }
    written = json.loads((tmp_path / "out" / "metrics.json").read_bytes())
    assert written.pop("accuracy.low") < 4 / 6 < written.pop("accuracy.high")
    assert written == pytest.approx(expected | {"accuracy.recordings": 6}, abs=1e-4)
    intervals = pd.read_csv(tmp_path / "out" / "intervals.csv", index_col="metric")
    assert set(intervals.index) == set(expected)
    assert intervals.eval("low <= value <= high and low < high").all()
    assert intervals.loc[["chunk.accuracy", "hidden", "sure.accuracy"], "recordings"].tolist() == [6, 4, 3]
    cells = [["ney", "ney", 2], ["tar", "ney", 1], ["tar", "tar", 2], ["zarb", "", 1]]
    assert evaluation.confusion.to_numpy().tolist() == cells


def test_an_unreadable_recording_is_wrong_and_one_trained_on_is_not_scored(tmp_path):
    run = small_run()
    rows = [(file, "hidden", "ney", "ney") for file in ("a.wav", "f.wav", "unreadable.wav")]
    run.tables["truth"] = table("file part label original_label", *rows)
    figures = evaluated(run, tmp_path).figures
    assert figures["all.propagation.recording.accuracy"] == figures["all.probe.recording.accuracy"] == 0.5


def test_timed_labels_are_honoured_by_chunk_and_by_window(tmp_path):
    run = small_run()
    spans = [("d.wav", 0.0, 6.0, "ney"), ("d.wav", 6.0, 10.0, "tar"), ("e.wav", 0.0, 4.0, "tar")]
    run.catalog["annotations"] = table("file start_s end_s label", *spans)
    windows = [("d.wav", 1, start, "ssa", "tar") for start in (0, 7, 8, 9)] + [("e.wav", 1, 8, "ssa", "ney")]
    run.tables["windows"] = table("file length_s start_s method predicted", *windows)
    figures = evaluated(run, tmp_path).figures
    # All four chunks are called ney: d's first is right, d's second and e's first are wrong, e's second has no label.
    assert figures["held_out.propagation.chunk.accuracy"] == pytest.approx(1 / 3, abs=1e-4)
    assert figures["windows.ssa.1s"] == figures["windows.ssa.1s.original"] == 0.75


def test_original_and_corrected_labels_are_compared_on_the_same_recordings(tmp_path):
    run = small_run()
    rows = [("d.wav", "held_out", "ney", "tar"), ("e.wav", "held_out", "tar", ""), ("f.wav", "hidden", "ney", "ney")]
    run.tables["truth"] = table("file part label original_label", *rows)
    figures, key = evaluated(run, tmp_path).figures, "all.propagation.recording.accuracy"
    assert [figures[key + ending] for ending in ("", ".original", ".corrected")] == [0.6667, 0.5, 1]


def test_accuracy_by_source_and_by_length(tmp_path):
    run = small_run()
    run.catalog["recordings"].loc[[3, 4], "source"] = "tapes"
    windows = [("g.wav", 1, 0, "ssa", "ney"), ("g.wav", 1, 1, "ssa", "tar"), ("g.wav", 5, 0, "ssa", "tar")]
    run.tables["windows"] = table("file length_s start_s method predicted", *windows, ("j.wav", 1, 0, "ssa", "tar"))
    run.tables["lengths"] = table("length_s ssa averaging windows chosen", (1, np.nan, 0.8, 50, "averaging"))
    evaluation = evaluated(run, tmp_path)
    sources = evaluation.sources.query("method == 'propagation'")
    assert dict(zip(sources["source"], sources["accuracy"], strict=True)) == {"radio": 0.75, "tapes": 0.5}
    lengths = [["out_of_fold", "averaging", 1, 50, 0.8], ["truth", "ssa", 1, 2, 0.5], ["truth", "ssa", 5, 1, 1]]
    assert evaluation.lengths.to_numpy().tolist() == lengths
    assert evaluation.headline()["ssa"] == 0.75

    run.tables["windows"].loc[4] = ("g.wav", 5, 0, "averaging", "tar")
    headline = evaluated(run, tmp_path).headline()
    assert headline["ssa"] == headline["averaging"] == 1, "only 5 s can be compared"


def test_any_of_several_true_labels_is_right_and_a_list_must_have_them_all(tmp_path):
    run = small_run()
    run.tables["truth"] = pd.DataFrame({"file": ["f.wav", "g.wav"], "part": "hidden", "label": ["tar|ney", "tar|oud"]})
    run.tables["truth"]["original_label"] = run.tables["truth"]["label"]
    assert evaluated(run, tmp_path).figures["all.propagation.recording.accuracy"] == 1

    run.labelling["lists"] = True
    run.labelling["recordings"].loc[[5, 6], "label"] = ["ney; tar", "tar; zarb"]
    run.tables["truth"]["label"] = run.tables["truth"]["original_label"] = ["ney; tar", "oud; tar"]
    evaluation = evaluated(run, tmp_path)
    assert evaluation.figures["all.propagation.recording.accuracy"] == 0.5
    assert evaluation.figures["multi_label.micro_f1"] == 0.75
    assert evaluation.figures["multi_label.macro_f1"] == pytest.approx(2 / 3, abs=1e-4)
    assert evaluation.confusion.to_numpy().tolist() == [["ney", "ney", 1], ["oud", "zarb", 1], ["tar", "tar", 2]]


def test_a_class_with_a_bar_in_its_name_is_one_label(tmp_path):
    rows = [tuple("ney|tar" if cell == "zarb" else cell for cell in row) for row in ROWS]
    evaluation = evaluated(small_run(rows, ["ney", "ney|tar", "tar"]), tmp_path)
    assert "multi_label.micro_f1" not in evaluation.figures
    assert list(evaluation.classes["label"]) == ["ney", "ney|tar", "tar"]


def test_without_truth_the_confusion_is_out_of_fold_and_every_plot_is_still_written(tmp_path):
    run = small_run([row for row in ROWS if row[1] in ("train", "")])
    run.labelling["out_of_fold"] = table("file label predicted", ("a.wav", "ney", "ney"), ("b.wav", "tar", "ney"))
    evaluation = evaluated(run, tmp_path, map_points=100)
    assert evaluation.confusion.to_numpy().tolist() == [["ney", "ney", 1], ["tar", "ney", 1]]
    assert evaluation.headline() == {}
    for template in TEMPLATES.glob("*.json"):
        text = template.read_text()
        derived = {"rev", "key", "value", *re.findall(r'"as": "(\w+)"', text)}
        columns = pd.read_csv(tmp_path / "out" / "plots" / f"{template.stem}.csv").columns
        assert set(re.findall(r'"field": "(\w+)"', text)) - derived <= set(columns)


def test_plots_are_bounded_and_repeatable(tmp_path):
    run = small_run()
    steps = np.arange(6000)
    run.labelling["history"] = pd.DataFrame({"phase": "a", "step": steps, "loss": steps % 2, "validation_loss": np.nan})
    written = []
    for name in ("first", "second"):
        evaluated(run, tmp_path / name, map_points=8)
        written.append({path.stem: path.read_bytes() for path in (tmp_path / name / "out" / "plots").iterdir()})
    assert written[0] == written[1]
    assert set(written[0]) == {template.stem for template in TEMPLATES.glob("*.json")}
    assert written[0]["map"].count(b"\n") == 1 + 8
    assert list(pd.read_csv(tmp_path / "first" / "out" / "plots" / "training.csv")["loss"]) == [0.5] * 60


def test_the_map_keeps_neighbours_together_and_a_rare_class_in_sight():
    rng = np.random.default_rng(0)
    classes = np.repeat([0, 1, 2, 3], [3000, 500, 8, 50])
    embeddings = (np.eye(8)[classes] + rng.normal(0, 0.05, (len(classes), 8))) * (classes != 3)[:, None]
    recordings = pd.DataFrame({"file": "x", "label": classes.astype(str), "status": "sure", "novel": 0})
    points = project(recordings, embeddings, points=60, rng=rng)
    assert points["label"].value_counts().to_dict() == {"0": 26, "1": 26, "2": 8}
    nearest = cdist(points[["x", "y"]], points[["x", "y"]]).argsort(axis=1)[:, 1]
    assert list(points["label"][nearest]) == list(points["label"])
