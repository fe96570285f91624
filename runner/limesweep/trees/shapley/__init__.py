"""Exact interventional Shapley values of sums of leaves, on the whole background."""
