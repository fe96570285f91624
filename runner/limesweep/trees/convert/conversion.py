"""The way from a model to the tree kernel."""

import logging

import numpy as np

from limesweep.errors import describe, quietly
from limesweep.models.configuration import configured
from limesweep.models.model import Model
from limesweep.trees.convert.inputs import InputTable
from limesweep.trees.convert.known import UnsupportedModelError
from limesweep.trees.convert.wrappers import convert
from limesweep.trees.forest import Forest, Trees

_log = logging.getLogger(__name__)


def to_forest(model: Model) -> Forest | None:
    """Return a `model` as a Forest, or None if it must go through its own predict.

    The log says which, and why. Only the libraries' own code runs here, never a user's.
    """
    try:
        with quietly(), np.errstate(all="ignore"), configured(model.configuration):
            table = InputTable.given_to(model)
            root = convert(model.source, table)
            if isinstance(root, Trees) and len(model.classes) == 2 and len(root.leaves.base) == 1:
                root = root._replace(leaves=root.leaves._replace(binary=True))  # a booster has no classes
            forest = Forest(root, len(model.columns), sorted(table.never_missing))
    except UnsupportedModelError as error:
        reason = str(error)
    except (AttributeError, LookupError, NotImplementedError, TypeError, ValueError) as error:
        # An encoder refuses one of the data's categories, or a library's insides have changed.
        reason = f"reading it raised {describe(error)}"
    else:
        _log.info("%s goes on the tree kernel, which knows all of its parts.", model.name)
        return forest
    _log.info("%s goes through its own predict: %s", model.name, reason)
    return None
