"""A worker's side of sharding: it makes one shard, and answers calls until its links close."""

import logging
import pickle
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from typing import NamedTuple, TypeAlias

from distributed import get_worker

from app.cluster.all_reduce import AllReduce
from app.cluster.broadcast import pack, unpack
from app.cluster.links import Links
from app.logs import fields
from core.data.table import Table
from core.errors import Cancelled
from core.runtime.context import Context
from core.runtime.sharding import ShardLost

CALLER = -1
"""The number, among a group's members, of the job that calls its shards."""
READY, MAKER, CALL, REPLY = "ready", "maker", "call", "reply"

Hosting: TypeAlias = Callable[[], AbstractContextManager[Context]]
"""It is pickled, and called on another worker for a context that stops with the job."""

_log = logging.getLogger(__name__)


class Seat(NamedTuple):
    """A shard's place in its group."""

    group: str
    number: int
    addresses: list[str]
    """Each shard's, and last the caller's."""


def host_shard(hosting: Hosting, seat: Seat, *tables: Table) -> None:
    with hosting() as context:
        seconds = {"making_seconds": 0.0, "call_seconds": 0.0}
        links = Links(get_worker(), seat.group, seat.number, context.cancel)
        exchange = AllReduce(links, len(seat.addresses) - 1, context.check)
        for other in (CALLER, *exchange.partners):
            if other < seat.number:
                links.dial(other, seat.addresses[other])
        links.send(CALLER, READY, b"")
        _log.info("Shard opened", extra=fields(shard=seat.number, rows=sum(map(len, tables))))
        try:
            with suppress(ShardLost, Cancelled):
                _answer(links, exchange, tables, context, seconds)
                # Were the links closed now, the caller would take the error for a lost worker.
                links.receive("the end", context.check)
        finally:
            links.close()
        _log.info("Shard closed", extra=fields(shard=seat.number, **seconds, **exchange.cost))


def _answer(
    links: Links,
    exchange: AllReduce,
    tables: tuple[Table, ...],
    context: Context,
    seconds: dict[str, float],
) -> None:
    """Returns after it has told the caller of an error."""
    try:
        began = time.perf_counter()
        shard = unpack(links.receive(MAKER, context.check), *tables)(exchange, context)
        seconds["making_seconds"] = time.perf_counter() - began
        while True:
            method, arguments = pickle.loads(links.receive(CALL, context.check))
            began = time.perf_counter()
            links.send(CALLER, REPLY, pack((links.number, method(shard, *arguments), None)))
            seconds["call_seconds"] += time.perf_counter() - began
    except (ShardLost, Cancelled):
        raise
    except Exception as error:
        _log.warning("A shard failed", exc_info=error)
        links.send(CALLER, REPLY, pack((links.number, None, error)))
