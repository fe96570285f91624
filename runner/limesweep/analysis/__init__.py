"""From a sweep's results to answers. Nothing here changes a database or loads a model."""

USUAL_TARGET = 0.9  # for the mean Jaccard
USUAL_MISLED = 0.1  # the largest share of explanations that may mislead
USUAL_NUDGE = 0.05  # standard deviations
