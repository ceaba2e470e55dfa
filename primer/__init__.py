"""How the network that ships in `naghma/models/` is made: `python -m primer --help`."""
