"""A table that is left in a store gives what a held one gives."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

from core.data import table as table_module
from core.data.sample import Sample
from core.data.store import Store
from core.data.table import Table
from core.objectives.task import supervised
from core.runtime.context import Context
from core.trees.training_bins import sample_bins, shared_binner


class InParts(Store):
    def __init__(self, values, part_rows):
        self.values, self.reads = values, []
        self.bounds = np.append(np.arange(0, len(values), part_rows), len(values))

    def read(self, part, rows, columns):
        self.reads.append(part)
        cells = self.values[self.bounds[part] : self.bounds[part + 1]]
        return np.asfortranarray(cells[np.ix_(rows, columns)])


def stored(table, part_rows=300):
    return table.with_values(InParts(table.values, part_rows).all_rows())


def mixed(n_rows=2001):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(n_rows, 4))
    values[:, 1], values[:, 2] = rng.integers(-1, 300, n_rows), rng.integers(0, 254, n_rows)
    values[rng.random(values.shape) < 0.05] = np.nan
    return Table(values, np.array([0, 300, 254, 0]))


@pytest.mark.parametrize("seed", range(5))
def test_narrowing_reads_nothing_and_reading_takes_each_part_once(seed):
    rng, held = np.random.default_rng(seed), mixed()
    table = stored(held)
    reads = table.stored.store.reads
    for _ in range(3):
        some = rng.integers(0, len(held), len(held) // 2)
        rows = [some, np.unique(some), slice(7, -100), slice(1, None, 2)][rng.integers(4)]
        table, held = table.take(rows), held.take(rows)
    table_again = pickle.loads(pickle.dumps(table))
    assert not reads
    np.testing.assert_array_equal(table.column(3), held.values[:, 3])
    assert len(reads) == len(set(reads))
    np.testing.assert_array_equal(table.held(Context(2)).values, held.values)
    np.testing.assert_array_equal(table_again.values, held.values)
    assert table.stored is not None


def test_bins_take_a_byte_where_they_can_and_do_not_depend_on_the_store(monkeypatch):
    monkeypatch.setattr(table_module, "_EXCERPT_ROWS", (1000, 1000))
    held = mixed()
    sample = Sample(held, 1.0 * (held.values[:, 0] > 0.3), supervised(2), np.ones(len(held)))
    binner, bins, refined = sample_bins(sample, 255, Context())
    streamed = replace(sample, table=stored(held))
    theirs = sample_bins(streamed, 255, Context(2))
    assert theirs.binner.identity() == binner.identity() and streamed.table.stored is not None
    assert refined == [0]
    assert [bins.column(feature).itemsize for feature in range(4)] == [1, 2, 1, 1]
    for feature, edges in enumerate(binner.edges_by_feature()):
        cells, n_levels = held.values[:, feature], held.n_levels[feature]
        places = np.where(cells < 0, n_levels, cells) if n_levels else np.searchsorted(edges, cells)
        expected = np.where(np.isnan(cells), 0, places + 1)
        np.testing.assert_array_equal(bins.column(feature), expected)
        np.testing.assert_array_equal(theirs.bins.block(5, 900)[feature], expected[5:900])
        np.testing.assert_array_equal(
            binner.block(stored(held), (5, 900))[feature], expected[5:900]
        )


def test_a_flag_that_the_excerpt_misses_still_gets_an_edge(monkeypatch):
    monkeypatch.setattr(table_module, "_EXCERPT_ROWS", (50, 50))
    table = Table(np.zeros((2000, 1)), np.zeros(1, np.int64))
    table.values[np.setdiff1d(np.arange(2000), table.excerpt_rows)[:3]] = 1
    assert shared_binner(stored(table), 255, Context()).edges.tolist() == [0.5]
