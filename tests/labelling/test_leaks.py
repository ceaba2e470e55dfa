"""Nothing is scored by what has seen its group, and truth reaches nothing that learns."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from naghma.catalog.listing import list_archive
from naghma.catalog.records import Catalog, load_table, save_tables
from naghma.classify.cross_validation import held_out_folds, out_of_fold
from naghma.classify.scores import pooled
from naghma.papers import rounds, supervised
from naghma.papers.roles import STACKING, TRAINING, roles
from naghma.settings.merging import nested, resolve
from naghma.steps import ssa, training
from naghma.steps.catalog import catalog
from naghma.steps.features import features
from naghma.steps.workspace import Workspace
from tests.commands.runs import TINY, contents, make_archive

archives = st.lists(st.tuples(st.integers(-1, 2), st.integers(0, 11)), min_size=1, max_size=40).map(
    lambda rows: np.array([(0, 12), (1, 13), *rows]).T
)


@given(archives)
def test_each_recording_is_scored_without_its_group(archive):
    labels, groups = archive

    def has_seen_its_group(hidden):
        return 1.0 + np.isin(groups, groups[(labels >= 0) & ~hidden])[:, None]

    scores = out_of_fold(has_seen_its_group, held_out_folds(labels, groups, np.random.default_rng(0)), (len(labels), 1))
    assert scores[:, 0].tolist() == (labels >= 0).tolist()


@given(archives, st.integers(1, 4))
def test_a_group_has_one_role_and_every_network_is_taught_every_class(archive, folds):
    labels, groups = archive
    corpus = SimpleNamespace(pieces=pd.DataFrame({"recording": range(len(labels))}))
    own = {"train_encoder": {"folds": folds, "validation": 0.2, "stacking": 0.2}}
    role, known = (
        roles(corpus, SimpleNamespace(recordings=labels, groups=groups), resolve(task="instrument", overrides=own)),
        labels >= 0,
    )
    assert all(len(set(role[known & (groups == group)])) <= 1 for group in groups)
    assert set(role) <= {STACKING, TRAINING, *range(folds)}
    for fold in range(folds):
        assert set(labels[known & (role != fold) & (role != STACKING)]) == set(labels[known])


def test_pooling_is_a_weighted_mean_by_owner():
    means = pooled(np.array([[1.0], [5.0], [7.0]]), np.array([0, 2, 0]), 4, np.array([2, 9, 1]))
    np.testing.assert_allclose(means[:, 0], [3, 0, 5, 0], atol=1e-6)


@pytest.fixture(scope="module")
def listing(tmp_path_factory):
    """Takes 0 to 3 of each kind are labelled, in groups of two; 4 is an official test recording; 5 has hidden truth."""
    archive = tmp_path_factory.mktemp("archive")
    make_archive(archive)
    table, spans = list_archive(archive, None, pitch_tracks=False)
    kind, take = table["file"].str[:4], table["file"].str[5].astype(int)
    split, group = np.where(take == 4, "test", "train"), kind + (take // 2 + take // 5).astype(str)
    return table.assign(
        label=kind.where(take < 5, ""), truth=kind.where(take == 5, ""), split=split, group=group
    ), spans


def learn(folder, listing, spans, changes=None):
    workspace = Workspace("study", folder / "data", folder / "models", folder, folder / "corrections.csv")
    settings = resolve(task="instrument", overrides=nested(TINY | (changes or {})))
    (workspace.data / "fetch").mkdir(parents=True)
    save_tables(workspace.data / "fetch", {"listing": listing, "spans": spans})
    catalog(workspace, settings, corrections=workspace.corrections, identities=workspace.data / "identities.json")
    features(workspace, settings, link=True)
    for stage in (training.train_encoder, training.propagate, ssa.train_ssa):
        stage(workspace, settings)
    return workspace


def test_held_out_labels_and_hidden_truth_change_no_prediction(listing, tmp_path):
    table, spans = listing
    wrong = {"bell": "drum", "drum": "gong", "reed": "bell", "": ""}
    lies = table.assign(
        label=table["label"].mask(table["split"] == "test", table["label"].map(wrong)), truth=table["truth"].map(wrong)
    )
    first, second = learn(tmp_path / "first", table, spans), learn(tmp_path / "second", lies, spans)
    truths = [load_table(own.data / "truth", "truth")["label"] for own in (first, second)]
    assert (truths[0] != truths[1]).sum() == 6
    assert len(load_table(first.data / "train_ssa", "windows"))
    assert contents(first.models) == contents(second.models)
    for stage in ("propagate", "train_ssa"):
        assert contents(first.data / stage) == contents(second.data / stage)


def test_networks_and_ssa_learn_from_different_groups(listing, tmp_path, monkeypatch):
    taught, validated, stacked = [], [], []
    supervise, train_round, fit = supervised._supervise, rounds.train_round, ssa.fit_ssa

    def supervising(network, sample, labels, validation, *rest, **options):
        taught.append(sample.recording_of[labels >= 0])
        validated.append(sample.recording_of[validation >= 0])
        supervise(network, sample, labels, validation, *rest, **options)

    def in_a_round(network, sample, given, pseudo, *rest):
        taught.append(sample.recording_of[np.maximum(given, pseudo)[sample.chunk_of] >= 0])
        train_round(network, sample, given, pseudo, *rest)

    monkeypatch.setattr(supervised, "_supervise", supervising)
    monkeypatch.setattr(rounds, "train_round", in_a_round)
    monkeypatch.setattr(ssa, "fit_ssa", lambda *parts: stacked.extend(parts[0]) or fit(*parts))
    table, spans = listing
    table = table.assign(
        label=table["file"].str[:4], truth="", split="train", group=table["group"].str.replace("3", "2")
    )
    changes = {"train_encoder.folds": 2, "train_encoder.stacking": 0.2, "train_ssa.view_share": 0}
    groups = Catalog.load(learn(tmp_path, table, spans, changes).data / "catalog").recordings["group"].to_numpy()
    assert len(stacked) == len(validated[0]) / 3 == 6
    assert not set(groups[stacked]) & set(groups[np.concatenate(taught + validated)])
    assert not any(set(groups[own]) & set(groups[other]) for own, other in zip(taught, validated, strict=False))
