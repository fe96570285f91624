"""The walks of one seed.

The background is cut into strata of its output, each of which starts two independent walks. Their difference
gives the standard errors. To sample further, each stratum is halved.
"""

import numpy as np

from limesweep.methods.converged.sobol import Directions, sobol_points
from limesweep.methods.shapley.background import Background
from limesweep.methods.shapley.walks import Walks


class WalkSequence:
    """An endless sequence of walks, which are kept once they are drawn.

    Args:
        background: Where they start.
        directions: Sobol's numbers, for one dimension more than there are features.
        seed: Decides the walks.
        purpose: From 0 to 3. Sequences that differ in it are independent.
    """

    def __init__(self, background: Background, directions: Directions, seed: int, purpose: int) -> None:
        self._background, self._directions, self._seed, self._purpose = background, directions, seed, purpose
        self._walks: Walks | None = None

    def first(self, count: int) -> Walks:
        """The first `count` walks. The even ones and the odd ones are two independent sequences."""
        walks = self._walks
        if walks is None or len(walks.drawn) < count:
            walks = self._walks = self._draw(count)
        return Walks._make(array[:count] for array in walks)

    def _draw(self, count: int) -> Walks:
        dimensions = len(self._directions)
        points = sobol_points(self._directions, dimensions, self._seed, self._purpose, 2, 0, count // 2)
        points = points.reshape(dimensions, 2, -1).T.reshape(count, dimensions)
        uniforms = points[:, 0].copy()
        return Walks(*self._background.draw(uniforms), uniforms, np.argsort(points[:, 1:], axis=1))
