"""Compile the reports' own kernels, or load them from the disk cache."""

import numpy as np

from core.data.sample import Sample
from core.data.table import Table
from core.ensembles.forests import RandomForest
from core.ensembles.isolation.forest import IsolationForest
from core.inspection.explainers import explainer_for
from core.inspection.importance import measure_importance
from core.inspection.leaf_mates import count_mates, doubts_by_mates
from core.inspection.neighbors import nearest
from core.inspection.new_row_scores import MIN_LARGE_SIZE, NewRowScorer
from core.inspection.proximity import Proximities
from core.inspection.pruning import pruned
from core.learners.tree import Tree
from core.objectives.task import supervised
from core.runtime.context import Context


def warm_up_reports() -> None:
    """One class fills a large leaf and the other has a single row, so every route is taken."""
    target, context = np.append(np.zeros(MIN_LARGE_SIZE), 1), Context()
    sample = Sample(
        Table(target[:, None], np.zeros(1, np.int64)), target, supervised(2), np.ones(len(target))
    )
    model = Tree().resolve(sample.shape).fit(sample, 0, context)
    explainer_for(model, sample, 0, context).contributions(sample.table, context)
    index = Proximities.of(pruned(model.forest, sample.table, 1, context), sample, context)
    doubts_by_mates(index, count_mates(index, context), context)
    IsolationForest(n_estimators=1).fit(sample, 0, context).predict(sample.table, context)
    forest = RandomForest(n_estimators=1).resolve(sample.shape).fit(sample, 0, context)
    measure_importance(forest, sample, sample, 0, context)
    nearest(index, index.leaves, 1, context)
    NewRowScorer.of(index, context).scores(index.leaves, index.labels, context)
