"""The compiled loops that score a Forest."""
