import random

import pytest

from app.cluster import work_queue
from app.cluster.work_queue import WorkQueue


@pytest.mark.parametrize("seed", range(30))
def test_results_come_once_and_in_order_however_helpers_come_and_go(seed, monkeypatch):
    monkeypatch.setattr(work_queue, "WAIT_SECONDS", 0)
    chance = random.Random(seed)
    n_tasks = chance.randrange(300)
    queue, collected = WorkQueue(n_tasks), []
    reader = queue.join()
    held = {reader: []}
    for _ in range(100_000):
        worker = chance.choice(list(held))
        if chance.random() < 0.05:
            held[queue.join()] = []
        elif worker != reader and chance.random() < 0.1:
            queue.dismiss(worker)
            queue.deliver(worker, ["late"] * len(held.pop(worker)))
        elif held[worker]:
            queue.deliver(worker, [index**2 for index in held[worker]])
            held[worker] = []
        else:
            held[worker] = queue.take(worker, 2, chance.choice([0, 20]), worker == reader)
        collected += queue.collect()
        if queue.is_done:
            break
    assert collected == [index**2 for index in range(n_tasks)]


def test_a_few_long_tasks_are_shared_even_if_one_worker_has_threads_for_all():
    queue = WorkQueue(4)
    first, _ = queue.join(), queue.join()
    assert queue.take(first, threads=16, rate=0) == [0, 1]
