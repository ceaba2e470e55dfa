"""An archive second by second: its music, pieces and chunks, and the labels that were given to them."""
