"""The losses of gradient boosting, on raw scores."""

import math

import numpy as np

from core.arrays import Floats, Singles
from core.runtime.intrinsics import float_of_bits
from core.runtime.jit import inline, kernel, narrow, routine, single

SQUARED, QUANTILE, BINARY, MULTICLASS = range(4)


@inline
def _exp(x: float) -> float:
    """To float32 precision. Unlike the C library's, it vectorises and is the same everywhere."""
    twos = min(max(single(x), single(-60)), single(60)) * single(1 / math.log(2))
    whole = np.floor(twos + single(0.5))
    rest = (twos - whole) * single(math.log(2))
    series = single(1 / 24) + rest * (single(1 / 120) + rest * single(1 / 720))
    series = single(1) + rest * (
        single(1) + rest * (single(0.5) + rest * (single(1 / 6) + rest * series))
    )
    power: float = series * float_of_bits(narrow((narrow(whole) + 127) << 23))
    return power


@inline
def descend(
    loss: int,
    quantile: float,
    output: int,
    given: tuple[Floats, Singles, Floats, Singles],
    gradients: Singles,
    hessians: Singles,
) -> None:
    """Fill in each row's weighted negative gradient, and its Hessian."""
    scores, probabilities, target, weights = given
    if loss == SQUARED:
        for row in range(len(target)):
            gradients[row] = single(target[row] - scores[row]) * weights[row]
            hessians[row] = weights[row]
    elif loss == QUANTILE:
        for row in range(len(target)):
            residual = target[row] - scores[row]
            slope = quantile * (residual > 0) - (1 - quantile) * (residual < 0)
            gradients[row], hessians[row] = slope * weights[row], weights[row]
    elif loss == BINARY:
        for row in range(len(target)):
            sign = single(2 * target[row] - 1)
            wrong = single(1) / (single(1) + _exp(sign * single(scores[row])))
            gradients[row] = sign * wrong * weights[row]
            hessians[row] = wrong * (single(1) - wrong) * weights[row]
    else:
        for row in range(len(target)):
            probability = probabilities[row]
            gradients[row] = (single(target[row] == output) - probability) * weights[row]
            hessians[row] = probability * (single(1) - probability) * weights[row]


@kernel
def softmax_rows(scores: Floats, start: int, stop: int, probabilities: Singles) -> None:
    """Both arrays are (classes, rows)."""
    highest, sums = np.full(stop - start, -np.inf), np.zeros(stop - start, np.float32)
    for output in range(len(scores)):
        score = scores[output][start:stop]
        for row in range(len(score)):
            highest[row] = score[row] if score[row] > highest[row] else highest[row]
    for output in range(len(scores)):
        score, probability = scores[output][start:stop], probabilities[output][start:stop]
        for row in range(len(score)):
            probability[row] = _exp(score[row] - highest[row])
            sums[row] += probability[row]
    for output in range(len(scores)):
        probability = probabilities[output][start:stop]
        for row in range(len(probability)):
            probability[row] /= sums[row]


@kernel
def total_loss(
    loss: int, quantile: float, given: tuple[Floats, Singles, Floats, Singles], start: int
) -> float:
    """Over the rows from `start` on."""
    scores, probabilities, target, weights = given
    total = 0.0
    for row in range(start, len(target)):
        residual = target[row] - scores[0, row]
        if loss == SQUARED:
            value = residual * residual
        elif loss == QUANTILE:
            value = residual * (quantile - (residual < 0))
        elif loss == BINARY:
            value = math.log(1 + _exp((1 - 2 * target[row]) * scores[0, row]))
        else:
            value = -math.log(probabilities[int(target[row]), row])
        total += weights[row] * value
    return total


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
