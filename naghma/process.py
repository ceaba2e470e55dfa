"""Process-wide settings for the command and the stages. The library never applies them to its caller's process."""

import atexit
import gc


def collect_garbage_rarely() -> None:
    """Importing PyTorch and scikit-learn makes a million objects that stay, and searching them takes about a second."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
