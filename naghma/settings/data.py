"""Parameters of the stages that gather recordings and labels."""

from typing import Literal

from pydantic import Field

from naghma.settings.base import Section


class Catalog(Section):
    """Which labels are used for training, and which are held out to score it."""

    holdout: float = Field(0.2, ge=0, lt=1)
    """Share of the labelled groups held out for scoring, where there is no official split. 0 holds nothing out."""
    split: Literal["official", "groups"] = "official"
    """`official` uses a dataset's own test set or folds when it has them; `groups` always draws the holdout."""
    test_fold: int = Field(0, ge=0)
    """Which official fold is held out."""
    labels_per_class: int = Field(0, ge=0)
    """Keep this many training labels a class and score on the rest. 0 keeps all."""
    split_seed: int = Field(0, ge=0)
    """The seed that chooses the held-out groups."""
    draw_seed: int = Field(0, ge=0)
    """The seed that chooses the labels which `labels_per_class` keeps."""
    commonest_classes: int = Field(0, ge=0)
    """Keep this many classes and call the rest `Others`. 0 keeps all."""
