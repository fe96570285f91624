"""Putting what the analysis found into words. The terminal, the notebook and HTML say the same."""
