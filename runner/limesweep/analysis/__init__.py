"""From a sweep's results to answers. Nothing here changes a database or loads a model."""

USUAL_TARGET = 0.9  # for the mean Jaccard
