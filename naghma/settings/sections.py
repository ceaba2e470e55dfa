"""All the parameters of one run."""

from typing import Literal, Self

from pydantic import Field, model_validator

from naghma.settings.audit import Audit
from naghma.settings.base import Section
from naghma.settings.data import Catalog
from naghma.settings.features import Features
from naghma.settings.learning import Propagate, TrainEncoder, TrainSsa
from naghma.settings.reporting import Evaluate, Report
from naghma.settings.studies import Fetch


class Settings(Section):
    """A section has the name of its stage."""

    seed: int = Field(0, ge=0, lt=2**32)
    """Seeds the networks and the folds of cross-validation. The split and the label draws have theirs in `catalog`."""
    task: Literal["instrument", "ensemble", "mode"] = "instrument"
    fetch: Fetch = Fetch()
    catalog: Catalog = Catalog()
    features: Features = Features()
    train_encoder: TrainEncoder = TrainEncoder()
    propagate: Propagate = Propagate()
    train_ssa: TrainSsa = TrainSsa()
    audit: Audit = Audit()
    evaluate: Evaluate = Evaluate()
    report: Report = Report()

    @model_validator(mode="after")
    def _check_network(self) -> Self:
        kind, network = self.features.kind, self.train_encoder.network
        if kind != "pitch" and (kind == "chroma") != network.startswith("cnn_lstm"):
            raise ValueError(f"the network {network} cannot take features of the kind {kind}")
        if self.task == "ensemble" and (kind != "mel" or self.uses_networks):
            raise ValueError("the task ensemble works on timbre alone, and without the papers' networks")
        return self

    @property
    def window_s(self) -> int:
        """The length of a network's input, which is what SSA stacks."""
        takes_slices = self.features.kind == "mel" and self.train_encoder.network in ("compact", "persian")
        return 1 if takes_slices else self.features.chunk_s

    @property
    def uses_networks(self) -> bool:
        """Whether the supervised networks reach the labels or the saved model."""
        return self.features.kind != "pitch" and ("learned" in self.propagate.views or self.train_ssa.view_share < 1)
