"""Parameters of the stages that learn."""

from typing import Literal

from pydantic import Field, PositiveInt

from naghma.settings.base import Section
from naghma.settings.melody import Melody


class Augment(Section):
    """Random augmentation of training windows. 0 turns that augmentation off."""

    semitones: float = Field(6.0, ge=0, le=12)
    """The largest pitch shift."""
    shift: float = Field(0.04, ge=0, le=0.5)
    """The largest time shift, as a share of the window."""
    stretch: float = Field(0.1, ge=0, le=0.5)
    """The largest change of speed, as a share."""
    gain_db: float = Field(1.0, ge=0, le=20)
    """The standard deviation of a smooth random gain across the spectrum."""
    noise: float = Field(0.0, ge=0, le=1)
    """The share of windows that get a noise floor, 30 to 60 dB below their peak."""


class TrainEncoder(Section):
    """The encoders: self-supervised training on the archive, and the papers' supervised training on the labels."""

    network: Literal["compact", "persian", "resnet18", "cnn_lstm", "cnn_lstm_norm_first"] = "compact"
    """`compact` and `persian` take one-second slices; the propagation paper's two take whole chunks.
    `cnn_lstm_norm_first` is the raga network of models saved before 0.3.0."""
    loss: Literal["contrastive", "cross_entropy"] = "contrastive"
    """`contrastive` trains the encoder and then its classifier; `cross_entropy` trains both at once."""
    fine_tune: bool = False
    """After `contrastive` training and the classifier, add a third phase that trains both together."""
    plain_batches: bool = False
    """Draw labelled windows uniformly and leave them unchanged. Otherwise classes are balanced and windows are
    augmented. The pseudo-label rounds always augment, as their consistency loss needs."""
    primer: bool = True
    """Whether to start from the bundled encoder, and keep it as an embedding. It is a `compact` one for the
    default spectrogram, and is left out with any other."""
    pretrain_steps: int = Field(1200, ge=0)
    """Steps of self-supervised contrastive training on the whole archive. A small archive takes fewer."""
    epochs: int = Field(6, ge=1)
    """The most epochs in each phase of supervised training."""
    baseline_epochs: int = Field(0, ge=0)
    """A study trains a separate network for this many epochs, as the `supervised` baseline. At 0, the baseline is the
    network as it was before the pseudo-label rounds."""
    epoch_steps: int = Field(0, ge=0)
    """Steps in an epoch. 0 takes one pass over the labelled windows, but at least 20 steps."""
    most_steps: int = Field(400, ge=0)
    """Epochs are shortened so that a phase takes no more steps than this. 0 sets no limit."""
    patience: int = Field(3, ge=1)
    """A phase stops after this many epochs without a better loss, and keeps its best weights."""
    validation: float = Field(0.0, ge=0, le=0.5)
    """Share of the labelled groups set aside for early stopping. At 0, the training loss is used."""
    folds: int = Field(1, ge=1, le=10)
    """How many models are trained. With several, each is validated on its own fold of the groups."""
    stacking: float = Field(0.0, ge=0, le=0.5)
    """Share of the labelled groups that no model trains on, kept for SSA to learn from."""
    batch: int = Field(64, ge=2)
    """Windows in a batch."""
    learning_rate: float = Field(0.002, gt=0)
    """Adam's peak learning rate."""
    anneal: bool = True
    """Use warm-up, a cosine decay to zero and weight decay in each phase. Otherwise the rate is constant."""
    temperature: float = Field(0.08, gt=0)
    """The temperature of the contrastive loss."""
    sample_s: int = Field(20_000, ge=0)
    """The most seconds of audio held in memory for a phase of training. 0 holds all."""
    augment: Augment = Augment()
    melody: Melody = Melody()


SUPERVISED_KEYS = {
    *("loss", "fine_tune", "plain_batches", "epochs", "baseline_epochs", "epoch_steps", "most_steps"),
    *("patience", "validation", "folds", "stacking"),
}
"""The keys of `TrainEncoder` that only the supervised networks read."""


class Spreading(Section):
    """How labels spread among embeddings."""

    k: int = Field(10, ge=1, le=1000)
    """Neighbours of each node."""
    own_edges: int = Field(1, ge=0)
    """How many of them may be chunks of the node's own recording."""
    gamma: float = Field(3.0, gt=0)
    """An edge's weight is the cosine similarity to this power."""
    alpha: float = Field(0.9, ge=0, lt=1)
    """How far labels diffuse. Near 1, they reach the whole graph."""
    iterations: int = Field(100, ge=1)
    """The most iterations of the conjugate gradient solver."""
    tolerance: float = Field(1e-3, gt=0, lt=1)
    """The relative residual at which the solver stops early."""
    balance: bool = True
    """Give each labelled recording, and each class, the same weight in the graph."""
    probe_share: float = Field(0.5, ge=0, le=1)
    """How much a linear probe counts against the diffusion. 0 is the diffusion alone, and 1 the probe alone."""
    refits: int = Field(6, ge=0)
    """How often the probe is fitted again, each time with more of the most certain pseudo-labels."""
    shrinkage: float = Field(0.3, gt=0)
    """What is added to the diagonal of the probe's scatter within classes. More keeps it nearer the classes' means."""


class Propagate(Spreading):
    """The graph, and the rounds of training on its pseudo-labels."""

    views: tuple[Literal["self_supervised", "primer", "spectral", "pretrained", "learned"], ...] = Field(
        ("self_supervised", "primer", "spectral", "pretrained"), min_length=1
    )
    """The embeddings of the timbre graph. `learned` is the supervised network's; the rest see no labels."""
    context: float = Field(1.0, ge=0, le=1)
    """How much a chunk's embedding of timbre is averaged with similar chunks just before and after it."""
    whiten: bool = True
    """Whether the embeddings of timbre are whitened together, which plays down the ways in which neighbours differ."""
    rounds: int = Field(2, ge=0)
    """Rounds in which the supervised network trains on the graph's pseudo-labels."""
    round_steps: int = Field(200, ge=0)
    """Steps in a round. 0 takes one pass over all windows."""
    trusted: float = Field(0.85, gt=0, le=1)
    """The share of each class's pseudo-labels that the last round uses. Below 1, earlier rounds use fewer."""
    consistency: float = Field(0.5, ge=0)
    """The weight of the consistency loss between two augmented copies of a window."""
    persistence: float = Field(0.95, ge=0, lt=1)
    """The chance that a chunk keeps the label of the one before, which smooths the timeline. 0 judges each alone."""
    sure: float = Field(0.95, gt=0, le=1)
    """The confidence from which a label is called `sure`."""


class TrainSsa(Section):
    """Stacked slice-level aggregation (SSA): a meta-classifier over the probabilities of consecutive windows."""

    lengths_s: tuple[PositiveInt, ...] = Field((1, 2, 3, 4, 5, 10, 15, 20, 30), min_length=1)
    """The input lengths that each get a meta-classifier. Those shorter than the network's window are skipped."""
    view_share: float = Field(1.0, ge=0, le=1)
    """How much the graph's classifier counts in the saved model, against the supervised network and its SSA. At 1
    the model has neither, and at 0 they decide alone."""
    hidden: int = Field(64, ge=1)
    """The width of the meta-classifier's hidden layer."""
    steps: int = Field(150, ge=1)
    """The meta-classifier's training steps."""
    folds: int = Field(3, ge=2)
    """The folds of the cross-validation that chooses between the meta-classifier and averaging."""
