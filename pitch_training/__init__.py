"""Makes the bundled pitch network, from mixtures that it renders itself."""
