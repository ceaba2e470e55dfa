"""How `--task`, `--label-column` and the table's headings decide what is run. Each run stops before any decoding."""

import sys

import pytest

import naghma
from naghma import cli
from naghma.errors import InputError
from naghma.steps import commands


class Stopped(Exception):
    """Carries the task and the classes that the run would have learnt."""


@pytest.fixture
def line(tmp_path, monkeypatch):
    """The start of a command line on two recordings, with a table of the given headings."""

    def stop(settings_by_workspace, **_):
        [(workspace, settings)] = settings_by_workspace.items()
        labels = commands.Catalog.load(workspace.data / "catalog").recordings["label"].tolist()
        raise Stopped(settings.task, labels)

    def make(headings):
        (tmp_path / "archive").mkdir()
        for name in ("a.wav", "b.wav"):
            (tmp_path / "archive" / name).write_text(name)
        (tmp_path / "t.csv").write_text(f"{headings}\na.wav,a1,a2\nb.wav,b1,b2\n")
        return ["archive", "--labels", "t.csv", "--out", "out"]

    monkeypatch.setattr("naghma.steps.features.features_together", stop)
    monkeypatch.chdir(tmp_path)
    return make


@pytest.mark.parametrize(
    ("command", "headings", "options", "task", "labels"),
    [
        ("label", "File Name,Raga,Artist", "", "mode", ["a1", "b1"]),
        ("label", "file,label,Artist", "", "instrument", ["a1", "b1"]),
        ("label", "file,label,Artist", "--task mode", "mode", ["a1", "b1"]),
        ("label", "file,raga,instrument", "--task instrument", "instrument", ["a2", "b2"]),
        ("label", "file,Label,Instrument", "--label-column Instrument", "instrument", ["a2", "b2"]),
        ("audit", "file,Label,Makam", "--label-column makam", "mode", ["a2", "b2"]),
    ],
)
def test_the_task_and_the_labels_that_are_run(line, monkeypatch, command, headings, options, task, labels):
    monkeypatch.setattr(sys, "argv", ["naghma", command, *line(headings), *options.split()])
    with pytest.raises(Stopped) as stopped:
        cli.main()
    assert stopped.value.args == (task, labels)


def test_a_label_column_needs_a_table(tmp_path):
    with pytest.raises(InputError, match="so it needs --labels"):
        naghma.label(tmp_path, out=tmp_path / "out", label_column="raga")
