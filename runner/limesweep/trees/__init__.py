"""Fast, exact scoring of tree ensembles. Nothing is imported here, so that workers load only the scorer."""
