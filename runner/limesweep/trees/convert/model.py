"""The way from a model to the tree kernel."""

from limesweep.models.model import Model
from limesweep.trees.forest import Forest


def to_forest(model: Model) -> Forest | None:
    """The model as a Forest that takes encoded samples, or None if it must go through its own predict."""
    from limesweep.trees.convert.importer import import_forest

    counts = [len(column.categories or ()) for column in model.columns]
    forest = import_forest(model.estimator, model.model_input, counts)
    return None if forest is None or forest.transform else forest
