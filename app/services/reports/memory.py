"""Rough bytes for a report's job, by which it waits for room or is refused at once."""

from dataclasses import dataclass

from app.encoding.source import HELD_CELLS
from app.ingest.writing import GROUP_CELLS
from core.data.sample import Shape

_PER_CELL, _PER_ROW = 20, 60


@dataclass(frozen=True)
class Sizes:
    shape: Shape
    """Of all the rows that the model was trained and tested on."""
    n_given: int
    """The rows of the query's table, or 0."""
    threads: int

    @property
    def reading(self) -> int:
        """What every report takes: the model's samples, and a row group for each thread."""
        n_rows, width = self.shape.n_rows, self.shape.n_features
        own = min(n_rows * width, HELD_CELLS)  # More stay in the store, but for an excerpt.
        given = min(self.n_given * width, 2 * self.threads * GROUP_CELLS)
        return _PER_ROW * n_rows + _PER_CELL * (own + given)

    @property
    def holding(self) -> int:
        """What a report takes besides if it needs all those rows in memory, with their outputs."""
        beyond = max(self.shape.n_rows * self.shape.n_features - HELD_CELLS, 0)
        return _PER_CELL * beyond + 16 * self.shape.n_rows * self.shape.n_outputs
