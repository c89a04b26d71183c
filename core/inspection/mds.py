"""A map of the rows: classical scaling, with 1 − proximity as the squared distance.

With A the sparse matrix of which row is in which leaf, the proximities are A Aᵀ / trees. So their
leading eigenvectors come from products with A alone.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, eigsh

import core.runtime.blas  # noqa: F401
from core.arrays import Floats, Indices, Ints
from core.runtime.context import Context

MAX_ROWS = 5000
_MIN_PER_CLASS = 4
_TOP_OUTLIERS = 50


def choose_rows(labels: Ints, scores: Floats, seed: int) -> Ints:
    """A random sample in row order, which has every class and the highest outlier scores."""
    order = np.random.default_rng(seed).permutation(len(labels))
    by_class = order[np.argsort(labels[order].astype(np.uint16), kind="stable")]
    turn = np.arange(len(labels)) - np.searchsorted(labels[by_class], labels[by_class])
    sure = np.zeros(len(labels), np.bool_)
    sure[by_class[turn < _MIN_PER_CLASS]] = True
    sure[np.argsort(-scores, kind="stable")[:_TOP_OUTLIERS]] = True
    return np.sort(order[np.argsort(~sure[order], kind="stable")[:MAX_ROWS]])


def coordinates(leaves: Indices, context: Context) -> Floats:
    """(rows, 2), from (rows, trees) leaves."""
    n_rows, n_trees = leaves.shape
    columns = np.unique(leaves.ravel(), return_inverse=True)[1]
    incidence = sparse.csr_array((np.ones(leaves.size), columns, np.arange(n_rows + 1) * n_trees))

    def multiply(vector: Floats) -> Floats:
        context.check()
        own = vector[:n_rows]
        product = incidence @ (incidence.T @ (own - own.mean())) / (2 * n_trees)
        shifted: Floats = vector + np.append(product - product.mean(), [0, 0])
        return shifted

    # The solver needs more dimensions than answers, and a matrix that is not 0. Hence two spare
    # dimensions and the added identity, neither of which changes an eigenvector that matters.
    matrix = LinearOperator((n_rows + 2, n_rows + 2), multiply, dtype=np.float64)
    values, vectors = eigsh(matrix, 2, which="LA", tol=1e-9, rng=0)
    lengths = np.sqrt(np.where(values > 1 + 1e-9, values - 1, 0))
    points: Floats = (vectors * lengths)[:n_rows, ::-1]
    farthest = points[np.abs(points).argmax(axis=0), [0, 1]]
    return points * np.where(farthest < 0, -1, 1) + 0.0
