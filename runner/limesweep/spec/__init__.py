"""The spec's keys, their checks and the stated limits. Nothing here reads data."""
