"""Compile the reports' own kernels, or load them from the disk cache."""

import numpy as np

from core.learners.tree import Tree
from core.reports.neighbors import nearest
from core.reports.novelty import MIN_LARGE_SIZE, Novelty
from core.reports.outliers import find_outliers
from core.reports.proximity import Proximities
from core.run import Run
from core.table import Sample, Table


def warm_up_reports() -> None:
    """One class fills a large leaf and the other has a single row, so every route is taken."""
    target, run = np.append(np.zeros(MIN_LARGE_SIZE), 1), Run()
    sample = Sample(Table(target[:, None], np.zeros(1, np.int64)), target, 2, np.ones(len(target)))
    index = Proximities.of(Tree().resolve(sample.shape).fit(sample, 0, run).forest, sample, run)
    find_outliers(index, run)
    nearest(index, index.leaves, 1, run)
    Novelty.of(index, run).scores(index.leaves, index.labels, run)
