from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue

import numpy as np
import pytest

from app.cluster.all_reduce import AllReduce


class QueueLinks:
    def __init__(self, number, queues):
        self.number, self.partners, self._queues = number, [], queues

    def send(self, other, topic, data):
        assert other in self.partners
        self._queues[other].setdefault(topic, SimpleQueue()).put(data)

    def receive(self, topic, check):
        return self._queues[self.number].setdefault(topic, SimpleQueue()).get(timeout=30)


@pytest.mark.parametrize("n_shards", [1, 2, 3, 4, 7, 12])
def test_every_shard_gets_the_sums_from_its_partners_alone(n_shards):
    parts = np.random.default_rng(0).integers(-(2**50), 2**50, (n_shards, 3, 5))
    expected, queues = parts.sum(axis=0), [{} for _ in range(n_shards)]

    def add_up(number):
        links = QueueLinks(number, queues)
        exchange = AllReduce(links, n_shards, lambda: None)
        links.partners = exchange.partners
        for cells in parts[number]:
            exchange(cells)

    with ThreadPoolExecutor(n_shards) as pool:
        list(pool.map(add_up, range(n_shards)))
    assert (parts == expected).all()
