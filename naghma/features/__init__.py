"""What is computed once for each recording: decoding, mel, pitch, tonic and speech."""
