"""Why a row got its prediction: a base, and a contribution from each of the user's columns."""

import time
from abc import ABC, abstractmethod

import numpy as np

from core.arrays import Floats
from core.data.sample import Sample
from core.data.table import Table
from core.inspection.members import forest_of
from core.inspection.sampled_shap import SampledShap
from core.inspection.tree_shap.covers import leaf_covers
from core.inspection.tree_shap.values import TreeShap
from core.model.learner import Model
from core.model.members import Scale, WeightedSum, output_scale
from core.runtime.context import Context
from core.trees.forest import Forest

_SECONDS_PER_TREE_STEP = 8e-10
_ROWS_TIMED = 256


class Explainer(ABC):
    scale: Scale
    base: Floats
    """For each output. With a row's contributions, it adds up to the prediction on that scale."""
    is_exact: bool
    seconds_per_row: float
    """A rough figure, for one thread."""
    nbytes: int

    @abstractmethod
    def contributions(self, table: Table, context: Context) -> Floats:
        """(rows, columns, outputs). No row affects another's result."""


def explainer_for(model: Model, training: Sample, seed: int, context: Context) -> Explainer:
    """Exact for a sum of trees, and sampled for any other model."""
    if (total := model.inner.as_sum()) and (forest := forest_of(model)):
        return _Exact(model, forest, total, training, context)
    return _Sampled(model, training, seed, context)


class _Exact(Explainer):
    is_exact = True

    def __init__(
        self, model: Model, forest: Forest, total: WeightedSum, training: Sample, context: Context
    ) -> None:
        table = training.table
        # The stretches of a held table are too short to share among threads.
        bounds = table.stretches() if table.stored else [(0, len(table))]
        stretches = (model.unwrap(table.take(slice(*rows)).held(), context)[1] for rows in bounds)
        covers = leaf_covers(forest, stretches, training.weights, context)
        self._model, self._class_factors, self.scale = model, total.class_factors, total.scale
        self._trees = trees = TreeShap.of(forest, total.weights, len(total.baseline), covers)
        self.seconds_per_row, self.nbytes = trees.n_steps * _SECONDS_PER_TREE_STEP, trees.nbytes
        self._sum = total.baseline + trees.mean
        self.base = self._centred(self._sum)
        if total.class_factors is not None:
            self.base = self._sum * total.class_factors / (self._sum @ total.class_factors)
        if (exposure := table.exposure) is not None:
            self._usual_exposure = np.average(np.log(exposure), weights=training.weights)
            self.base = self.base + self._usual_exposure

    def contributions(self, table: Table, context: Context) -> Floats:
        _, derived = self._model.unwrap(table, context)
        by_feature = self._trees.values(derived, context)
        values = by_feature[:, : table.n_features]
        for feature in range(table.n_features, derived.n_features):
            values[:, derived.sources[feature]] += by_feature[:, feature]
        if table.exposure is not None:
            [column] = np.setdiff1d(np.arange(table.n_features), table.features)
            values[0, column] = np.log(table.exposure) - self._usual_exposure
        values = np.ascontiguousarray(self._centred(values).T)
        factors = self._class_factors
        return values if factors is None else self._rescaled(values, factors)

    def _centred(self, by_output: Floats) -> Floats:
        """Two classes share their log-odds evenly, so that either has reasons of its own."""
        if self.scale != "log_odds" or len(by_output) != 2:
            return by_output
        half = (by_output[1] - by_output[0]) / 2
        return np.stack([0.0 - half, half])

    def _rescaled(self, values: Floats, factors: Floats) -> Floats:
        """From a balanced ensemble's votes to its probabilities, which are p = u / Σu.

        With u the votes times the class factors, p − base = (Δu − base × ΣΔu) / Σu, which is linear
        in the change Δu that the columns share.
        """
        changes = values * factors
        totals: Floats = ((self._sum + values.sum(axis=1)) * factors).sum(axis=1)
        rescaled: Floats = changes - self.base * changes.sum(axis=2, keepdims=True)
        return rescaled / totals[:, None, None]


class _Sampled(Explainer):
    is_exact = False

    def __init__(self, model: Model, training: Sample, seed: int, context: Context) -> None:
        self._walks = walks = SampledShap.of(model, training, seed, context)
        self.scale = output_scale(training.n_outputs)
        self.base, self.nbytes = walks.mean, walks.nbytes
        rows = walks.background.take(np.arange(_ROWS_TIMED) % len(walks.background))
        # Processor time, so that a busy machine does not refuse more than an idle one.
        started = time.thread_time()
        model.predict(rows, context.inner(1))
        self.seconds_per_row = (time.thread_time() - started) / len(rows) * walks.n_predictions

    def contributions(self, table: Table, context: Context) -> Floats:
        return self._walks.values(table, context)
