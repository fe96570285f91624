"""The ways of explaining a prediction."""
