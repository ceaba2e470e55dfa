"""Embeddings of timbre and of melody. Nothing here sees a label."""
