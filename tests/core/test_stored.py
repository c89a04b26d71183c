"""The stored form: a real safetensors file, with a forest's words packed."""

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st

from core.model.packing import pack, unpack
from core.model.stored import from_bytes, memory_bytes, to_bytes
from tests.core.samples import fit, mixed, numeric


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.integers(-(2**63), 2**63 - 1), max_size=20), st.sampled_from([1, 20_000]))
def test_packing_drops_just_the_zero_bytes(some, times):
    words = np.tile(np.array(some, np.int64), times)
    size, pieces = pack(words)
    packed = np.concatenate(list(pieces))
    assert size == len(packed) == len(words) + np.count_nonzero(words.view(np.uint8))
    np.testing.assert_array_equal(unpack(packed, len(words)), words)


def test_the_library_reads_what_is_written():
    model = fit(mixed(300, 3), "random_forest", n_estimators=3, min_samples_leaf=4)
    data = to_bytes(model)
    arrays = safetensors.numpy.load(data).values()
    assert any(np.array_equal(array, model.members.values) for array in arrays)
    np.testing.assert_array_equal(from_bytes(data, type(model)).members.nodes, model.members.nodes)


@pytest.mark.parametrize("n_trees", [1, 40])
def test_a_leaf_of_a_regression_takes_two_words_and_at_most_one_value(n_trees):
    training = numeric(2000, 0, n_values=10_000)
    model = fit(training, "random_forest", n_estimators=n_trees, max_bins=16)
    n_leaves = (len(model.members.nodes) + n_trees) // 2
    assert len(model.members.values) <= min(n_leaves, 2 * len(training))
    assert len(to_bytes(model)) < memory_bytes(model) - 8 * n_leaves
