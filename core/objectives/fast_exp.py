"""The exponential function that gradients use."""

import math

import numpy as np

from core.runtime.intrinsics import float_of_bits
from core.runtime.jit import inline, narrow, single


@inline
def fast_exp(x: float) -> float:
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
