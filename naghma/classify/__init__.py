"""Neighbours and diffusion, over plain arrays."""
