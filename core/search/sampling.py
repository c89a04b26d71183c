"""Choosing what to try next: Optuna's tree-structured Parzen estimator (Bergstra and others, 2011).

Trials are drawn a fixed number at a time. Those of a batch can then be fitted at once, and the
search is the same on any number of threads or machines.
"""

import math
from collections.abc import Callable
from itertools import product

import optuna
from optuna import distributions

from core.search.space import Choices, Options, Range, Space

_BATCH = 4
_RANDOM_TRIALS = 9

optuna.logging.set_verbosity(optuna.logging.WARNING)


def minimise(
    losses_of: Callable[[list[Options]], list[float]],
    space: Space,
    n_trials: int,
    seed: int,
    with_defaults: bool,
) -> None:
    """Call `losses_of` on batches of options, `n_trials` in all. A loss may be infinite.

    `with_defaults` makes the first trial one that sets no option.
    """
    sampler = optuna.samplers.TPESampler(seed=seed % 2**32, n_startup_trials=_RANDOM_TRIALS)
    study = optuna.create_study(sampler=sampler)
    lists = [values for values in space.values() if not isinstance(values, Range)]
    if len(lists) == len(space) and math.prod(map(len, lists)) <= n_trials:
        # The sampler might never draw some of a small grid.
        for point in product(*lists):
            study.enqueue_trial(dict(zip(space, point, strict=True)))
    ranges = {name: _distribution(values) for name, values in space.items()}
    given: list[Options] = [{}] if with_defaults else []
    # The random trials wait for no result, so they are one batch.
    size = _RANDOM_TRIALS
    while n_trials:
        drawn = [study.ask(ranges) for _ in range(min(size, n_trials - len(given)))]
        losses = losses_of([*given, *(trial.params for trial in drawn)])
        for trial, loss in zip(drawn, losses[len(given) :], strict=True):
            study.tell(trial, loss)
        n_trials, given, size = n_trials - len(losses), [], _BATCH


def _distribution(values: Range | Choices) -> distributions.BaseDistribution:
    if not isinstance(values, Range):
        return distributions.CategoricalDistribution(values)
    if values.is_whole:
        return distributions.IntDistribution(int(values.low), int(values.high), values.log)
    return distributions.FloatDistribution(values.low, values.high, values.log)
