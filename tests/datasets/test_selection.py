from collections import Counter

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from naghma.datasets.dataset import Contents, listing_of
from naghma.datasets.selection import adapt, choose
from naghma.errors import SettingsError
from naghma.settings.studies import Source

CONTENTS = Contents(
    listing_of(
        [
            {"file": "a", "label": "Tar", "split": "train", "fold": 1},
            {"file": "b", "label": "Ney", "split": "dev"},
            {"file": "c", "truth": "Ney|Setar|Tar", "split": "test"},
            {"file": "d"},
            {"file": "e", "label": "Ney"},
        ]
    ),
    pd.DataFrame({"file": "e", "start_s": [0.0, 5], "end_s": [5.0, 6], "label": ["Ney", "Tar"]}),
)


def selected(**options):
    source = Source(name="pcid", **options)
    contents = adapt(choose(CONTENTS, source), source)
    rows = contents.listing.set_index("file")[["label", "truth", "split"]]
    return {file: tuple(row) for file, row in rows.iterrows()}, list(contents.spans.label)


def test_classes_are_kept_and_renamed_in_labels_truth_and_spans():
    assert selected(classes=["Tar", "Setar"], class_map={"Tar": "Lute", "Setar": "Lute"}) == (
        {"a": ("Lute", "", "train"), "c": ("", "Lute", "test"), "d": ("", "", ""), "e": ("", "", "")},
        ["Lute"],
    )


def test_an_unlabelled_source_keeps_its_labels_only_as_truth():
    rows, spans = selected(role="unlabelled")
    assert list(rows.values()) == [("", truth, "") for truth in ["Tar", "Ney", "Ney|Setar|Tar", "", "Ney"]]
    assert not spans


@pytest.mark.parametrize("role", ["train", "test"])
def test_a_role_overrides_the_official_split_and_folds(role):
    listing = adapt(CONTENTS, Source(name="pcid", role=role)).listing
    assert set(listing.split) == {role}
    assert listing.fold.isna().all()


def test_dev_is_trained_on_and_a_split_without_its_test_part_is_dropped():
    assert selected(parts=["dev", "test"])[0]["b"] == ("Ney", "", "train")
    assert selected(parts=["train", "dev"])[0] == {"a": ("Tar", "", ""), "b": ("Ney", "", "")}


@pytest.mark.parametrize("options", [{"classes": ["Tarr"]}, {"class_map": {"Tarr": "Lute"}}])
def test_a_misspelt_class_is_refused(options):
    with pytest.raises(SettingsError, match="no class 'Tarr'; the nearest is 'Tar'"):
        selected(**options)


def test_a_part_that_a_source_lacks_is_refused():
    with pytest.raises(SettingsError, match="no official part called test"):
        choose(Contents(listing_of([{"file": "a"}])), Source(name="pcid", parts=["test"]))
    with pytest.raises(SettingsError, match="none of the recordings in its 'parts' is of its 'classes'"):
        selected(parts=["dev"], classes=["Tar"])


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.tuples(st.sampled_from(["", "A", "B"]), st.sampled_from(["train", "test"])), min_size=1),
    st.integers(1, 3),
)
def test_a_limit_holds_in_each_part_and_a_larger_one_keeps_the_same_recordings(rows, limit):
    contents = Contents(
        listing_of({"file": str(n), "label": label, "split": part} for n, (label, part) in enumerate(rows))
    )
    fewer, more = (choose(contents, Source(name="pcid", per_class=count)).listing for count in (limit, limit + 1))
    expected = {row: min(count, limit) if row[0] else count for row, count in Counter(rows).items()}
    assert Counter(zip(fewer.label, fewer.split, strict=True)) == expected
    assert set(fewer.file) <= set(more.file)
