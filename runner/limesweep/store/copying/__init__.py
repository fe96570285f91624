"""Copying sweeps from one database to another."""
