import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from naghma.errors import SettingsError
from naghma.settings.merging import flattened, merged, nested
from naghma.settings.project import Project, spelt
from naghma.settings.sections import Settings
from naghma.steps.plan import plan, refuse_skipped_stages

ROOT = Path(__file__).parents[2]
PARAMS = {"run": ["mine"], "studies": {"mine": {"folder": "archive", "labels": "labels.csv"}}}


@pytest.fixture(autouse=True)
def checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "archive" / "1970").mkdir(parents=True)
    (tmp_path / "archive" / "1970" / "a.wav").write_bytes(b"sound")
    (tmp_path / "labels.csv").write_text("file,label\n1970/a.wav,tar\n")


def project(changes=None):
    Path("params.yaml").write_text(yaml.safe_dump(merged(PARAMS, nested(changes or {}))))
    return Project.load()


def planned(changes=None):
    plan(project(changes), Path("plan"))
    return {path.name: path.read_bytes() for path in Path("plan", "mine").iterdir()}


def differing(before, after):
    return {Path(name).stem for name in before if before[name] != after[name]}


@pytest.mark.parametrize(
    ("changes", "alpha"),
    [
        ({}, Settings().propagate.alpha),
        ({"propagate.alpha": 0.5}, 0.5),
        ({"propagate.alpha": 0.5, "preset": "published_graph"}, 0.99),
        ({"propagate.alpha": 0.5, "preset": "published_graph", "studies.mine.preset": "timbre"}, 0.5),
        ({"preset": "published_graph", "studies.mine.propagate.alpha": 0.1}, 0.1),
    ],
)
def test_a_study_wins_over_a_preset_and_that_over_a_section(changes, alpha):
    assert json.loads(planned(changes)["propagate.json"])["propagate"]["alpha"] == alpha


@pytest.mark.parametrize(
    ("changes", "stages"),
    [
        ({"propagate.alpha": 0.5}, {"propagate", "train_ssa", "report"}),
        ({"studies.mine.audit.queue": 1}, {"audit", "report"}),
        ({"studies.mine.protocol": "Whole concerts."}, {"report"}),
        ({"catalog.draw_seed": 1}, {"catalog", "report"}),
        ({"seed": 1}, {"train_encoder", "propagate", "train_ssa", "audit", "report"}),
        ({"studies.other": {"folder": "elsewhere", "propagate": {"k": 3}}}, set()),
    ],
)
def test_a_key_changes_the_plans_of_the_stages_that_read_it(changes, stages):
    assert differing(planned(), planned(changes)) == stages


def test_a_hidden_key_is_named_with_what_hides_it(caplog):
    hiding = {"preset": "persian", "studies.mine.preset": "published_graph", "studies.mine.propagate.k": 7}
    planned(hiding | {"propagate.alpha": 0.5, "propagate.k": 3, "propagate.sure": 0.5, "propagate.iterations": 20})
    assert caplog.messages == [
        "propagate.alpha has no effect on mine: the preset published_graph sets it to 0.99",
        "propagate.k has no effect on mine: the study sets it to 7",
        "preset has no effect on mine: the study sets it to published_graph",
        "propagate.sure cannot change the labels of mine: it decides only which labels have the status sure",
    ]
    assert project({"studies.mine.task": "mode", "features.chunk_s": 7}).hidden("mine") == [
        "features.chunk_s has no effect on mine: the task mode sets it to 30"
    ]


def test_no_study_of_the_project_is_warned_of_its_own_keys(caplog):
    shipped = Project.load(ROOT / "params.yaml")
    plan(replace(shipped, run=list(shipped.studies)), Path("plan"))
    assert caplog.messages == []


def test_no_study_is_warned_of_keys_left_at_their_defaults():
    defaults = project().settings("mine").model_dump(mode="json", exclude={"task"})
    assert project(defaults | {"studies.mine.preset": "persian"}).hidden("mine") == []


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"run": ["mien"]}, "unknown study 'mien'; the nearest is 'mine'"),
        ({"run": "mine"}, "'run' must be a list of studies"),
        ({"studies": None}, "needs the key 'studies'"),
        ({"propogate.alpha": 0.5}, "unknown key 'propogate'; the nearest is 'propagate'"),
        ({"propagate.alhpa": 0.5}, "propagate: unknown key 'alhpa'; the nearest is 'alpha'"),
        ({"studies.mine.propagate.alpha": 2}, r"propagate.alpha: .* less than 1, not 2 \(for the study mine\)"),
        ({"studies.mine.lables": "x.csv"}, "studies.mine: unknown key 'lables'; the nearest is 'labels'"),
        ({"studies.mine": None}, "studies.mine: input should be a valid dictionary"),
        ({"preset": "persain"}, "unknown preset 'persain'; the nearest is 'persian'"),
        ({"run": ["Corrections"], "studies.Corrections.folder": "x"}, "a study cannot be called 'Corrections'"),
        ({"run": ["my tapes"], "studies.my tapes.folder": "x"}, "a study cannot be called 'my tapes'"),
    ],
)
def test_a_mistake_is_refused_in_one_line(changes, message):
    with pytest.raises(SettingsError, match=message) as caught:
        planned(changes)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    "edit",
    [
        lambda: Path("archive/1970/b.wav").write_bytes(b"more"),
        lambda: Path("archive/1970/a.wav").rename("archive/a.wav"),
        lambda: Path("archive/1970/a.wav").write_bytes(b"longer sound"),
        lambda: os.utime("archive/1970/a.wav", (0, 0)),
        lambda: Path("archive/test.txt").write_text("a dataset's own list"),
        lambda: Path("labels.csv").write_text("file,label\n1970/a.wav,ney\n"),
        lambda: Path("labels.csv").unlink(),
    ],
)
def test_an_edit_of_the_archive_or_its_table_is_noticed(edit):
    before = planned()
    edit()
    assert differing(before, planned()) == {"inputs"}


