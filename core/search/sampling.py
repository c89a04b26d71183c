"""Choosing what to try next: Optuna's tree-structured Parzen estimator (Bergstra and others, 2011).

Trials are drawn a fixed number at a time. Those of a batch can then be fitted at once, and the
search is the same on any number of threads or machines.
"""

import math
from collections.abc import Callable
from itertools import product
from typing import TypeAlias

import optuna

from core.model.trials import Value
from core.search.space import Range, Space, distribution

Options: TypeAlias = dict[str, Value]

_BATCH = 4
_RANDOM_TRIALS = 8

optuna.logging.set_verbosity(optuna.logging.WARNING)


def minimise(
    losses_of: Callable[[list[Options]], list[float]], space: Space, n_trials: int, seed: int
) -> None:
    """Call `losses_of` on batches of options, `n_trials` in all. A loss may be infinite."""
    sampler = optuna.samplers.TPESampler(seed=seed % 2**32, n_startup_trials=_RANDOM_TRIALS)
    study = optuna.create_study(sampler=sampler)
    lists = [values for values in space.values() if not isinstance(values, Range)]
    if len(lists) == len(space) and math.prod(map(len, lists)) <= n_trials:
        # The sampler might never draw some of a small grid.
        for point in product(*lists):
            study.enqueue_trial(dict(zip(space, point, strict=True)))
    distributions = {name: distribution(values) for name, values in space.items()}
    for start in range(0, n_trials, _BATCH):
        batch = [study.ask(distributions) for _ in range(min(_BATCH, n_trials - start))]
        for trial, loss in zip(batch, losses_of([each.params for each in batch]), strict=True):
            study.tell(trial, loss)
