import re
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.cluster.registry import WorkerInfo
from app.errors import Invalid
from app.jobs.admission import require_fit
from app.jobs.division import Division
from app.jobs.job import Order
from app.jobs.placement import SMALL_BYTES, Demand, place
from app.settings import Settings

GIB = 1 << 30
A, B = (WorkerInfo(name, name, name, threads=4, memory=8 * GIB) for name in "ab")


def job(name, memory=GIB, last_try=False):
    return Demand(name, memory, last_try)


def started(queued, running=None, workers=(A,)):
    return [
        (d.job_id, worker.id) for d, worker, _ in place(queued, running or {}, workers, slots=2)
    ]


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
        for demand, worker, _ in list(place(queued, running, [A, B], slots=2)):
            queued.remove(demand)
            running[worker.id].append(demand)
        for load in running.values():
            assert len(load) <= 1 or sum(d.memory for d in load) <= A.memory
            assert len(load) <= 1 or not any(d.is_last_try for d in load)
            assert sum(not d.is_small for d in load) <= 2
        max(running.values(), key=len).pop(0)


def workers_of(*sizes):
    return [WorkerInfo(str(n), str(n), str(n), 4, size * GIB) for n, size in enumerate(sizes)]


def divisible(name, rows, seconds=0.0, **fields):
    division = Division(GIB, rows * GIB, GIB // 10, seconds, n_sums=3000, bytes_per_sum=50_000)
    return Demand(name, (rows + 1) * GIB, False, division, **fields)


def shares(queued, workers, running=None):
    return {each.demand.job_id: each.shares for each in place(queued, running or {}, workers, 2)}


def test_a_job_too_large_for_a_worker_takes_as_few_as_hold_it():
    assert shares([divisible("1", 12)], workers_of(8, 8, 8)) == {"1": {"0": 0.5, "1": 0.5}}


def test_a_job_that_fits_is_sharded_only_over_idle_workers_that_make_it_faster():
    workers, long = workers_of(8, 8, 8, 8), divisible("1", 4, seconds=3000)
    assert shares([divisible("1", 4, seconds=30)], workers) == {"1": None}
    assert len(shares([long], workers)["1"]) == 4
    assert shares([long], workers, {"0": [job("a")], "3": [job("b")]})["1"].keys() == {"1", "2"}


def test_a_sharded_job_waits_for_room_for_all_its_shards_and_is_not_starved():
    assert (
        shares([divisible("1", 12), job("2")], workers_of(8, 8), {"0": [job("a", 5 * GIB)]}) == {}
    )


def test_a_job_that_needs_more_workers_than_there_are_holds_no_other_up():
    assert shares([divisible("1", 40), job("2")], workers_of(8, 8)) == {"2": None}


def test_a_job_that_has_lost_a_shard_stays_on_its_own_worker():
    awaiting = divisible("1", 12, worker_id="2")
    running = {"2": [job("1")], "0": [job("a", 7 * GIB)]}
    [placing] = place([awaiting], running, workers_of(8, 8, 8), slots=2)
    assert (placing.worker.id, placing.shares.keys()) == ("2", {"1", "2"})


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.integers(1, 20), min_size=1, max_size=6),
    st.lists(st.tuples(st.integers(1, 40), st.sampled_from([0, 1e4])), max_size=4),
)
def test_shards_hold_every_row_and_overfill_no_worker(sizes, jobs):
    workers, taken = workers_of(*sizes), Counter()
    queued = [divisible(str(number), *each) for number, each in enumerate(jobs)]
    for demand, own, divided in place(queued, {}, workers, slots=2):
        assert divided is None or sum(divided.values()) == pytest.approx(1)
        taken.update({w: part.memory for w, part in demand.parts(own.id, divided).items()})
    assert all(taken[worker.id] <= worker.memory + len(jobs) for worker in workers)


@pytest.mark.parametrize("rows", [8, 14, 15, 100])
def test_a_refusal_names_the_fewest_workers_that_would_do(rows):
    demand, limits = divisible("1", rows), Settings()
    order = Order("train", {}, memory=demand.memory, division=demand.division)
    with pytest.raises(Invalid, match="the service has 1") as refusal:
        require_fit(order, workers_of(8), limits)
    n_needed = int(re.search(r"among (\d+) workers", str(refusal.value))[1])
    require_fit(order, workers_of(*[8] * n_needed), limits)
    with pytest.raises(Invalid):
        require_fit(order, workers_of(*[8] * (n_needed - 1)), limits)


def test_a_refusal_says_when_no_number_of_workers_would_do():
    order = Order("train", {}, memory=50 * GIB, division=Division(9 * GIB, 41 * GIB, 0))
    with pytest.raises(Invalid, match=r"one would need over 9\.0GiB"):
        require_fit(order, workers_of(*[8] * 20), Settings())
