"""Reads and checks what users bring: specs, data files and models."""
