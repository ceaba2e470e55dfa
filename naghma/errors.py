"""The one family of errors that naghma raises on purpose. Each message is a line that a user can act on."""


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
