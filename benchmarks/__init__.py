"""Measurements of naghma beside its peers. Each module runs as `python -m benchmarks.<name>`."""
