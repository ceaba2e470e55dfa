"""Two rendered studies, played offline from a small bank of sampled notes."""
