from hypothesis import given, settings
from hypothesis import strategies as st

from app.cluster.registry import WorkerInfo
from app.jobs.placement import SMALL_BYTES, Demand, place

GIB = 1 << 30
A, B = (WorkerInfo(name, name, name, threads=4, memory=8 * GIB) for name in "ab")


def job(name, memory=GIB, last_try=False):
    return Demand(name, memory, last_try)


def started(queued, running=None, workers=(A,)):
    return [(d.job_id, worker.id) for d, worker in place(queued, running or {}, workers, slots=2)]


def test_jobs_spread_over_the_workers():
    assert started([job("1"), job("2"), job("3")], workers=[A, B]) == [
        ("1", "a"),
        ("2", "b"),
        ("3", "a"),
    ]


def test_a_small_job_overtakes_long_ones_that_fill_the_worker():
    running = {"a": [job("1"), job("2")]}
    assert started([job("3"), job("small", 1000)], running) == [("small", "a")]


def test_a_job_that_needs_much_memory_is_not_starved_by_later_ones():
    assert started([job("huge", 8 * GIB), job("later")], {"a": [job("1")]}) == []


def test_a_worker_is_emptied_for_a_last_try_and_the_others_go_on():
    running = {"a": [job("1")], "b": [job("2")]}
    queued = [job("suspect", last_try=True), job("small", 1000)]
    assert started(queued, running, [A, B]) == [("small", "b")]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from([0, SMALL_BYTES, GIB, 5 * GIB, 9 * GIB]), st.booleans())))
def test_every_job_gets_its_turn_and_no_worker_is_overfilled(demands):
    queued = [job(str(number), *demand) for number, demand in enumerate(demands)]
    running = {"a": [], "b": []}
    while queued:
        for demand, worker in list(place(queued, running, [A, B], slots=2)):
            queued.remove(demand)
            running[worker.id].append(demand)
        for load in running.values():
            assert len(load) <= 1 or sum(d.memory for d in load) <= A.memory
            assert len(load) <= 1 or not any(d.is_last_try for d in load)
            assert sum(not d.is_small for d in load) <= 2
        max(running.values(), key=len).pop(0)
