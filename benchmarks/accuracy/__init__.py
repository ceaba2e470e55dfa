"""Accuracy from few labels, beside the peers: `python -m benchmarks.accuracy --help`."""
