"""Fitting SSA's meta-classifiers on out-of-fold probabilities, and judging each against plain averaging."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import nn

from naghma.catalog.splits import group_folds
from naghma.classify.probe import label_weights
from naghma.models.ssa import Aggregator, Stacker, average, stack_starts, stacks_at
from naghma.progress import track
from naghma.settings.learning import TrainSsa
from naghma.training.phases import Lottery

_BATCH = 128
_RATE = 0.01
_MOST_STACKS = 5000


@dataclass(frozen=True)
class FittedSsa:
    stackers: dict[int, Stacker]
    """By length in windows, whether or not they beat averaging."""
    aggregator: Aggregator
    lengths: pd.DataFrame
    """Out-of-fold accuracies: `length_s`, `ssa`, `averaging`, `windows` and `chosen`."""


def window_lengths(settings: TrainSsa, window_s: int) -> list[int]:
    """The input lengths, in windows."""
    return sorted({length_s // window_s for length_s in settings.lengths_s} - {0})


def fit_ssa(
    out_of_fold: dict[int, np.ndarray],
    labels: np.ndarray,
    groups: np.ndarray,
    settings: TrainSsa,
    *,
    window_s: int,
    rng: np.random.Generator,
) -> FittedSsa:
    """`out_of_fold` holds (windows, models, classes) by recording, and `labels` and `groups` are (recordings,)."""
    stackers, chosen, rows = {}, {}, []
    usable = {row: windows for row, windows in out_of_fold.items() if labels[row] >= 0}
    for length in track(window_lengths(settings, window_s), "Fitting SSA"):
        parts = {row: stacks_at(own, stack_starts(len(own), length), length) for row, own in usable.items()}
        owners = np.repeat(list(parts), [len(part) for part in parts.values()]).astype(int)
        if len(np.unique(groups[owners])) < settings.folds:
            continue
        kept = np.sort(rng.permutation(len(owners))[:_MOST_STACKS])
        stacks, owners = np.concatenate(list(parts.values()))[kept], owners[kept]
        answers, folds = labels[owners], group_folds(labels[owners], groups[owners], settings.folds, rng)
        guesses = np.full(len(answers), -1)
        for left_out in (folds == fold for fold in np.unique(folds) if (folds != fold).any()):
            stacker = _train(stacks[~left_out], answers[~left_out], owners[~left_out], settings, rng)
            guesses[left_out] = stacker(stacks[left_out]).argmax(axis=1)
        stackers[length] = _train(stacks, answers, owners, settings, rng)
        ssa, averaging = np.mean(guesses == answers), np.mean(average(stacks).argmax(axis=1) == answers)
        # It could never name a class that had no recording this long.
        wins = ssa > averaging and len(np.unique(answers)) == stacks.shape[-1]
        chosen[length] = stackers[length] if wins else None
        rows.append((length * window_s, ssa, averaging, len(answers), "ssa" if wins else "averaging"))
    lengths = pd.DataFrame(rows, columns=["length_s", "ssa", "averaging", "windows", "chosen"])
    return FittedSsa(stackers, Aggregator(chosen), lengths)


def _train(
    stacks: np.ndarray, labels: np.ndarray, owners: np.ndarray, settings: TrainSsa, rng: np.random.Generator
) -> Stacker:
    torch.manual_seed(rng.integers(2**32))
    inputs, targets = torch.tensor(stacks, dtype=torch.float32).flatten(1), torch.from_numpy(labels)
    network = nn.Sequential(
        nn.Linear(inputs.shape[1], settings.hidden), nn.ReLU(), nn.Linear(settings.hidden, stacks.shape[-1])
    )
    optimiser = torch.optim.AdamW(network.parameters(), _RATE, weight_decay=0.1, fused=True)
    batches = Lottery(label_weights(labels, owners, by_class=0.5))(settings.steps * _BATCH, rng)
    for rows in torch.from_numpy(batches).split(_BATCH):
        optimiser.zero_grad()
        nn.functional.cross_entropy(network(inputs[rows]), targets[rows], label_smoothing=0.02).backward()
        optimiser.step()
    return Stacker(*(parameter.detach().numpy() for parameter in network.parameters()))
