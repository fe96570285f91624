"""Measuring a sweep with its model. Each measurement is a file or a folder here, built on `MeasuredSweep`."""
