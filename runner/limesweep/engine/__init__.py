"""Computes explanations on arrays: the fast engine, and stock lime."""
