"""Wrong labels, copies, spellings, and what to label next."""
