"""Takes a job's data to another worker, each table only once.

The tasks of a job come in several rounds (a stack's folds, then its members), each with its own
small description around the same tables. A table stays on the worker, with whatever has been
derived from it there, until the job drops it or the broadcast.
"""

import io
import logging
import pickle
from collections.abc import Callable
from threading import Lock
from typing import Any
from weakref import WeakKeyDictionary

from distributed import Client, Future

from app.logs import fields
from core.data.table import Table

_log = logging.getLogger(__name__)


class Broadcast:
    def __init__(self, client: Client, address: str) -> None:
        self._client, self._address = client, address
        self._delivered: WeakKeyDictionary[Table, Future[Table]] = WeakKeyDictionary()
        self._lock = Lock()

    def send(self, value: object) -> Future[Any]:
        """A future that stands for the value in later calls to `submit`."""
        data, tables = self.pack(value)
        return self.submit(unpack, self._scatter(data), *tables)

    def pack(self, value: object) -> tuple[bytes, list[Future[Table]]]:
        """Send the value's tables, and give the arguments for `unpack`."""
        buffer = io.BytesIO()
        packer = _Packer(buffer)
        packer.dump(value)
        return buffer.getvalue(), [self._send_table(table) for table in packer.tables]

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        future: Future[Any] = self._client.submit(
            function, *arguments, workers=self._address, pure=False
        )
        return future

    def _send_table(self, table: Table) -> Future[Table]:
        with self._lock:
            if table not in self._delivered:
                data = pack(table)
                self._delivered[table] = self.submit(pickle.loads, self._scatter(data))
                _log.info("Table sent", extra=fields(worker=self._address, bytes=len(data)))
            return self._delivered[table]

    def _scatter(self, data: bytes) -> Future[bytes]:
        futures: list[Future[bytes]] = self._client.scatter(
            [data], workers=[self._address], direct=True, hash=False, timeout=2
        )
        return futures[0]


def pack(value: object) -> bytes:
    """Dask's own framing can give unaligned arrays, for which every kernel would compile again."""
    return pickle.dumps(value, pickle.HIGHEST_PROTOCOL)


class _Packer(pickle.Pickler):
    """Leaves the tables out, and numbers them."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self.tables: dict[Table, int] = {}

    def persistent_id(self, part: object) -> int | None:
        return self.tables.setdefault(part, len(self.tables)) if isinstance(part, Table) else None


def unpack(data: bytes, *tables: Table) -> Any:
    class Unpacker(pickle.Unpickler):
        def persistent_load(self, number: int) -> Table:
            return tables[number]

    return Unpacker(io.BytesIO(data)).load()
