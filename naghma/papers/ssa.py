"""Stacked slice-level aggregation: from the probabilities of consecutive windows to one prediction."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax


@dataclass(frozen=True)
class Stacker:
    """The meta-classifier for one input length: a perceptron with one hidden layer."""

    hidden_weights: np.ndarray
    """(hidden, length x models x classes)"""
    hidden_bias: np.ndarray
    output_weights: np.ndarray
    """(classes, hidden)"""
    output_bias: np.ndarray

    def __call__(self, stacks: np.ndarray) -> np.ndarray:
        """From (rows, length, models, classes) probabilities to (rows, classes)."""
        hidden = np.maximum(stacks.reshape(len(stacks), -1) @ self.hidden_weights.T + self.hidden_bias, 0)
        return softmax(hidden @ self.output_weights.T + self.output_bias, axis=1)


def average(stacks: np.ndarray) -> np.ndarray:
    """The plain alternative to a `Stacker`."""
    return stacks.mean(axis=(1, 2))


def stack_starts(windows: int, length: int, *, to_the_end: bool = False) -> np.ndarray:
    """Where runs of `length` windows start, end to end. `to_the_end` adds one that overlaps, to take in the rest."""
    starts = np.arange(0, windows - length + 1, length)
    return np.union1d(starts, [windows - length]) if to_the_end else starts


def stacks_at(windows: np.ndarray, starts: np.ndarray, length: int) -> np.ndarray:
    """(starts, length, models, classes) from (windows, models, classes)."""
    return windows[starts[:, None] + np.arange(length)]


@dataclass(frozen=True)
class Aggregator:
    """By input length in windows, the `Stacker` that beat averaging there, or None where averaging won."""

    chosen: dict[int, Stacker | None]

    def __call__(self, windows: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """(classes,) from a recording's (windows, models, classes) of music, at the longest length that fits.

        `weights` says how much each window counts. Without them, all count the same.
        """
        weights = np.ones(len(windows)) if weights is None else weights
        length = max((length for length in self.chosen if length <= len(windows)), default=0)
        if (stacker := self.chosen.get(length)) is None:
            return np.average(windows.mean(axis=1), axis=0, weights=weights)
        starts = stack_starts(len(windows), length, to_the_end=True)
        scores = stacker(stacks_at(windows, starts, length))
        return np.average(scores, axis=0, weights=stacks_at(weights, starts, length).sum(axis=1))
