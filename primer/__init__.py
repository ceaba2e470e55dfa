"""How the network that ships in `naghma/embed/` is made: `python -m primer --help`."""
