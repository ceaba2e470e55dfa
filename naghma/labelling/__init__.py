"""From a catalogue and its embeddings to labels, pieces and the timeline."""
