"""Recordings, label tables, corrections, groups and splits."""
