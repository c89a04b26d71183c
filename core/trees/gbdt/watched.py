"""How well a shard's scores do on the rows that are set aside."""

import numpy as np

from core.arrays import Floats, Mask
from core.objectives.loss import Loss
from core.trees.gbdt.state import BLOCK_ROWS, Rows


class Watched:
    """Losses are given as one total for each block, so that their sum does not depend on shards."""

    def __init__(self, rows: Rows, watched: Mask, loss: Loss) -> None:
        self._rows, self._loss, self._places = rows, loss, np.flatnonzero(watched)
        self._target = rows.target[self._places]
        self._weights = rows.weights[self._places] if len(rows.weights) else 1.0
        self._block_starts = np.flatnonzero(np.diff(self._places // BLOCK_ROWS, prepend=-1))

    def losses(self) -> Floats:
        return self._by_block(self._loss.row_losses(self._target, self._predictions()))

    def briers(self) -> Floats:
        """Of two classes, only the second counts."""
        predictions = self._predictions()
        if predictions.ndim == 1:
            return self._by_block((predictions - self._target) ** 2)
        predictions[self._target.astype(np.int64), np.arange(len(self._target))] -= 1
        # Class by class, since the order of NumPy's own sum depends on the array's shape.
        return self._by_block(sum(predictions[1:] ** 2, predictions[0] ** 2))

    def residuals(self) -> Floats:
        residuals: Floats = self._target - self._rows.scores[0, self._places]
        return residuals

    def _predictions(self) -> Floats:
        if len(self._rows.scores) > 1:
            return self._rows.probabilities.take(self._places, axis=1).astype(np.float64)
        return self._loss.inverse_link(self._rows.scores[0].take(self._places))

    def _by_block(self, losses: Floats) -> Floats:
        return np.add.reduceat(losses * self._weights, self._block_starts)
