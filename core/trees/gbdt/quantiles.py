"""A weighted quantile by quickselect, in time proportional to the number of values."""

from core.arrays import Floats
from core.runtime.jit import inline, routine


@routine
def weighted_quantile(values: Floats, weights: Floats, quantile: float) -> float:
    """The least value with that share of the weight at or below it. Reorders both arrays."""
    wanted = 0.0
    for index in range(len(weights)):
        wanted += quantile * weights[index]
    low, high = 0, len(values)
    while True:
        pivot: float = values[(low + high) // 2]
        less, index, more, weight_below, weight_equal = low, low, high, 0.0, 0.0
        while index < more:
            if values[index] > pivot:
                more -= 1
                _swap(values, weights, index, more)
                continue
            if values[index] < pivot:
                weight_below += weights[index]
                _swap(values, weights, index, less)
                less += 1
            else:
                weight_equal += weights[index]
            index += 1
        if wanted <= weight_below and less > low:
            high = less
        elif wanted <= weight_below + weight_equal or more == high:
            return pivot
        else:
            low, wanted = more, wanted - weight_below - weight_equal


@inline
def _swap(values: Floats, weights: Floats, a: int, b: int) -> None:
    values[a], values[b] = values[b], values[a]
    weights[a], weights[b] = weights[b], weights[a]
