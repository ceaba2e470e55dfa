"""Losses, augmentation, contrastive training, propagation rounds, and fitting SSA."""
