"""How the network that ships in `naghma/embed/` is made: `python -m bundled_training --help`."""
