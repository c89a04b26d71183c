"""A stack's default final learner: the weighted average with the least squared error."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from core.arrays import Floats
from core.data.table import Sample, Shape, Table
from core.ensembles.base import add_up
from core.model.learner import Learner, Model
from core.runtime.context import Context


@dataclass(frozen=True, eq=False)
class Blended(Model, tag="blended"):
    weights: Floats
    """One for each member: none is negative, and they add up to 1."""

    def predict(self, table: Table, context: Context) -> Floats:
        by_member = np.stack(np.split(table.values, len(self.weights), axis=1))
        return add_up(by_member * self.weights[:, None, None])


class Blend(Learner):
    def fit(self, sample: Sample, seed: int, context: Context) -> Blended:
        truth = (
            np.eye(sample.n_classes)[sample.labels] if sample.n_classes else sample.target[:, None]
        )
        by_member = sample.table.values.reshape(len(sample), -1, sample.n_outputs)
        errors = (by_member - truth[:, None]) * np.sqrt(sample.weights)[:, None, None]
        errors /= np.abs(errors).max() or 1.0
        products = np.einsum("rak,rbk->ab", errors, errors)
        # The weights that minimise w'Pw and add up to 1 are a non-negative least squares
        # solution, rescaled. A little ridge shares the weight between members that are alike.
        n_members = len(products)
        products = products / (products.diagonal().min() or 1.0)
        products += np.diag(products.diagonal() * 1e-6 + 1e-12)
        system = np.vstack([np.linalg.cholesky(products).T, np.ones(n_members)])
        weights = nnls(system, np.append(np.zeros(n_members), 1.0))[0]
        return Blended(weights / weights.sum())

    def memory(self, shape: Shape) -> tuple[int, int]:
        return 8 * shape.n_features, 24 * shape.n_rows * shape.n_features
