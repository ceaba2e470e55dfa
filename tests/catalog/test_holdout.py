from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from naghma.catalog.build import build_catalog
from naghma.catalog.holdout import LabelPool
from naghma.settings import data

LABELS = ["tar", "ney", "oud"] * 40


@pytest.fixture
def pool_of(tmp_path):
    """Recordings are named by row, and each two in a row are a group."""

    def build(labels, corrections="", spans=(), **settings):
        files = [f"{row:03}.wav" for row in range(len(labels))]
        for file in files:
            if not (tmp_path / file).exists():
                (tmp_path / file).write_text(file)
        groups = [f"g{row // 2}" for row in range(len(labels))]
        listing = pd.DataFrame({"file": files, "path": files, "label": labels, "group": groups})
        timed = pd.DataFrame(spans, columns=["file", "start_s", "end_s", "label"])
        path = tmp_path / "corrections.csv"
        path.write_text("file,old,new\n" + corrections)
        return build_catalog(listing, timed, path, data.Catalog(**settings), root=tmp_path)

    return build


def files(catalog, split):
    return set(catalog.recordings.loc[catalog.recordings["split"] == split, "file"])


def test_whole_groups_are_held_out_in_about_the_share_asked(pool_of):
    pools = [pool_of(LABELS, split_seed=seed) for seed in range(8)]
    assert all(pool.catalog.recordings.groupby("group")["split"].nunique().max() == 1 for pool in pools)
    assert all(set(pool.truth["file"]) == files(pool.catalog, "test") for pool in pools)
    assert len({frozenset(pool.truth["file"]) for pool in pools}) == 8
    assert np.mean([len(pool.truth) for pool in pools]) == pytest.approx(24, abs=5)


def test_editing_labels_or_adding_recordings_moves_no_recording_across_the_split(pool_of):
    before, rng = files(pool_of(LABELS).catalog, "test"), np.random.default_rng(0)
    for _ in range(5):
        edited = np.where(rng.random(120) < 0.3, rng.choice(LABELS, 120), LABELS).tolist()
        after = files(pool_of([*edited, *LABELS[:20]]).catalog, "test")
        assert {file for file in after if file < "120"} == before


@pytest.mark.parametrize("share", [0.01, 0.99])
def test_a_small_set_has_something_to_score_and_every_class_to_learn(pool_of, share):
    recordings = pool_of(["tar"] * 6 + ["ney"] * 2, holdout=share).catalog.recordings
    assert set(recordings.loc[recordings["split"] == "train", "label"]) == {"tar", "ney"}
    assert (recordings["split"] == "test").sum() == (2 if share < 0.5 else 4)


def test_labels_beyond_the_few_become_hidden_truth(pool_of):
    pool = pool_of(LABELS, spans=[(f"{row:03}.wav", 0, 1, "tar") for row in range(0, 120, 3)])
    catalog, truth = pool.draw(3, seed=0)
    recordings = catalog.recordings.set_index("file")
    assert recordings.query("split == 'train'")["label"].value_counts().to_dict() == {"tar": 3, "ney": 3, "oud": 3}
    hidden = truth.query("part == 'hidden'")
    assert set(hidden["file"]) == files(pool.catalog, "train") - files(catalog, "train")
    assert hidden["label"].tolist() == [LABELS[int(file[:3])] for file in hidden["file"]]
    assert not recordings.loc[hidden["file"]].isin(LABELS).any(axis=None)
    assert not catalog.spans["file"].isin(hidden["file"]).any()


def test_draws_differ_are_nested_and_leave_the_split(pool_of, tmp_path):
    pool_of(LABELS).save(tmp_path / "pool")
    pool = LabelPool.load(tmp_path / "pool")
    drawn = [pool.draw(3, seed=seed, number=number)[0] for seed in (0, 1) for number in (0, 1)]
    assert len({frozenset(files(catalog, "train")) for catalog in drawn}) == 4
    assert all(files(catalog, "test") == files(pool.catalog, "test") for catalog in drawn)
    assert files(drawn[0], "train") < files(pool.draw(5, seed=0)[0], "train")


def test_a_label_given_in_review_is_kept_on_top_of_the_draw(pool_of):
    pool = pool_of([*LABELS, ""], "120.wav,,tar\n", labels_per_class=1)
    given = files(pool.draw(1, seed=0)[0], "train")
    assert len(given) == 4
    assert "120.wav" in given


def test_among_lists_of_instruments_a_class_is_one_name(pool_of):
    names = ["daf", "ney", "oud", "santur", "setar", "tar"]
    lists = ["; ".join(three) for three in combinations(names, 3)]
    pool = pool_of(lists, holdout=0.5)
    assert len(pool.truth) > 2
    given = pool.draw(1, seed=0)[0].recordings.query("split == 'train'")["label"]
    assert set(given.str.split("; ").explode()) == set(names)
    assert len(given) <= 4
