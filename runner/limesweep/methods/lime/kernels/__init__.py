"""The fast engine's compiled loops."""
