"""Handing a run's batches to its workers: the loop, the batches' sizes, and when to give up."""
