"""Confidence, suspect labels, copies, and what to label next."""
