"""A run's results in the formats of other tools. An exporter yields the files of one folder, and writes nothing."""
