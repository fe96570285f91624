"""Turns specs into queued jobs, and queued jobs into stored explanations."""