@pytest.mark.parametrize(("key", "named"), [("pretrained", "encoder"), ("panns_checkpoint", "encoder/weights")])
def test_a_replaced_model_on_disk_is_noticed(key, named):
    Path("encoder").mkdir()
    Path("encoder/weights").write_bytes(b"old")
    before = planned({f"features.{key}": named})
    Path("encoder/weights").write_bytes(b"newer")
    assert differing(before, planned({f"features.{key}": named})) == {"features"}


def test_an_archive_that_is_not_here_keeps_its_last_plan_unless_it_is_optional(caplog):
    optional = {"studies.mine": {"folder": "", "labels": "", "sources": [{"name": "archive", "folder": "archive"}]}}
    optional["studies.mine"]["sources"][0]["optional"] = True
    before = planned()
    Path("archive").rename("unmounted")
    Path("labels.csv").unlink()
    assert planned() == before
    assert "is not here, so mine uses its recordings as they were last listed" in caplog.text
    assert json.loads(planned(optional)["inputs.json"]) == {"archive.folder": None}


def test_a_study_is_not_reported_under_settings_that_a_skipped_stage_never_saw():
    planned()
    refuse_skipped_stages(project(), "mine", Path("plan"), ran=())
    changed = project({"preset": "published_graph"})
    refuse_skipped_stages(changed, "mine", Path("plan"), ran={"propagate", "train_ssa", "report"})
    with pytest.raises(SettingsError, match="propagate changed, but propagate@mine did not run"):
        refuse_skipped_stages(changed, "mine", Path("plan"), ran={"report"})


def test_what_no_stage_reads_is_not_noticed():
    before = planned()
    os.utime("labels.csv", (0, 0))
    Path("archive/.DS_Store").touch()
    Path("archive/1970/loop").symlink_to(Path("archive").resolve())
    Path("archive/up").symlink_to(Path.cwd())
    Path("archive/out").mkdir()
    Path("archive/out/.naghma.json").touch()
    Path("archive/out/labels.csv").touch()
    assert planned() == before


def test_a_temporary_experiment_reads_the_files_of_the_real_checkout(tmp_path, monkeypatch):
    Path("data/corrections").mkdir(parents=True)
    Path("data/corrections/mine.csv").write_text("file,old_label,new_label\n1970/a.wav,tar,ney\n")
    before = planned()
    assert before["corrections.csv"] == Path("data/corrections/mine.csv").read_bytes()
    Path("copy").mkdir()
    monkeypatch.chdir("copy")
    monkeypatch.setenv("DVC_ROOT", str(tmp_path))
    assert planned() == before


def run_plan(*options):
    command = [sys.executable, *options, "-m", "stages.plan"]
    return subprocess.run(command, env=os.environ | {"PYTHONPATH": str(ROOT)}, capture_output=True, text=True)


def test_the_stage_imports_nothing_heavy_and_ends_a_mistake_with_one_line():
    project({"run": ["mien"]})
    done = run_plan("-X", "importtime")
    *imports, last = done.stderr.splitlines()
    assert (done.returncode, last) == (1, "error: unknown study 'mien'; the nearest is 'mine'")
    assert all(line.startswith("import time:") for line in imports)
    assert {line.split()[-1] for line in imports} & {"pydantic", "numpy", "pandas", "torch"} == {"pydantic"}


def test_a_python_without_the_packages_is_told_how_to_get_them():
    assert run_plan("-S").stderr.endswith("use `make repro`, or first `source .venv/bin/activate`\n")


_VALUES = st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text("az 09:#,.-'سه")


@given(st.dictionaries(st.from_regex(r"[ab]\.[ab]\.[ab]", fullmatch=True), _VALUES | st.lists(_VALUES, max_size=3)))
def test_spelt_and_flattened_values_read_back(values):
    assert {key: yaml.safe_load(spelt(value)) for key, value in flattened(nested(values)).items()} == values
