"""A body or reply in transit: in memory while the budget has room for it, and otherwise on disk.

Work starts only when its whole body has arrived, and ends before its reply is sent. So a slow
caller holds neither a thread nor memory that anyone waits for, and an error in the last row still
gets its proper status.
"""

import asyncio
import io
import tempfile
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import IO, Any

from fastapi import Request, Response
from starlette.concurrency import run_in_threadpool
from starlette.types import Receive, Scope, Send

from app.budget import claim
from app.errors import Busy
from app.services.context import Service
from app.storage.folder import writing_temporarily

FREE_BYTES = 64 << 10
"""So much is always held in memory, as a connection's own buffers are."""
SEND_BYTES = 512 << 10
STALL_SECONDS = 60


class Spool(io.RawIOBase):
    """Written at its end and read by spans, by one thread at a time."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._file: IO[bytes] = io.BytesIO()
        self._share, self._taken = service.budget.transit, 0
        self.size = 0

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self.size

    def hold(self, data: bytes) -> bool:
        """Write, if that needs no disk."""
        if fits := isinstance(self._file, io.BytesIO) and self._make_room(len(data)):
            self._put(data)
        return fits

    def write(self, data: Any) -> int:
        if not self.hold(data):
            with writing_temporarily():
                self._move_to_disk()
                self._need_room(len(data))
                self._put(data)
                self._file.flush()
        return len(data)

    def append(self, data: bytes) -> range:
        start = self.size
        return range(start, start + self.write(data))

    def read_span(self, span: range) -> bytes:
        self._file.seek(span.start)
        return self._file.read(len(span))

    def whole(self) -> bytes:
        if isinstance(self._file, io.BytesIO):
            return self._file.getvalue()  # This shares the buffer.
        claim(self.size)
        return self.read_span(range(self.size))

    def reply(
        self,
        media_type: str,
        spans: list[range] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Response:
        """These spans in order, or else all that was written. The reply closes the spool."""
        spans = [range(self.size)] if spans is None else spans
        if self.size > FREE_BYTES:
            return _SpooledReply(self, spans, media_type, headers or {})
        with self:
            return Response(b"".join(map(self.read_span, spans)), 200, headers, media_type)

    def close(self) -> None:
        self._share.give_back(self._taken)
        self._taken = 0
        with suppress(OSError):  # What a full disk refused is tried again on closing.
            self._file.close()
        super().close()

    def _put(self, data: bytes) -> None:
        self._file.seek(self.size)
        self.size += self._file.write(data)

    def _make_room(self, n_bytes: int) -> bool:
        lacking = max(self.size + n_bytes - FREE_BYTES - self._taken, 0)
        if has_room := self._share.try_take(lacking):
            self._taken += lacking
        return has_room

    def _need_room(self, n_bytes: int) -> None:
        if not self._make_room(n_bytes):
            raise Busy(
                "Too many large bodies and replies are under way. Try again shortly, or raise "
                "ENSEMBLED_REQUEST_MEMORY_BYTES."
            )

    def _move_to_disk(self) -> None:
        if isinstance(held := self._file, io.BytesIO):
            self._file = tempfile.TemporaryFile(dir=self._service.settings.scratch_dir)  # noqa: SIM115
            self._file.write(held.getvalue())
            self._share.give_back(self._taken)
            self._share, self._taken = self._service.spool_disk, 0


@contextmanager
def replying(service: Service) -> Iterator[Spool]:
    """A spool that outlives the block, for its `reply` to close, unless the block fails."""
    spool = Spool(service)
    try:
        yield spool
    except BaseException:
        spool.close()
        raise


async def reply_in_steps(
    service: Service,
    steps: Sequence[Callable[[Spool], None]],
    media_type: str,
    headers: Mapping[str, str],
) -> Response:
    """For a reply of any length. Each step writes its share once the one before has been sent.

    If a later step fails, the connection is cut, which a caller can tell from a reply's end.
    """

    def written(step: Callable[[Spool], None]) -> Spool:
        with replying(service) as spool:
            step(spool)
            return spool

    first, *later = (partial(service.budget.run, partial(written, step)) for step in steps)
    spool = await first()
    if not later:
        return spool.reply(media_type, headers=headers)
    return _SpooledReply(spool, [range(spool.size)], media_type, headers, later)


class _SpooledReply(Response):
    def __init__(
        self,
        spool: Spool,
        spans: list[range],
        media_type: str,
        headers: Mapping[str, str],
        later: Sequence[Callable[[], Awaitable[Spool]]] = (),
    ) -> None:
        self.status_code, self.media_type, self.background = 200, media_type, None
        length = {} if later else {"Content-Length": str(sum(map(len, spans)))}
        self.init_headers({**headers, **length})
        self._spool, self._spans, self._later = spool, spans, later

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self._spool, suppress(TimeoutError):
            await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
            await _send_spans(self._spool, self._spans, send)
            for step in self._later:
                if await Request(scope, receive).is_disconnected():
                    return
                await _send_spans(spool := await step(), [range(spool.size)], send)
            await send({"type": "http.response.body"})


async def _send_spans(spool: Spool, spans: list[range], send: Send) -> None:
    """And close the spool."""
    with spool:
        pieces = _pieces(spool, spans)
        while piece := await run_in_threadpool(next, pieces, b""):
            async with asyncio.timeout(STALL_SECONDS):
                await send({"type": "http.response.body", "body": piece, "more_body": True})


def _pieces(spool: Spool, spans: list[range]) -> Iterator[bytes]:
    piece = b""
    for span in spans:
        for start in range(0, len(span), SEND_BYTES):
            piece += spool.read_span(span[start : start + SEND_BYTES])
            if len(piece) >= SEND_BYTES:
                yield piece
                piece = b""
    yield piece
