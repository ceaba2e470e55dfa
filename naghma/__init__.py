"""Label a music archive from a few labelled recordings, and find the wrong labels in a catalogue."""
