"""Large values, as checksummed chunks.

Each chunk has a transaction of its own, so no writer waits long. The caller then commits a row
that names the blob. Until it does, nothing can see the value, and a crash leaves only an orphan.
"""

import io
import zlib
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa

from app.budget import claim
from app.errors import NotFound, Refusal, Unavailable
from app.storage.columns import Clock, new_id
from app.storage.database import Database
from app.storage.tables import blobs, chunks, metadata
from core.model.stored import Stored, to_pieces

# Part of the stored format: `Reader` finds an offset's chunk by it.
CHUNK_BYTES = 4 << 20
_KEPT_CHUNKS = 4


def write(database: Database, data: bytes) -> str:
    """Store bytes, and give the blob's id."""
    with writing(database) as file:
        file.write(data)
    return file.blob_id


class Blob(NamedTuple):
    id: str
    size: int


def store(database: Database, thing: Stored) -> Blob:
    """Its pieces are made while earlier ones are written, so it is never in memory twice."""
    with writing(database) as file:
        file.writelines(to_pieces(thing))
    return Blob(file.blob_id, file.size)


@contextmanager
def writing(database: Database) -> Iterator["Writer"]:
    """A file that is stored while it is written. If the block fails, nothing of it is left."""
    blob_id = new_id()
    try:
        with ThreadPoolExecutor(1) as storer:
            file = Writer(database, blob_id, storer)
            yield file
            file.finish()
    except BaseException:
        discard(database, blob_id)
        raise


class Writer(io.RawIOBase):
    """Each chunk goes to the database on another thread, while the next is being made."""

    def __init__(self, database: Database, blob_id: str, storer: Executor) -> None:
        self.blob_id, self.size = blob_id, 0
        self._append, self._storer = partial(_append, database, blob_id), storer
        self._positions = count()
        self._chunk = bytearray()
        self._storing: Future[None] | None = None

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        rest = whole = memoryview(data).cast("B")
        while len(rest) > (room := CHUNK_BYTES - len(self._chunk)):
            self._chunk += rest[:room]
            self._send_chunk()
            rest = rest[room:]
        self._chunk += rest
        self.size += len(whole)
        return len(whole)

    def finish(self) -> None:
        self._send_chunk().result()

    def _send_chunk(self) -> Future[None]:
        if self._storing:
            self._storing.result()
        self._storing = self._storer.submit(self._append, next(self._positions), self._chunk)
        self._chunk = bytearray()
        return self._storing


def read(database: Database, blob_id: str) -> memoryview:
    """NumPy fills new memory without the GIL, so a large value stalls no request."""
    first, n_chunks = _chunk(database, blob_id, 0)
    claim(n_chunks * len(first))
    whole, size = np.empty(n_chunks * len(first), np.uint8), 0
    for position in range(n_chunks):
        data = _chunk(database, blob_id, position)[0] if position else first
        whole[size : size + len(data)] = np.frombuffer(data, np.uint8)
        size += len(data)
    return whole[:size].data


class Fetcher:
    """Reads blobs as files. They share the last few chunks, so a small blob is fetched once."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._chunk = lru_cache(_KEPT_CHUNKS)(partial(_chunk, database))

    def __reduce__(self) -> tuple[Any, ...]:
        return Fetcher, (self._database,)

    def open(self, blob_id: str, size: int) -> "Reader":
        return Reader(lambda position: self._chunk(blob_id, position)[0], size)


class Reader(io.RawIOBase):
    """A seekable file over a blob of known size, which fetches only the chunks that are read."""

    def __init__(self, fetch: Callable[[int], bytes], size: int) -> None:
        self._fetch, self._size, self._offset = fetch, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._offset = offset + (0, self._offset, self._size)[whence]
        return self._offset

    def read(self, size: int = -1) -> bytes:
        stop = self._size if size < 0 else min(self._offset + size, self._size)
        pieces = []
        while self._offset < stop:
            position, start = divmod(self._offset, CHUNK_BYTES)
            pieces.append(memoryview(self._fetch(position))[start : start + stop - self._offset])
            self._offset += len(pieces[-1])
        return b"".join(pieces)


def touch(database: Database, blob_ids: Collection[str]) -> None:
    """Keep the sweep from blobs that no row names yet, while others of their value are written."""
    with database.write() as connection:
        connection.execute(blobs.update().where(blobs.c.id.in_(blob_ids)).values(touched=Clock()))


def discard(database: Database, blob_id: str) -> None:
    """Free a blob now, unless a row names it. If that fails, the sweep will."""
    with suppress(Refusal, sa.exc.IntegrityError):
        with database.write() as connection:
            connection.execute(sa.delete(blobs).where(blobs.c.id == blob_id))
        _delete_chunks(database, blob_id)


def sweep(database: Database, orphan_seconds: float) -> None:
    """Free the blobs that no row names and nobody has written to for this long."""
    unnamed = [
        ~sa.exists().where(key.parent == blobs.c.id)
        for table in metadata.tables.values()
        for key in table.foreign_keys
        if key.references(blobs)
    ]
    orphans = sa.select(blobs.c.id).where(blobs.c.touched < Clock() - orphan_seconds, *unnamed)
    strays = sa.select(chunks.c.blob_id).where(~sa.exists().where(blobs.c.id == chunks.c.blob_id))
    with database.read() as connection:
        blob_ids = connection.scalars(sa.union(orphans, strays)).all()
    for blob_id in blob_ids:
        discard(database, blob_id)


def _chunk(database: Database, blob_id: str, position: int) -> tuple[bytes, int]:
    """One chunk, checked, and how many the blob has. Raises `NotFound` if it has been deleted."""
    wanted = (chunks.c.blob_id == blobs.c.id) & (chunks.c.position == position)
    with database.read() as connection:
        row = connection.execute(
            sa.select(blobs.c.n_chunks, chunks.c.checksum, chunks.c.data)
            .select_from(blobs.outerjoin(chunks, wanted))
            .where(blobs.c.id == blob_id)
        ).first()
    if row is None:
        raise NotFound("This dataset or model has just been deleted.")
    if not isinstance(row.data, bytes) or zlib.crc32(row.data) != row.checksum:
        raise Unavailable(
            f"Stored data is damaged: chunk {position} of {blob_id} "
            f"{'is missing' if row.data is None else 'fails its checksum'}. Restore the "
            "database from a backup, or delete this dataset or model and make it again."
        )
    return row.data, row.n_chunks


def _append(database: Database, blob_id: str, position: int, data: bytearray) -> None:
    chunk = {"blob_id": blob_id, "position": position, "checksum": zlib.crc32(data), "data": data}
    size = {"n_chunks": position + 1, "touched": Clock()}
    database.require_room()
    with database.write() as connection:
        if position == 0:
            connection.execute(sa.insert(blobs).values(id=blob_id, **size))
        elif not connection.execute(
            blobs.update().where(blobs.c.id == blob_id).values(size)
        ).rowcount:
            raise Unavailable("Storing stalled for so long that it was given up. Try again.")
        connection.execute(sa.insert(chunks), chunk)


def _delete_chunks(database: Database, blob_id: str) -> None:
    """SQLite fills each gap from the end of its file, so going backwards moves the least."""
    own = chunks.c.blob_id == blob_id
    with database.read() as connection:
        positions = connection.scalars(sa.select(chunks.c.position).where(own)).all()
    for position in sorted(positions, reverse=True):
        with database.write() as connection:
            connection.execute(sa.delete(chunks).where(own, chunks.c.position == position))
