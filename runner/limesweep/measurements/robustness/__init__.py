"""Robustness: how far the reasons move with the seed, a nudge of the row, other training rows and a refit."""
