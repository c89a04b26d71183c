import numpy as np
import pytest

from app.errors import Invalid
from app.export.trees import tree_ensemble
from core.data.sample import Sample
from core.data.table import Table
from core.learners.tree import Tree
from core.objectives.task import supervised
from core.runtime.context import Context

NO_LIMIT = 1 << 40


def tree_on(column, n_levels, labels):
    table = Table(np.asfortranarray(column[:, None], float), np.array([n_levels]))
    sample = Sample(
        table, labels.astype(float), supervised(int(labels.max()) + 1), np.ones(len(labels))
    )
    return Tree().resolve(sample.shape).fit(sample, 0, Context()).forest


def test_one_mixed_leaf_does_not_copy_the_whole_tree():
    column = np.append(np.arange(256), 0)
    forest = tree_on(column, 0, np.append(np.arange(256) // 2, 1))
    n_splits = len(tree_ensemble(forest, np.ones(1), NO_LIMIT)["nodes_modes"])
    assert 128 < n_splits < 2 * 128


def test_a_split_lists_its_smaller_side():
    column = np.arange(3000) % 1000
    forest = tree_on(column, 1000, column >= 3)
    members = tree_ensemble(forest, np.ones(1), NO_LIMIT)["membership_values"]
    assert members[members < 2000].tolist() == [1, 2, 3]


def test_a_file_past_the_limit_is_refused():
    forest = tree_on(np.arange(200), 0, np.arange(200) % 2)
    with pytest.raises(Invalid, match=r"the limit is 1,000\. Train with fewer"):
        tree_ensemble(forest, np.ones(1), 1000)
