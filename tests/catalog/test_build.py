import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from naghma.catalog import keys
from naghma.catalog.build import build_catalog
from naghma.catalog.records import Catalog
from naghma.errors import InputError
from naghma.settings import data


@pytest.fixture
def build(tmp_path):
    """Build from columns. Recordings are named by row, and hold that name unless `content` says otherwise."""

    def run(columns, corrections="", **settings):
        listing = pd.DataFrame(columns)
        listing["file"] = listing["path"] = [f"{row:02}.wav" for row in listing.index]
        for file, content in zip(listing["file"], listing.get("content", listing["file"]), strict=True):
            if content != "absent":
                (tmp_path / file).write_text(content)
        path = tmp_path / "corrections.csv"
        path.write_text("file,old,new\n" + corrections)
        pool = build_catalog(listing, pd.DataFrame(), path, data.Catalog(**settings), root=tmp_path)
        return pool.draw(pool.per_class, seed=pool.seed)

    return run


def held_out(catalog):
    return catalog.recordings.query("split == 'test'")


GROUPED = {"label": ["tar"] * 20 + ["ney"] * 10 + ["oud"] * 2 + [""] * 2, "group": [f"g{n // 2}" for n in range(34)]}


def test_a_correction_does_not_move_the_holdout(build):
    before = build(GROUPED)[1]
    file, old = before.loc[0, ["file", "label"]]
    after = build(GROUPED, f"{file},{old},oud\n")[1]
    assert after["file"].tolist() == before["file"].tolist()
    assert after.loc[0, ["label", "original_label"]].tolist() == ["oud", old]
    assert file not in build(GROUPED, f"{file},{old},a new class\n")[1]["file"].tolist()


def test_copies_join_their_groups(build):
    catalog, _ = build({"content": list("aabbccd"), "group": ["x", "y", "y", "z", "", "", ""]})
    groups = catalog.recordings["group"].tolist()
    assert groups[:4] == ["x"] * 4
    assert groups[4] == groups[5] != groups[6] != ""


def test_official_splits_hold_by_source(build):
    columns = {
        "source": ["split"] * 3 + ["folds"] * 3 + ["own"] * 2,
        "label": ["tar", "rare", "tar"] + ["tar"] * 5,
        "split": ["train", "test", "test"] + [""] * 5,
        "fold": [np.nan] * 3 + [0, 1, 1] + [np.nan] * 2,
        "content": list("abacdefg"),
    }
    sides = build(columns, test_fold=1)[0].recordings["split"].tolist()
    assert sides[:6] == ["train", "test", "train", "train", "test", "test"]
    assert sorted(sides[6:]) == ["test", "train"]
    assert held_out(build(columns, holdout=0)[0]).empty
    assert held_out(build(columns, split="groups")[0])["label"].unique().tolist() == ["tar"]
    with pytest.raises(InputError, match="test_fold is 5, but the official folds are 0 to 1"):
        build(columns, test_fold=5)


def test_rare_classes_become_others(build):
    columns = {"label": ["tar", "tar", "ney", ""], "truth": ["", "", "", "ney|oud|tar"]}
    catalog, truth = build(columns, commonest_classes=1, holdout=0)
    assert catalog.recordings["label"].tolist() == ["tar", "tar", "Others", ""]
    assert truth["label"].tolist() == ["Others|tar"]


def test_a_copy_of_a_training_recording_is_not_scored(build):
    _, truth = build({"label": ["tar", "", ""], "truth": "tar", "content": list("aab")})
    assert truth["file"].tolist() == ["02.wav"]


@pytest.mark.parametrize("readable", [[], ["sound"]])
def test_what_cannot_be_read_is_skipped_with_its_reason(build, tmp_path, readable):
    catalog, _ = build({"content": ["absent", "", *readable], "label": "tar"}, labels_per_class=1, commonest_classes=1)
    catalog.save(tmp_path / "saved")
    saved = Catalog.load(tmp_path / "saved")
    assert saved.skipped["reason"].tolist() == ["it cannot be read (No such file or directory)", "it is an empty file"]
    assert saved.recordings["path"].tolist() == ["02.wav"] * len(readable)


def test_too_many_classes_are_refused_before_any_file_is_read(build):
    with pytest.raises(InputError, match="2,001 different labels, and the limit is 2,000"):
        build({"label": [f"c{n}" for n in range(2001)], "content": "absent"})


def test_an_unchanged_file_is_read_once(tmp_path, monkeypatch):
    paths, read = {name: tmp_path / name for name in "ab"}, []
    for name, path in paths.items():
        path.write_text(name)
    with ThreadPoolExecutor(3) as pool:
        runs = list(pool.map(keys.content_keys, [paths] * 3))
    # The start of SHA-256 of "a" and of "b".
    assert runs == [({"a": "ca978112ca1bbdcafac231b39a23dc4d", "b": "3e23e8160039594a33894f6564e1b134"}, {})] * 3
    monkeypatch.setattr(keys, "content_key", lambda path: read.append(path.name) or "new")
    os.utime(paths["b"], ns=(1, 1))
    assert keys.content_keys(paths)[0] == {"a": runs[0][0]["a"], "b": "new"}
    assert read == ["b"]
