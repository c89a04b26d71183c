"""Receiving a request's body, within a limit on its size."""

import io
import zlib
from collections.abc import AsyncIterator
from pathlib import Path
from typing import TypeVar

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError
from pydantic_core import from_json
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header
from starlette.concurrency import run_in_threadpool

from app.errors import Invalid, TooLarge
from app.settings import Settings
from app.web.multipart import Form

Document = TypeVar("Document", bound=BaseModel)

WRITE_BYTES = 4 << 20

_GZIP_OR_DEFLATE = zlib.MAX_WBITS + 32


class Body:
    """The file that a request carries: its raw body, or its multipart field `file`."""

    def __init__(self, request: Request, limit: int, remedy: str = "Send less") -> None:
        self._request = request
        self._limit = limit
        self._remedy = remedy
        self.filename: str | None = None

    async def read(self) -> bytes:
        whole = io.BytesIO()  # Joining all the chunks at the end would stall other requests.
        async for chunk in self._content():
            whole.write(chunk)
        data = whole.getvalue()
        if self._request.headers.get("content-encoding") in ("gzip", "deflate"):
            return await run_in_threadpool(self._inflate, data)
        return data

    async def save(self, path: Path) -> None:
        with path.open("wb") as file:
            pending = bytearray()
            async for chunk in self._content():
                pending += chunk
                if len(pending) >= WRITE_BYTES:
                    await run_in_threadpool(file.write, pending)
                    pending.clear()
            await run_in_threadpool(file.write, pending)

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
        size = 0
        async for chunk in self._request.stream():
            size += len(chunk)
            self._check_size(size)
            yield chunk

    def _check_size(self, size: int) -> None:
        if size > self._limit:
            raise TooLarge(f"The body is over the limit of {self._limit:,} bytes. {self._remedy}.")

    def _inflate(self, data: bytes) -> bytes:
        inflater = zlib.decompressobj(_GZIP_OR_DEFLATE)
        try:
            data = inflater.decompress(data, self._limit + 1)
        except zlib.error:
            raise Invalid("The body is not compressed as its Content-Encoding says.") from None
        self._check_size(len(data))
        if not inflater.eof or inflater.unused_data:
            raise Invalid("The body is not one whole compressed stream. Send it again.")
        return data


def prediction_body(request: Request, settings: Settings) -> Body:
    remedy = "Send fewer rows at a time, or raise ENSEMBLED_MAX_PREDICT_BYTES"
    return Body(request, settings.max_predict_bytes, remedy)


def parse_json(data: bytes, kind: type[Document]) -> Document:
    """Whatever the Content-Type says, since `curl -d` and Triton's client get it wrong."""
    try:
        if b"NaN" in data or b"Infinity" in data:  # Validation lets these into untyped values.
            from_json(data, allow_inf_nan=False)
    except ValueError as error:
        raise Invalid(
            f"The body is not valid JSON: {error}. JSON has no NaN or Infinity; use null."
        ) from None
    try:
        return kind.model_validate_json(data, strict=True)
    except ValidationError as error:
        faults = error.errors(include_url=False)
        raise RequestValidationError([f | {"loc": ("body", *f["loc"])} for f in faults]) from None
