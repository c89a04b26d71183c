"""Receiving a request's body, within a limit on its size."""

import asyncio
import io
import zlib
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError
from pydantic_core import from_json
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header
from starlette.concurrency import run_in_threadpool

from app.budget import claim
from app.errors import Invalid, Stalled, TooLarge
from app.services.context import Service
from app.settings import Settings
from app.web.multipart import Form
from app.web.spool import STALL_SECONDS, Spool

Document = TypeVar("Document", bound=BaseModel)
Parsed = TypeVar("Parsed")

MAX_DOCUMENT_BYTES = 4 << 20
MAX_ERRORS = 5000
BYTES_PER_VALUE = 400
"""A JSON value as Python and pydantic each hold it, with an error about it."""
INLINE_BYTES = 16 << 10
WRITE_BYTES = 256 << 10
INFLATE_BYTES = 4 << 10
"""Deflate expands at most 1,032 times, so a step gives at most 4 MiB."""

_GZIP_OR_DEFLATE = zlib.MAX_WBITS + 32


@dataclass(slots=True)
class Payload:
    """A body that has arrived, though perhaps on disk or compressed."""

    size: int
    load: Callable[[], bytes]
    """Gives its content, and claims the memory for that."""
    is_compressed: bool = False

    @property
    def is_small(self) -> bool:
        """Whether it may be loaded and parsed on the event loop."""
        return self.size <= INLINE_BYTES and not self.is_compressed


class Body:
    """The file that a request carries: its raw body, or its multipart field `file`."""

    def __init__(self, request: Request, limit: int, remedy: str = "Send less") -> None:
        self._request = request
        self._limit = limit
        self._remedy = remedy
        self.filename: str | None = None

    @asynccontextmanager
    async def received(self) -> AsyncIterator[Payload]:
        with Spool(self._request.state.service) as spool:
            async for piece in self._pieces():
                if not spool.hold(piece):
                    await run_in_threadpool(spool.write, piece)
            if self._request.headers.get("content-encoding") in ("gzip", "deflate"):
                yield Payload(spool.size, lambda: self._inflate(spool.whole()), is_compressed=True)
            else:
                yield Payload(spool.size, spool.whole)

    async def parsed(self, parse: Callable[[bytes], Parsed]) -> Parsed:
        async with self.received() as payload:
            if payload.is_small:
                return parse(payload.load())
            service: Service = self._request.state.service
            return await service.budget.run(lambda: parse(payload.load()))

    async def read(self) -> bytes:
        """For a short body, since its memory is not counted afterwards."""
        return await self.parsed(bytes)

    async def save(self, path: Path) -> None:
        with path.open("wb") as file:
            async for piece in self._pieces():
                await run_in_threadpool(file.write, piece)

    async def _pieces(self) -> AsyncIterator[bytes]:
        """Each is worth a trip to a thread. Those that are being filled are outside the budget."""
        pending = io.BytesIO()
        async for chunk in self._content():
            pending.write(chunk)
            if pending.tell() >= WRITE_BYTES:
                yield pending.getvalue()
                pending = io.BytesIO()
        yield pending.getvalue()

    async def _content(self) -> AsyncIterator[bytes]:
        media_type, options = parse_options_header(self._request.headers.get("content-type"))
        if media_type.lower() != b"multipart/form-data":
            async for chunk in self._stream():
                yield chunk
            return
        try:
            form = Form(options.get(b"boundary", b""))
            async for chunk in self._stream():
                yield form.feed(chunk)
        except FormParserError as error:
            raise Invalid(f"The multipart body is malformed: {error}.") from None
        self.filename = form.finish()

    async def _stream(self) -> AsyncIterator[bytes]:
        self._check_size(int(self._request.headers.get("content-length", 0)))
        size, chunks = 0, self._request.stream()
        while True:
            try:
                async with asyncio.timeout(STALL_SECONDS):
                    chunk = await anext(chunks, None)
            except TimeoutError:
                raise Stalled(f"The body paused for {STALL_SECONDS} s. Send it again.") from None
            if chunk is None:
                return
            size += len(chunk)
            self._check_size(size)
            yield chunk

    def _check_size(self, size: int) -> None:
        if size > self._limit:
            raise TooLarge(f"The body is over the limit of {self._limit:,} bytes. {self._remedy}.")

    def _inflate(self, data: bytes) -> bytes:
        """Measured first, so that a bomb takes no memory and a sound body takes it only once."""
        inflater, size = zlib.decompressobj(_GZIP_OR_DEFLATE), 0
        try:
            for start in range(0, len(data), INFLATE_BYTES):
                size += len(inflater.decompress(data[start : start + INFLATE_BYTES]))
                self._check_size(size)
                if inflater.unused_data:
                    break
        except zlib.error:
            raise Invalid("The body is not compressed as its Content-Encoding says.") from None
        if not inflater.eof or inflater.unused_data:
            raise Invalid("The body is not one whole compressed stream. Send it again.")
        claim(size)
        return zlib.decompress(data, _GZIP_OR_DEFLATE, size)


def prediction_body(request: Request, settings: Settings) -> Body:
    remedy = "Send fewer rows at a time, or raise ENSEMBLED_MAX_PREDICT_BYTES"
    return Body(request, settings.max_predict_bytes, remedy)


def json_document(kind: type[Document]) -> Callable[[Request], Awaitable[Document]]:
    """A route's dependency on a body of this kind."""

    async def document(request: Request) -> Document:
        return await Body(request, MAX_DOCUMENT_BYTES).parsed(lambda data: parse_json(data, kind))

    return document


def parse_json(data: bytes, kind: type[Document]) -> Document:
    """Whatever the Content-Type says, since `curl -d` and Triton's client get it wrong."""
    claim(len(data) + BYTES_PER_VALUE * (data.count(b",") + data.count(b"[") + data.count(b"{")))
    try:
        sent = from_json(data, allow_inf_nan=False)  # Validation lets NaN into untyped values.
    except ValueError as error:
        hint = " JSON has no NaN or Infinity; use null." * (b"NaN" in data or b"Infinity" in data)
        raise Invalid(f"The body is not valid JSON: {error}.{hint}") from None
    try:
        return kind.model_validate_json(data, strict=True)
    except ValidationError as error:
        if (n_errors := error.error_count()) > MAX_ERRORS:  # Listing them would take gigabytes.
            raise Invalid(f"The body has {n_errors:,} faults. See /docs for its form.") from None
        errors = [found | {"loc": ("body", *found["loc"])} for found in error.errors()]
        raise RequestValidationError(errors, body=sent) from None
