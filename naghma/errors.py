"""The one family of errors that naghma raises on purpose. Each message is a line that a user can act on."""

from collections.abc import Iterable
from difflib import get_close_matches


class NaghmaError(Exception):
    """Something that the user can put right."""


class InputError(NaghmaError, ValueError):
    """An archive, table or argument that cannot be used as it is."""


class AudioError(InputError):
    """One recording that cannot be read. A run lists it in `skipped.csv` and goes on."""


class SettingsError(NaghmaError, ValueError):
    """An unknown parameter, or a value out of range."""


class ModelError(NaghmaError):
    """A saved model that is missing, damaged or from a newer release."""


class DownloadError(NaghmaError):
    """A dataset or pretrained model that could not be fetched."""


class StoreError(NaghmaError, OSError):
    """The store cannot be read or written."""


def nearest_name(typed: object, known: Iterable[str]) -> str:
    """The one of `known` that is most like `typed`, for a message. It is empty if none is known."""
    return next(iter(get_close_matches(str(typed), known, n=1, cutoff=0)), "")
