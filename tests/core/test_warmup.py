"""After the warm-up, nothing that a user asks for waits for the compiler."""

import subprocess
import sys

from tests.harness.processes import ROOT

# In a process of its own, where no other test has compiled anything.
SCRIPT = """
from numba.core import event
from core import warmup
from core.model import stored
from core.catalogue import METHODS
from core.evaluation.fitted import Fitted
from tests.core.samples import halves, mixed, predict, trained

warmup.warm_up()
with event.install_recorder("numba:compile") as compiled:
    for n_classes in (0, 2, 3):
        unsuited = "linear" if n_classes else "logistic", "isolation_forest"
        for method in set(METHODS) - {*unsuited, "search", "trend"}:
            training, test = halves(mixed(200, n_classes))
            data = stored.to_bytes(trained(training, test, method, threads=2).fitted)
            predict(stored.from_bytes(data, Fitted).model, test.table.take(slice(1)))
print([each.data["dispatcher"] for _, each in compiled.buffer])
"""


def test_no_method_compiles_after_the_warm_up():
    assert subprocess.check_output([sys.executable, "-c", SCRIPT], cwd=ROOT, text=True) == "[]\n"
