"""Measure how stable LIME explanations are."""
