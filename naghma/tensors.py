"""Named arrays, nested by prefix, and the files that hold them. Opening one runs no code."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from safetensors.numpy import save

Tensors = dict[str, np.ndarray]


def nest(parts: Mapping[str, Mapping[str, np.ndarray]]) -> Tensors:
    """One flat dictionary whose names start with their part's."""
    return {f"{part}/{name}": array for part, own in parts.items() for name, array in own.items()}


def unnest(tensors: Tensors) -> dict[str, Tensors]:
    """What `nest` was given, in the order of the parts' names."""
    parts: dict[str, Tensors] = {}
    for path in sorted(tensors):
        part, _, name = path.partition("/")
        parts.setdefault(part, {})[name] = tensors[path]
    return parts


def arrays_of(fitted: object) -> Tensors:
    """The fields of a dataclass that hold arrays."""
    return {name: value for name, value in vars(fitted).items() if isinstance(value, np.ndarray)}


def save_tensors(tensors: Mapping[str, np.ndarray], path: Path) -> None:
    """Write a safetensors file. Python does the writing, so that a full disk is an `OSError` like any other."""
    path.write_bytes(save({name: np.array(array, order="C") for name, array in tensors.items()}))
