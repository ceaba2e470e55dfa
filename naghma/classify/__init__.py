"""The classifier, over plain arrays: neighbours, diffusion, the head, cross-validation, calibration and novelty."""
