"""A sample's rows as a booster's shards take them: in the table's order, in the loss's units."""

from typing import NamedTuple

import numpy as np

from core.arrays import Array, Floats, Mask, Singles
from core.data.sample import Sample
from core.data.splitters import Fold
from core.data.table import Table
from core.objectives.loss import Loss
from core.trees.gbdt.state import Curve, Rows, aligned, padded


class Stretch(NamedTuple):
    """Consecutive rows of a table. The fields are those of `Rows`."""

    table: Table
    first: int
    target: Floats
    weights: Singles
    fittable: Mask
    watched: Mask
    """Empty if no row is."""
    curve: Curve

    def narrow(self, start: int, stop: int) -> "Stretch":
        if stop - start >= len(self.table):
            return self
        table, rows = self.table.narrow(start, stop), slice(start, stop)
        arrays = self.target[rows], self.weights[rows], self.fittable[rows], self.watched[rows]
        return Stretch(table, start, *arrays, self.curve._replace(weights=self.curve.weights[rows]))

    def with_scores(self, start: Floats) -> Rows:
        n_rows, n_scores = padded(len(self.table)), len(start)
        fittable, bits = np.zeros(n_rows // 8, np.uint8), np.packbits(self.fittable, None, "little")
        fittable[: len(bits)] = bits
        scores = aligned((n_scores, n_rows), np.float64)
        scores[:] = start[:, None]
        return Rows(
            first=self.first,
            target=_for_kernels(self.target),
            weights=_for_kernels(self.weights),
            fittable=fittable.view(np.int64),
            scores=scores,
            probabilities=aligned((n_scores, n_rows * (n_scores > 1)), np.float32),
            curve=self.curve._replace(weights=_for_kernels(self.curve.weights)),
        )


class Prepared(NamedTuple):
    whole: Stretch
    baseline: Floats
    start: Floats
    """This and `unit` are as in `Standardised`."""
    unit: float


def prepare(sample: Sample, fold: Fold | None, loss: Loss, shift: float) -> Prepared:
    """Nothing is copied that need not be: equal weights, or a target that the loss takes as is."""
    present, target, weights = sample.weights > 0, sample.target, sample.weights
    if not present.all():
        # The targets of rows that are not in the sample must not even change a rounding.
        target = np.where(present, target, target[present.argmax()])
    curve_weights = weights
    if (exposure := sample.table.exposure) is not None:
        target, weights = loss.per_exposure(target, weights, exposure)
        curve_weights = curve_weights * exposure**2
    relative = np.zeros(0, np.float32)
    if weights.min(where=present, initial=np.inf) < weights.max():
        relative = (weights / weights.mean(where=present)).astype(np.float32)

    fittable, watched = fold or (present, np.zeros(0, np.bool_))
    chosen: Mask | slice = slice(None) if fittable.all() else fittable
    shares: Array = relative[chosen] if len(relative) else np.broadcast_to(1.0, fittable.sum())
    baseline = loss.baseline(target[chosen], shares.astype(float, copy=False), sample.n_classes)
    target, start, unit = loss.standardise(target, baseline)
    curve = Curve(
        weights=np.zeros(0) if (curve_weights == 1).all() else curve_weights,
        has_classes=sample.n_classes > 0,
        on_logs=loss.link == "log",
        shift=shift / unit,
    )
    whole = Stretch(sample.table, 0, target, relative, fittable, watched, curve)
    return Prepared(whole, baseline, start, unit)


def _for_kernels(array: Array) -> Array:
    """A kernel that is called by its address cannot adapt to a strided or read-only array."""
    return np.require(array, None, ["C", "W"])
