"""Turns the views into answers: intervals, verdicts, recommendations and the report."""
