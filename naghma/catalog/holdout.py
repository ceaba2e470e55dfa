"""Which recordings a study holds out, which labels it hides, and the truth that it is scored against."""

import logging

import pandas as pd

from naghma.catalog.records import with_columns
from naghma.catalog.splits import held_out_groups, shuffled
from naghma.errors import InputError
from naghma.settings import data

logger = logging.getLogger(__name__)

TRUTH = {"file": "", "part": "", "label": "", "original_label": ""}
"""What evaluation scores against. `part` is `held_out` or `hidden`; several labels are joined by "|"."""


def held_out(table: pd.DataFrame, spans: pd.DataFrame, settings: data.Catalog, seed: int) -> pd.Series:
    """Which recordings are on the test side, labelled or not."""
    if not settings.holdout:
        return pd.Series(False, table.index)
    official = table["official"]
    folds = table.loc[official, "fold"].dropna()
    if len(folds) and not (folds == settings.test_fold).any():
        known = f"{folds.min():.0f} to {folds.max():.0f}"
        raise InputError(f"catalog.test_fold is {settings.test_fold}, but the official folds are {known}")
    # Where a source has both folds and one split, `test_fold` decides.
    by_fold = table["source"].isin(table.loc[table["fold"].notna(), "source"])
    test = official & (table["fold"] == settings.test_fold).where(by_fold, table["split"] == "test")

    labelled = table["label"] != ""
    free = table[labelled & ~table["group"].isin(table.loc[official, "group"])]
    both = pd.concat([free[["group", "label"]], spans.merge(free[["file", "group"]])[["group", "label"]]])
    pairs = zip(both["group"].tolist(), both["label"].tolist(), strict=True)
    test |= table["group"].isin(held_out_groups(pairs, settings.holdout, seed=seed))

    trained = table[labelled & ~test]
    copied = test & table["key"].isin(trained["key"])
    if copied.any():
        logger.warning("%d official test recordings are copies of training ones, and are not scored", copied.sum())
    return test & ~copied


def still_held_out(table: pd.DataFrame) -> pd.Series:
    """The test side, less any drawn group without which a corrected class would have nothing to be learnt from."""
    labelled = table[table["label"] != ""]
    untaught = labelled[~labelled["official"] & ~labelled["label"].isin(labelled.loc[~labelled["test"], "label"])]
    return table["test"] & ~table["group"].isin(untaught.drop_duplicates("label")["group"])


def with_few_labels(table: pd.DataFrame, count: int, answered: set[str], seed: int) -> pd.DataFrame:
    """Turn all but `count` training labels a class into hidden truth. Labels given in review are kept on top."""
    spare = table[(table["split"] == "train") & ~table["file"].isin(answered)]
    order = {key: place for place, key in enumerate(shuffled(spare["key"].tolist(), seed=seed))}
    drawn = spare.drop_duplicates("key").sort_values("key", key=lambda keys: keys.map(order))
    hidden = spare.index.difference(drawn.groupby("label").head(count).index)
    table = table.copy()
    for label, truth in (("label", "truth"), ("original_label", "original_truth")):
        table.loc[hidden, truth] = table.loc[hidden, label]
        table.loc[hidden, label] = ""
    table.loc[hidden, "split"] = "unlabelled"
    return table


def truth_table(table: pd.DataFrame) -> pd.DataFrame:
    tested = table[table["split"] == "test"].assign(part="held_out")
    hidden = table[(table["split"] == "unlabelled") & (table["truth"] != "")]
    # Recognising the very bytes that were trained on proves nothing.
    hidden = hidden[~hidden["key"].isin(table.loc[table["split"] == "train", "key"])]
    hidden = hidden.assign(part="hidden", label=hidden["truth"], original_label=hidden["original_truth"])
    truth = pd.concat([tested, hidden]).sort_values("file")
    # A recording first labelled in review has no earlier label to be scored against.
    truth["original_label"] = truth["original_label"].where(truth["original_label"] != "", truth["label"])
    return with_columns(truth, TRUTH)
