"""Keys that cannot change the labels, and repeated label draws."""

import numpy as np
import pandas as pd
import pytest

import naghma
from naghma.labelling.labeller import Labeller
from naghma.labelling.result import RESULT, Labelling
from naghma.reporting.evaluation import Evaluation
from naghma.settings.effects import ineffective_changes, why_ineffective
from naghma.settings.merging import flattened, nested, resolve
from naghma.steps.workspace import Workspace
from tests.commands.runs import OPTIONS, TINY, make_table
from tests.features import tunes
from tests.features.sounds import KINDS

OTHER_WORDS = {
    "catalog.split": "groups",
    "features.panns_checkpoint": "nowhere.pth",
    "train_encoder.loss": "cross_entropy",
    "train_encoder.network": "persian",
    "propagate.views": ["spectral"],
    "train_ssa.lengths_s": [3],
}


def other_values(settings):
    """Another value for each key that is said not to matter, but for those that other keys' effects depend on."""
    values = {}
    for key, value in flattened(settings.model_dump()).items():
        if not why_ineffective(key, settings) or key == "train_ssa.view_share":
            continue
        if isinstance(value, bool):
            values[key] = not value
        elif isinstance(value, int):
            values[key] = 2 * value or 1
        elif isinstance(value, float):
            values[key] = value / 2 or 0.25
        elif key in OTHER_WORDS:
            values[key] = OTHER_WORDS[key]
    return values


def scores(out):
    return Labelling.load(Workspace.find(out).data / "propagate").chunk_scores[RESULT]


def test_keys_that_are_said_not_to_matter_leave_the_scores_of_instruments(plain, tmp_path):
    changes = other_values(Workspace.find(plain.out).settings())
    assert {"train_encoder.loss", "propagate.rounds", "train_encoder.melody.delay_s"} <= changes.keys()
    naghma.label(plain.archive, plain.labels, out=tmp_path, settings=TINY | changes)
    np.testing.assert_array_equal(scores(tmp_path), scores(plain.out))


def test_keys_that_are_said_not_to_matter_leave_the_scores_of_modes(tmp_path):
    rng, archive = np.random.default_rng(0), tmp_path / "archive"
    for raga in ("bhupali", "shur"):
        (archive / raga).mkdir(parents=True)
        for name in (f"{raga}/1", f"{raga}/2", raga):
            hz = tunes.improvise(tunes.SCALES[raga], 220, 40, rng)
            np.savetxt(archive / f"{name}.pitch", np.stack([np.arange(len(hz)) / 50, hz], axis=1), "%.2f")
    naghma.label(archive, out=tmp_path / "a", task="mode", settings={"evaluate.map_points": 0})
    changes = other_values(Workspace.find(tmp_path / "a").settings())
    assert {"features.mels", "propagate.whiten", "train_encoder.pretrain_steps"} <= changes.keys()
    naghma.label(archive, out=tmp_path / "b", task="mode", settings=changes)
    np.testing.assert_array_equal(scores(tmp_path / "b"), scores(tmp_path / "a"))


@pytest.mark.parametrize(
    ("preset", "changes"),
    [
        ("", {"propagate.k": 3, "train_encoder.temperature": 0.2, "catalog.split_seed": 1}),
        ("", {"propagate.views": ["learned"], "propagate.rounds": 5, "train_encoder.fine_tune": True}),
        ("indian_instruments", {"train_encoder.epochs": 3, "propagate.consistency": 0}),
    ],
)
def test_a_key_that_can_matter_is_not_pointed_out(preset, changes):
    settings = resolve(task="instrument", preset=preset, overrides=nested(changes))
    assert ineffective_changes(settings, preset, subject="mine") == []


def test_set_points_out_a_key_with_what_it_does_affect(plain, out, command):
    arguments = plain.archive, "--labels", plain.labels, "--out", out, *OPTIONS
    status, _, errors = command("label", *arguments, "--set", "train_encoder.loss=cross_entropy")
    [line] = [line for line in errors.splitlines() if "train_encoder.loss" in line]
    assert status == 0
    assert line.endswith("affects only a study's baselines, unless propagate.views includes learned")


def test_each_draw_is_fitted_to_its_own_labels_and_scored_on_the_rest(plain, tmp_path, monkeypatch):
    table = make_table(tmp_path / "all.csv", [f"{kind}-{number}.wav,{kind}" for kind in KINDS for number in range(6)])
    seen, label = [], Labeller.label
    monkeypatch.setattr(Labeller, "label", lambda self, catalog: seen.append(catalog) or label(self, catalog))
    drawing = {"catalog.labels_per_class": 2, "evaluate.draws": 3, "evaluate.label_counts": [1, 3]}
    naghma.label(plain.archive, table, out=tmp_path / "out", settings=TINY | drawing)

    data = Workspace.find(tmp_path / "out").data
    given = [frozenset(own.annotations.loc[own.annotations["label"] != "", "file"]) for own in seen]
    assert [len(files) // len(KINDS) for files in given] == [1, 3] * 3 + [2, 2]
    assert len(set(given)) == len(given)
    predictions = pd.read_csv(data / "metrics" / "record" / "predictions.csv", index_col="file")
    for files, draw in zip(given[-2:], ("draw_2", "draw_3"), strict=True):
        assert set(predictions.index[predictions[draw] == "(not scored)"]) == files
    evaluation = Evaluation.load(data / "evaluate")
    assert evaluation.intervals.set_index("metric").at["draws.accuracy", "draws"] == 3
    curve = evaluation.label_curve
    assert curve["per_class"].tolist() == [1, 3]
    assert curve["recordings"].nunique() == 1
