"""Compile the reports' own kernels, or load them from the disk cache."""

import numpy as np

from core.data.table import Sample, Table
from core.inspection.neighbors import nearest
from core.inspection.novelty import MIN_LARGE_SIZE, Novelty
from core.inspection.outliers import find_outliers
from core.inspection.proximity import Proximities
from core.learners.tree import Tree
from core.objectives.task import supervised
from core.runtime.context import Context


def warm_up_reports() -> None:
    """One class fills a large leaf and the other has a single row, so every route is taken."""
    target, context = np.append(np.zeros(MIN_LARGE_SIZE), 1), Context()
    sample = Sample(
        Table(target[:, None], np.zeros(1, np.int64)), target, supervised(2), np.ones(len(target))
    )
    index = Proximities.of(
        Tree().resolve(sample.shape).fit(sample, 0, context).forest, sample, context
    )
    find_outliers(index, context)
    nearest(index, index.leaves, 1, context)
    Novelty.of(index, context).scores(index.leaves, index.labels, context)
