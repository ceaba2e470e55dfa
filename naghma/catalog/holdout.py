"""Which recordings a study holds out, which labels it hides, and the truth that it is scored against."""

import json
import logging
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from naghma.catalog.annotations import with_hidden_labels
from naghma.catalog.classes import LIST_SEPARATOR
from naghma.catalog.records import Catalog, load_table, save_tables, with_columns
from naghma.catalog.splits import random_rank
from naghma.errors import InputError
from naghma.settings import data
from naghma.store import atomic_folder, write_json

logger = logging.getLogger(__name__)

TRUTH = {"file": "", "part": "", "label": "", "original_label": ""}
"""What evaluation scores against. `part` is `held_out` or `hidden`; several labels are joined by "|"."""


def held_out(table: pd.DataFrame, spans: pd.DataFrame, settings: data.Catalog) -> pd.Series:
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
    test |= table["group"].isin(_drawn_groups(_by_name(both), settings.holdout, settings.split_seed))

    trained = table[labelled & ~test]
    copied = test & table["key"].isin(trained["key"])
    if copied.any():
        logger.warning("%d official test recordings are copies of training ones, and are not scored", copied.sum())
    return test & ~copied


def _by_name(table: pd.DataFrame) -> pd.DataFrame:
    """`table` with a row for each name in `label`. For the task `ensemble`, a class is a name and not a whole list."""
    return table.assign(label=table["label"].str.split(LIST_SEPARATOR)).explode("label")


def _drawn_groups(labelled: pd.DataFrame, share: float, seed: int) -> set[str]:
    """About `share` of the groups in `labelled`, which has `group` and `label`.

    A group's side follows from its name and `seed` alone, so editing labels or adding recordings moves no other group.
    That rules out stratifying. There are two exceptions, for small sets: each class keeps one group for training, and
    one group is held out if none would be.
    """
    ranked = labelled.assign(rank=[random_rank(group, "split", seed) for group in labelled["group"].tolist()])
    ranked = ranked.sort_values("rank")
    spare = ranked[~ranked["group"].isin(ranked.drop_duplicates("label", keep="last")["group"])]
    held = set(spare.loc[spare["rank"] < share, "group"].tolist()) or set(spare["group"].head(1).tolist())
    if unscored := sorted(set(ranked["label"]) - set(ranked.loc[ranked["group"].isin(held), "label"])):
        logger.info("No recording of these classes is held out: %s", ", ".join(unscored))
    return held


def still_held_out(table: pd.DataFrame) -> pd.Series:
    """The test side, less any drawn group without which a corrected class would have nothing to be learnt from."""
    labelled = _by_name(table[table["label"] != ""])
    untrained = labelled[~labelled["official"] & ~labelled["label"].isin(labelled.loc[~labelled["test"], "label"])]
    return table["test"] & ~table["group"].isin(untrained.drop_duplicates("label")["group"])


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


@dataclass(frozen=True)
class LabelPool:
    """A catalogue with every training label, and its `TRUTH`. Draws of a few labels a class are taken from it."""

    catalog: Catalog
    truth: pd.DataFrame
    per_class: int = 0
    """The `count` of the run's own draw."""
    seed: int = 0
    """The `seed` of the run's draws."""

    def draw(self, count: int, *, seed: int, number: int = 0) -> tuple[Catalog, pd.DataFrame]:
        """The catalogue with `count` training labels a class, and the truth with the others added as `hidden`.

        A `count` of 0 keeps all. Labels first given in a correction are kept on top. Each `number` is another draw,
        and for one `seed` and `number` a larger `count` only adds labels.
        """
        if not count:
            return self.catalog, self.truth
        recordings, rows = self.catalog.recordings, self.catalog.corrections
        trained = recordings["split"] == "train"
        # An answer about one passage must not bring the rest of a hidden label into view.
        rows = rows[
            rows["start_s"].isna() | rows["file"].isin(recordings.loc[recordings["original_label"] == "", "file"])
        ]
        answered = rows.loc[(rows["old_label"] == "") & (rows["new_label"] != ""), "file"].tolist()
        spare = recordings[trained & ~recordings["file"].isin(answered)]
        distinct = spare.drop_duplicates("key")
        ranked = distinct.assign(rank=[random_rank(key, "draw", seed, number) for key in distinct["key"].tolist()])
        hide = recordings.index.isin(
            spare.index.difference(_by_name(ranked).sort_values("rank").groupby("label").head(count).index)
        )

        # A copy of a recording that is trained on is not scored.
        hidden = recordings[hide & ~recordings["key"].isin(recordings.loc[trained & ~hide, "key"])]
        truth = pd.concat([self.truth, hidden.assign(part="hidden")[list(TRUTH)]]).sort_values("file")
        few = with_hidden_labels(self.catalog, recordings.loc[hide, "file"].tolist(), answered)
        return few, with_columns(truth, TRUTH)

    def save(self, folder: Path) -> None:
        with atomic_folder(folder) as partial:
            self.catalog.save(partial / "catalog")
            save_tables(partial, {"truth": self.truth})
            write_json(partial / "draw.json", {"per_class": self.per_class, "seed": self.seed})

    @classmethod
    def load(cls, folder: Path) -> "LabelPool":
        draw = json.loads((folder / "draw.json").read_bytes())
        return cls(Catalog.load(folder / "catalog"), load_table(folder, "truth"), **draw)
