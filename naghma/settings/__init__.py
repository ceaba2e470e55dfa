"""Typed, validated parameters, the papers' presets, and how a study's settings are merged."""
