"""Many small requests at once, from `wrk`."""

import subprocess
from dataclasses import astuple, dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import psutil

WRK_SCRIPT = """
wrk.method = "POST"
wrk.headers["Content-Type"] = "application/json"
local requests, turn = {}, 0
function init(args)
  for body in io.lines(args[1]) do requests[#requests + 1] = wrk.format(nil, nil, nil, body) end
end
function request()
  turn = turn % #requests + 1
  return requests[turn]
end
function done(summary, latency)
  local errors = summary.errors
  print(summary.requests, summary.requests / summary.duration * 1e6,
        latency:percentile(99) / 1e3, latency.max / 1e3,
        errors.status + errors.connect + errors.read + errors.write + errors.timeout)
end
"""


@dataclass(frozen=True)
class Load:
    per_second: float
    p99_ms: float
    worst_ms: float
    cpu_us: float


@dataclass(frozen=True)
class Endpoint:
    url: str
    pid: int

    def cpu_seconds(self) -> float:
        return sum(psutil.Process(self.pid).cpu_times()[:2])

    def megabytes(self) -> float:
        return psutil.Process(self.pid).memory_info().rss / 2**20

    def own_megabytes(self) -> float:
        """Without the pages of libraries' files, which processes share and the system can drop."""
        memory = psutil.Process(self.pid).memory_info()
        return (memory.rss - memory.shared) / 2**20


def load(endpoint: Endpoint, bodies: list[bytes], connections: int = 16, seconds: int = 1) -> Load:
    """Post the bodies in turn."""
    url, before = endpoint.url, endpoint.cpu_seconds()
    command = f"wrk -t1 -c{connections} -d{seconds}s --timeout 60s -s post.lua {url} -- bodies"
    with TemporaryDirectory() as folder:
        Path(folder, "post.lua").write_text(WRK_SCRIPT)
        Path(folder, "bodies").write_bytes(b"\n".join(bodies))
        output = subprocess.check_output(command.split(), cwd=folder, text=True)
    n_requests, *figures, n_errors = map(float, output.splitlines()[-1].split())
    if n_errors:
        raise RuntimeError(f"{n_errors:.0f} requests to {url} failed")
    return Load(*figures, (endpoint.cpu_seconds() - before) / n_requests * 1e6)


def typical(loads: list[Load]) -> Load:
    return Load(*map(median, zip(*map(astuple, loads), strict=True)))
