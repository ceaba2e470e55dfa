"""One module a dataset: where it lives, and how it becomes a listing."""
