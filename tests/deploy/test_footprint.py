"""An API process does without the libraries that only jobs need."""

import subprocess
import sys

from app.kernels import JOB_LIBRARIES
from tests.harness.processes import ROOT


def test_the_application_loads_no_library_of_jobs():
    code = "import sys, app.cli.api_processes; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()
    assert "app.main" in loaded
    assert not {*JOB_LIBRARIES, "optuna"}.intersection(loaded)
