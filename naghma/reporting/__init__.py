"""Metrics, plots, the report page, exports and MLflow."""
