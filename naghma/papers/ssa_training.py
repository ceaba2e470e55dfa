"""Fitting SSA's meta-classifiers on out-of-fold probabilities, and judging each against plain averaging."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import nn

from naghma.classify.cross_validation import held_out_folds
from naghma.classify.head import label_weights
from naghma.embed.batches import WeightedSampler
from naghma.papers.ssa import Aggregator, Stacker, average, stack_starts, stacks_at
from naghma.progress import track
from naghma.settings.learning import TrainSsa
from naghma.settings.sections import Settings

_BATCH = 128
_RATE = 0.01
_MOST_STACKS = 5000
_MOST_SCORED_STACKS = 60

ANSWERS: dict[str, str | float] = {"file": "", "length_s": np.nan, "start_s": np.nan, "method": "", "predicted": ""}
"""The columns of what `window_answers` returns."""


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
    out_of_fold: dict[int, np.ndarray], labels: np.ndarray, groups: np.ndarray, all_settings: Settings
) -> FittedSsa:
    """`out_of_fold` holds (windows, models, classes) by recording, and `labels` and `groups` are (recordings,)."""
    settings, window_s, rng = all_settings.train_ssa, all_settings.window_s, np.random.default_rng(all_settings.seed)
    stackers, chosen, rows = {}, {}, []
    usable = {row: windows for row, windows in out_of_fold.items() if labels[row] >= 0}
    for length in track(window_lengths(settings, window_s), "Fitting SSA"):
        parts = {row: stacks_at(own, stack_starts(len(own), length), length) for row, own in usable.items()}
        recording_ids = np.repeat(list(parts), [len(part) for part in parts.values()]).astype(int)
        if len(np.unique(groups[recording_ids])) < settings.folds:
            continue
        kept = np.sort(rng.permutation(len(recording_ids))[:_MOST_STACKS])
        stacks, recording_ids = np.concatenate(list(parts.values()))[kept], recording_ids[kept]
        answers = labels[recording_ids]
        guesses = np.full(len(answers), -1)
        for left_out in held_out_folds(answers, groups[recording_ids], rng, settings.folds):
            stacker = _train(stacks[~left_out], answers[~left_out], recording_ids[~left_out], settings, rng)
            guesses[left_out] = stacker(stacks[left_out]).argmax(axis=1)
        stackers[length] = _train(stacks, answers, recording_ids, settings, rng)
        ssa, averaging = np.mean(guesses == answers), np.mean(average(stacks).argmax(axis=1) == answers)
        # It could never name a class that had no recording this long.
        wins = ssa > averaging and len(np.unique(answers)) == stacks.shape[-1]
        chosen[length] = stackers[length] if wins else None
        rows.append((length * window_s, ssa, averaging, len(answers), "ssa" if wins else "averaging"))
    lengths = pd.DataFrame(rows, columns=["length_s", "ssa", "averaging", "windows", "chosen"])
    return FittedSsa(stackers, Aggregator(chosen), lengths)


def window_answers(
    file: str,
    windows: np.ndarray,
    starts_s: np.ndarray,
    stackers: dict[int, Stacker],
    classes: list[str],
    settings: Settings,
) -> list[tuple[str, int, int, str, str]]:
    """What SSA and its alternatives predict for runs of one recording's (windows, models, classes), at each length."""
    places, answers = np.flatnonzero(windows.any(axis=(1, 2))), []
    for length in window_lengths(settings.train_ssa, settings.window_s):
        starts = stack_starts(len(places), length)
        starts = starts[:: len(starts) // _MOST_SCORED_STACKS + 1]
        stacks = stacks_at(windows[places], starts, length)
        if not len(stacks):
            break
        methods = {"averaging": average(stacks)}
        if length in stackers:
            methods["ssa"] = stackers[length](stacks)
        if stacks.shape[2] > 1:
            methods["single"] = average(stacks[:, :, :1])
        for method, scores in methods.items():
            pairs = zip(starts_s[places[starts]], scores.argmax(axis=1), strict=True)
            answers += [(file, length * settings.window_s, start_s, method, classes[best]) for start_s, best in pairs]
    return answers


def _train(
    stacks: np.ndarray, labels: np.ndarray, recording_ids: np.ndarray, settings: TrainSsa, rng: np.random.Generator
) -> Stacker:
    torch.manual_seed(rng.integers(2**32))
    inputs, targets = torch.tensor(stacks, dtype=torch.float32).flatten(1), torch.from_numpy(labels)
    network = nn.Sequential(
        nn.Linear(inputs.shape[1], settings.hidden), nn.ReLU(), nn.Linear(settings.hidden, stacks.shape[-1])
    )
    optimiser = torch.optim.AdamW(network.parameters(), _RATE, weight_decay=0.1, fused=True)
    batches = WeightedSampler(label_weights(labels, recording_ids, by_class=0.5))(settings.steps * _BATCH, rng)
    for rows in torch.from_numpy(batches).split(_BATCH):
        optimiser.zero_grad()
        nn.functional.cross_entropy(network(inputs[rows]), targets[rows], label_smoothing=0.02).backward()
        optimiser.step()
    return Stacker(*(parameter.detach().numpy() for parameter in network.parameters()))
