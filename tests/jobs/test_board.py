import random

import pytest

from app.cluster import board as board_module
from app.cluster.board import Board


@pytest.mark.parametrize("seed", range(30))
def test_results_come_once_and_in_order_however_helpers_come_and_go(seed, monkeypatch):
    monkeypatch.setattr(board_module, "WAIT_SECONDS", 0)
    chance = random.Random(seed)
    n_tasks = chance.randrange(300)
    board, collected = Board(n_tasks), []
    reader = board.join()
    held = {reader: []}
    for _ in range(100_000):
        worker = chance.choice(list(held))
        if chance.random() < 0.05:
            held[board.join()] = []
        elif worker != reader and chance.random() < 0.1:
            board.dismiss(worker)
            board.deliver(worker, ["late"] * len(held.pop(worker)))
        elif held[worker]:
            board.deliver(worker, [index**2 for index in held[worker]])
            held[worker] = []
        else:
            held[worker] = board.take(worker, 2, chance.choice([0, 20]), worker == reader)
        collected += board.collect()
        if board.is_done:
            break
    assert collected == [index**2 for index in range(n_tasks)]


def test_a_few_long_tasks_are_shared_even_if_one_worker_has_threads_for_all():
    board = Board(4)
    first, _ = board.join(), board.join()
    assert board.take(first, threads=16, rate=0) == [0, 1]
