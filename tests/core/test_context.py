"""Tasks on threads."""

import time
from threading import Event

import pytest

from core.runtime import context
from core.runtime.context import Context


def nap(_shared, index, _context):
    time.sleep(index % 3 / 1000)
    return index


@pytest.mark.parametrize("threads", [1, 2, 3])
def test_a_wave_gives_each_thread_as_many_tasks_and_loses_none(monkeypatch, threads):
    monkeypatch.setattr(context, "WAVE_SECONDS", 0)
    *waves, last = Context(threads).share_out(nap, None, 50)
    assert [index for wave in (*waves, last) for index in wave] == list(range(50))
    assert {len(wave) for wave in waves} == {4 * threads}


def test_gathering_lets_a_thread_go_on_while_another_is_held_up(monkeypatch):
    monkeypatch.setattr(context, "WAVE_SECONDS", 0)
    last_began, progress = Event(), []

    def first_waits_for_last(_shared, index, _context):
        if index == 19:
            last_began.set()
        assert index or last_began.wait(10)
        return index

    assert Context(2, progress.append).gather(first_waits_for_last, None, 20) == list(range(20))
    assert sorted(progress) == [n / 20 for n in range(1, 21)]
