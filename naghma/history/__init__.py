"""What each run leaves on record, and how two records differ."""
