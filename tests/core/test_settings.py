import logging

import pytest
from hypothesis import given
from hypothesis import strategies as st

from naghma import progress
from naghma.errors import SettingsError
from naghma.settings.merging import anchored, merged, nested, parse_assignments, resolve
from naghma.settings.presets import PRESETS

trees = st.dictionaries(st.sampled_from("ab"), st.dictionaries(st.sampled_from("cde"), st.integers()))


@given(trees, trees)
def test_merging_trees_is_updating_their_leaves(base, over):
    def leaves(tree):
        return {f"{top}.{key}": value for top, own in tree.items() for key, value in own.items()}

    assert leaves(merged(base, over)) == leaves(base) | leaves(over) == leaves(nested(leaves(base) | leaves(over)))


def test_overrides_beat_the_preset_which_beats_the_sections():
    sections = {"propagate": {"k": 3, "alpha": 0.5, "sure": 0.7}}
    own = resolve(task="mode", preset="published_graph", sections=sections, overrides={"propagate": {"k": 4}})
    assert (own.propagate.k, own.propagate.alpha, own.propagate.sure, own.features.kind) == (4, 0.99, 0.7, "pitch")


@pytest.mark.parametrize("task", ["instrument", "mode"])
@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_is_valid(task, preset):
    assert resolve(task=task, preset=preset).task == task


def test_a_task_can_be_given_the_recipe_of_the_other():
    assert resolve(task="mode", preset="timbre").features.kind == "mel"
    assert resolve(task="instrument", preset="melody").features.kind == "pitch"


def test_values_are_read_as_people_type_them():
    typed = ["features.speech=off", "features.pretrained=", "propagate.tolerance=1e-4", " train_ssa.lengths_s = [1, 5]"]
    own = resolve(task="instrument", overrides=nested(parse_assignments(typed)))
    assert (own.features.speech, own.features.has_pretrained) == ("off", False)
    assert (own.propagate.tolerance, own.train_ssa.lengths_s) == (1e-4, (1, 5))
    with pytest.raises(SettingsError, match="cannot be read as a value"):
        parse_assignments(["seed=2027-13-45"])


def test_only_models_on_disk_are_given_full_paths(tmp_path):
    (tmp_path / "musicnn").mkdir()
    (tmp_path / "mine").mkdir()
    for name, expected in {"mine": str(tmp_path / "mine"), "musicnn": "musicnn", "a/model": "a/model"}.items():
        own = anchored(resolve(task="instrument", overrides={"features": {"pretrained": name}}), tmp_path).features
        assert (own.pretrained, own.panns_checkpoint) == ((expected,), "")


def test_progress_is_shown_only_when_asked_for(capsys):
    logger = logging.getLogger("naghma.anything")
    with progress.shown():
        assert list(progress.track(iter("abc"), "Counting", total=3)) == ["a", "b", "c"]
        logger.info("[bold]inside")
    logger.info("outside")
    assert list(progress.track("ab", "Counting")) == ["a", "b"]
    assert capsys.readouterr() == ("", "[bold]inside\n")
