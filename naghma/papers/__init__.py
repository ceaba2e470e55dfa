"""What only the papers' recipes and baselines need: supervised networks, pseudo-label rounds and SSA."""
