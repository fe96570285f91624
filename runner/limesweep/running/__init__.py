"""Turns requests into queued jobs, and queued jobs into stored explanations."""
