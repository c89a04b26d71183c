"""Uvicorn's HTTP/1.1, with what it lacks: declining upgrades, ending silences, joining writes."""

import asyncio
from typing import Any, cast

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

# The time for a request's line and headers, in all; and the longest pause within its body.
HEAD_SECONDS = 10
BODY_PAUSE_SECONDS = 60


class _JoinedWrites:
    """A transport on which a reply's head waits for its body, though for one turn at most.

    One packet in place of two spares both ends a tenth of a small prediction's time.
    """

    def __init__(self, transport: asyncio.Transport, loop: asyncio.AbstractEventLoop) -> None:
        self._transport, self._loop, self._head = transport, loop, b""
        self.is_closing = transport.is_closing

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if self._head:
            head, self._head = self._head, b""
            self._transport.writelines((head, data))
        elif data[:5] == b"HTTP/":
            self._head = data
            self._loop.call_soon(self._flush)
        else:
            self._transport.write(data)

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def _flush(self) -> None:
        if self._head and not self.is_closing():
            self.write(b"")


class HttpProtocol(HttpToolsProtocol):
    _silence: asyncio.TimerHandle | None = None
    _is_in_body = False

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.transport = cast(asyncio.Transport, _JoinedWrites(transport, self.loop))
        self._watch_for_silence()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_watching()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        try:
            while data:
                data = self._parse(data)
        except httptools.HttpParserError:
            self.send_400_response("Invalid HTTP request received.")
        else:
            self._watch_for_silence()

    def _parse(self, data: bytes) -> bytes:
        """Gives what is still to be parsed.

        Java's client and `curl --http2` offer an upgrade, which a server may ignore (RFC 9110,
        7.8). The parser cannot: it stops before the body. So it gets the request again without it.
        """
        try:
            self.parser.feed_data(data)
        except httptools.HttpParserUpgrade as stop:
            if self._should_upgrade():
                version = self.parser.get_http_version().encode()
                lines = [b"%s %s HTTP/%s" % (self.parser.get_method(), self.url, version)]
                lines += [b"%s: %s" % header for header in self.headers if header[0] != b"upgrade"]
                self.parser = httptools.HttpRequestParser(self)
                return b"\r\n".join([*lines, b"", data[stop.args[0] :]])
        return b""

    def _should_upgrade(self) -> bool:
        """While this holds, Uvicorn does not start on the request."""
        return any(name == b"upgrade" for name, _ in self.headers)

    def on_headers_complete(self) -> None:
        self._stop_watching()
        self._is_in_body = True
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._stop_watching()
        self._is_in_body = False
        super().on_message_complete()

    def _watch_for_silence(self) -> None:
        """Uvicorn times only the wait between requests, and one byte is enough to end that."""
        if self._is_in_body:
            self._stop_watching()
            self._silence = self.loop.call_later(BODY_PAUSE_SECONDS, self._close_if_stalled)
        elif self._silence is None and (self.cycle is None or self.cycle.response_complete):
            self._silence = self.loop.call_later(HEAD_SECONDS, self.transport.close)

    def _close_if_stalled(self) -> None:
        if self.flow.read_paused or self.cycle.waiting_for_100_continue:
            self._watch_for_silence()  # It is the service that keeps the caller waiting.
        else:
            self.transport.close()

    def _stop_watching(self) -> None:
        if self._silence is not None:
            self._silence.cancel()
            self._silence = None
