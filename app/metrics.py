"""Prometheus metrics.

The processes of one service count requests in shared files, so any of them reports the sum. Job
figures are read from the database, so every replica reports the same.
"""

import os
from collections.abc import Iterator
from functools import lru_cache
from typing import get_args

import sqlalchemy as sa
from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4
from prometheus_client.multiprocess import MultiProcessCollector

from app.errors import Refusal
from app.jobs.job import UNFINISHED, State
from app.storage.database import Database
from app.storage.tables import jobs

CONTENT_TYPE = CONTENT_TYPE_PLAIN_0_0_4
SHARED_FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"

_OWN = CollectorRegistry()
_LATENCY = Histogram(
    "ensembled_request_duration_seconds",
    "Time from the start of a request to the end of its reply.",
    ["method", "route", "status"],
    buckets=[0.00025, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 60],
    registry=_OWN,
)
_PREDICTIONS = Counter(
    "ensembled_predictions", "Rows predicted, by the model's name.", ["model"], registry=_OWN
)


# Looking a series up by its labels takes longer than adding to it.
@lru_cache(maxsize=1024)
def latency(method: str, route: str, status: int) -> Histogram:
    return _LATENCY.labels(method, route, status)


@lru_cache(maxsize=1024)
def _predictions(model_name: str) -> Counter:
    return _PREDICTIONS.labels(model_name)


def count_predictions(model_name: str, n_rows: int) -> None:
    _predictions(model_name).inc(n_rows)


def render(database: Database) -> bytes:
    registry = CollectorRegistry()
    if SHARED_FOLDER_VARIABLE in os.environ:
        MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    else:
        registry.register(_OWN)
    registry.register(_JobFigures(database))
    return generate_latest(registry)


class _JobFigures:
    def __init__(self, database: Database) -> None:
        self._database = database

    def collect(self) -> Iterator[Metric]:
        up = GaugeMetricFamily("ensembled_database_up", "Whether the database answered.")
        query = sa.select(jobs.c.state, sa.func.count()).group_by(jobs.c.state)
        try:
            with self._database.read() as connection:
                counts = {state: n for state, n in connection.execute(query)}  # noqa: C416
        except Refusal:
            up.add_metric([], 0)
            yield up
            return
        up.add_metric([], 1)
        yield up
        yield GaugeMetricFamily("ensembled_jobs_queued", "Queue depth.", counts.get("queued", 0))
        yield GaugeMetricFamily("ensembled_jobs_running", "Jobs running.", counts.get("running", 0))
        ended = CounterMetricFamily("ensembled_jobs_ended", "Jobs by outcome.", labels=["state"])
        for state in get_args(State):
            if state not in UNFINISHED:
                ended.add_metric([state], counts.get(state, 0))
        yield ended
