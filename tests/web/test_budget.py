"""The memory budget, with work that only pretends to allocate."""

import asyncio
import random
import time
from threading import Event, Lock

import pytest

from app.budget import Budget, claim, if_tiny
from app.errors import TooLarge

SIZE, HEAVY, LIGHT = 16_000, 12_000, 800


def test_growing_work_neither_exceeds_the_budget_nor_deadlocks():
    lock, chance, used, peak = Lock(), random.Random(0), 0, 0

    def work(steps):
        nonlocal used, peak
        held = 0
        try:
            for step in steps:
                claim(step)
                with lock:
                    held, used = held + step, used + step
                    peak = max(peak, used)
                time.sleep(0.001)
        finally:
            with lock:
                used -= held
        return held

    async def run_all(plans):
        budget = Budget(SIZE)
        runs = (budget.run(lambda p=p: work(p), chance.choice([0, 3000])) for p in plans)
        return await asyncio.wait_for(asyncio.gather(*runs), 60)

    plans = [[chance.randrange(chance.choice([20, 3000])) for _ in range(4)] for _ in range(100)]
    assert asyncio.run(run_all(plans)) == list(map(sum, plans))
    assert HEAVY / 2 < peak <= HEAVY + LIGHT


def test_light_work_passes_heavy_work_which_keeps_its_order():
    async def scenario():
        budget, release, order = Budget(SIZE), Event(), []
        heavy = [asyncio.create_task(budget.run(release.wait, HEAVY // 2))]
        for name, size in (("large", HEAVY), ("leaving", HEAVY), ("small", HEAVY // 4)):
            heavy.append(asyncio.create_task(budget.run(lambda n=name: order.append(n), size)))
        await asyncio.sleep(0.05)
        heavy.pop(2).cancel()
        await budget.run(lambda: order.append("light"))
        release.set()
        await asyncio.gather(*heavy)
        return order

    assert asyncio.run(scenario()) == ["light", "large", "small"]


def test_work_that_could_never_fit_is_refused_and_leaves_the_budget_whole():
    async def scenario():
        budget = Budget(SIZE)
        with pytest.raises(TooLarge, match="ENSEMBLED_REQUEST_MEMORY_BYTES"):
            await budget.run(lambda: claim(HEAVY + 1))
        return await asyncio.wait_for(budget.run(lambda: claim(HEAVY) or "done", 10 * SIZE), 60)

    assert asyncio.run(scenario()) == "done"


def test_only_tiny_work_stays_on_the_event_loop():
    assert if_tiny(lambda: claim(1000) or "done") == "done"
    assert if_tiny(lambda: claim(2**30) or "done") is None
