"""Importing this keeps BLAS and LAPACK on one thread, for the whole process.

How they split a sum depends on their number of threads, and no result here may. `Context` supplies
the threads instead, over blocks whose bounds are fixed.
"""

import scipy.linalg  # noqa: F401  (SciPy has a BLAS of its own, which must be loaded first.)
from threadpoolctl import threadpool_limits

threadpool_limits(1, "blas")
