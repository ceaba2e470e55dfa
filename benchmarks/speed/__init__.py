"""Speed and scale, beside what a user would otherwise write."""
