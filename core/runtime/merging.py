"""A way to spare the compiler for a large step that has only one caller."""

from typing import cast

import numba

from core.runtime.jit import Function


def merged(function: Function) -> Function:
    """Like `inline`, but it is merged into its caller before anything is compiled.

    Numba optimises a function together with all that it calls, so each level of calls above a large
    routine would compile that routine once more.
    """
    return cast(Function, numba.njit(inline="always")(function))
