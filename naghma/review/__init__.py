"""A local page to listen, confirm and correct."""
