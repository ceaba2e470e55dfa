"""Label a music archive from a few labelled recordings, and find the wrong labels in a catalogue."""

import lazy_loader

# Each name is imported on first use, so that `naghma --help` does not wait for PyTorch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
