"""Tasks on threads."""

import time

import pytest

from core import run
from core.run import Run


def nap(_shared, index, _run):
    time.sleep(index % 3 / 1000)
    return index


@pytest.mark.parametrize("threads", [1, 2, 3])
def test_a_wave_gives_each_thread_as_many_tasks_and_loses_none(monkeypatch, threads):
    monkeypatch.setattr(run, "WAVE_SECONDS", 0)
    *waves, last = Run(threads).share_out(nap, None, 50)
    assert [index for wave in (*waves, last) for index in wave] == list(range(50))
    assert {len(wave) for wave in waves} == {4 * threads}
