"""Freed memory goes back to the system, in a process of its own that has the service's heap."""

import subprocess
import sys

import pytest

from tests.harness.processes import ROOT

SCRIPT = """
import time, psutil
from app import heap

def above_start():
    return (psutil.Process().memory_info().rss - start) >> 20

def leave_gaps():
    blocks = [b"1" * (1 << 20) for _ in range(200)]
    time.sleep(0.2)
    return blocks[::10]

def wait_for_less_than(megabytes):
    deadline = time.monotonic() + 20
    while above_start() >= megabytes:
        assert time.monotonic() < deadline, above_start()
        time.sleep(0.01)

heap.share_one_heap()
heap.IDLE_SECONDS = 0.1
start = psutil.Process().memory_info().rss
with heap.Trimmer().watching():
    kept = leave_gaps()
    large = b"1" * (100 << 20)
    wait_for_less_than(150)
    del large
    kept = leave_gaps()
wait_for_less_than(60)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="It is glibc's heap that is trimmed.")
def test_gaps_in_the_heap_go_back_when_the_process_grows_and_when_it_idles():
    subprocess.run([sys.executable, "-c", SCRIPT], cwd=ROOT, check=True)
