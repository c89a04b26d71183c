"""A job's estimate of its memory is within a factor of two of what it takes."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pytest

from benchmarks import job_memory
from core.catalogue import METHODS

REUSED_MEGABYTES = 16
"""So much may come from memory that the process had freed, and not show in its peak."""


def test_every_method_is_measured():
    assert set(job_memory.LEARNERS) == set(METHODS)


@pytest.mark.slow
@pytest.mark.parametrize("table", job_memory.TABLES)
def test_estimates(table):
    # In a new process, whose peak no other test has a part in.
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        measured = pool.submit(job_memory.compare, table).result()
    assert len(measured) >= 2
    assert {
        method: pair
        for method, pair in measured.items()
        if max(pair) > 2 * min(pair) + REUSED_MEGABYTES
    } == {}
