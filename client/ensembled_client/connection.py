"""HTTP calls to the service: its key, its errors, and retries where they are safe."""

import json
import os
import ssl
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any, BinaryIO, TypeAlias
from urllib.parse import quote

import httpx

from .errors import EnsembledError, JobFailed, Refused, Unreachable
from .progress import bytes_bar, job_bar

Document: TypeAlias = dict[str, Any]

DEFAULT_URL = "http://127.0.0.1:8000"
JSON = "application/json"

_PIECE_BYTES = 1 << 20
_POLL_SECONDS = 0.5
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 5
_TRY_LATER = (429, 503)
_LOST_BY_A_PROXY = (502, 504)
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout)
# Reading a large upload takes any time, but no GET is silent for longer than its `wait`.
_GET_TIMEOUT, _OTHER_TIMEOUT = httpx.Timeout(300, connect=10), httpx.Timeout(None, connect=10)


class Connection:
    def __init__(self, url: str, key: str | None, progress: bool, retry_seconds: float) -> None:
        try:
            base = httpx.URL(url.rstrip("/") + "/api/v1")
        except httpx.InvalidURL:
            base = httpx.URL()
        if base.scheme not in ("http", "https") or not base.host:
            raise ValueError(f"ENSEMBLED_URL, or `url`, must be an address such as {DEFAULT_URL}.")
        self.url = str(base.copy_with(userinfo=b"")).removesuffix("/api/v1")
        self.http = httpx.Client(
            base_url=base,
            headers={b"Authorization": f"Bearer {key.strip()}".encode()} if key else {},
            # Loading the certificates is slow, so plain HTTP gets a context that trusts nobody.
            verify=base.scheme == "https" or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
            # A proxy that is set for the internet cannot reach this machine.
            trust_env=base.host not in ("127.0.0.1", "localhost", "::1"),
        )
        self._progress = progress
        self._retry_seconds = retry_seconds
        self._has_answered = False

    def get(self, path: str, query: Mapping[str, Any] | None = None) -> Document:
        return dict(self.call("GET", path, query).json())

    def call(
        self,
        method: str,
        path: str,
        query: Mapping[str, Any] | None = None,
        body: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
        repeatable: bool = False,
    ) -> httpx.Response:
        """`repeatable` says that making the call twice does no harm, as for any GET or PUT."""
        content = None if body is None else json.dumps(body, default=_plain).encode()
        headers = {"Content-Type": JSON, **(headers or {})}
        return self._send(
            lambda: self._request(method, path, query, headers, content),
            repeatable or method in ("GET", "PUT"),
        )

    def submit(self, path: str, body: Mapping[str, Any]) -> Document:
        """Start a job. The key makes a retry return the first job, and not start a second."""
        once = {"Idempotency-Key": uuid.uuid4().hex}
        return dict(self.call("POST", path, body=body, headers=once, repeatable=True).json())

    def follow(self, job: Document, activity: str, cancel: bool = True) -> Document:
        """Wait for a job to succeed. With `cancel`, an interrupt cancels it."""
        try:
            with job_bar(self._progress) as bar:
                while job["state"] in ("queued", "running"):
                    job = self.get(path("jobs", job["id"]), {"wait": _POLL_SECONDS})
                    bar.n = job["progress"]
                    bar.set_description_str("Queued" if job["state"] == "queued" else activity)
        except KeyboardInterrupt as interrupt:
            if cancel:
                self.cancel(job["id"])
                interrupt.add_note(f"Cancelled job {job['id']}.")
            raise
        if job["state"] != "succeeded":
            raise JobFailed(job["error"] or f"Job {job['id']} was {job['state']}.")
        return job

    def cancel(self, job_id: str) -> Document:
        return dict(self.call("POST", path("jobs", job_id, "cancel"), repeatable=True).json())

    def when_ready(self, path: str, query: Mapping[str, Any]) -> httpx.Response:
        """A report answers 202 with its job until it has been computed."""
        while (reply := self.call("GET", path, {"wait": 1, **query})).status_code == 202:
            self.follow(reply.json(), "Computing")
        return reply

    def upload(
        self,
        path: str,
        file: BinaryIO,
        query: Mapping[str, Any],
        accept: str = JSON,
        repeatable: bool = False,
    ) -> httpx.Response:
        headers = {"Content-Type": "application/octet-stream", "Accept": accept}
        start = size = None
        if file.seekable():
            start = file.tell()
            size = file.seek(0, os.SEEK_END) - start
            headers["Content-Length"] = str(size)

        def pieces() -> Iterator[bytes]:
            if start is not None:
                file.seek(start)
            with bytes_bar(self._progress, "Uploading", size) as bar:
                while piece := file.read(_PIECE_BYTES):
                    yield piece
                    bar.update(len(piece))

        def request() -> httpx.Request:
            return self._request("POST", path, query, headers, pieces())

        # What has been read from a pipe cannot be sent again.
        return self._send(request, repeatable, retry=start is not None)

    def download(self, path: str, query: Mapping[str, Any], file: BinaryIO) -> None:
        reply = self._send(lambda: self._request("GET", path, query), True, stream=True)
        size = int(reply.headers.get("Content-Length", 0)) or None
        with self._reaching(), closing(reply), bytes_bar(self._progress, "Saving", size) as bar:
            for piece in reply.iter_bytes():
                bar.update(file.write(piece))

    def _request(
        self,
        method: str,
        path: str,
        query: Mapping[str, Any] | None,
        headers: Mapping[str, str] | None = None,
        content: bytes | Iterator[bytes] | None = None,
    ) -> httpx.Request:
        params = json.loads(json.dumps(given(query or {}), default=_plain))
        timeout = _GET_TIMEOUT if method == "GET" else _OTHER_TIMEOUT
        return self.http.build_request(
            method, path, params=params, headers=headers, content=content, timeout=timeout
        )

    def _send(
        self,
        request: Callable[[], httpx.Request],
        repeatable: bool,
        retry: bool = True,
        stream: bool = False,
    ) -> httpx.Response:
        """Tries again, after growing pauses, while that cannot do a thing twice."""
        patience, pause = self._retry_seconds if retry else 0, _FIRST_PAUSE
        while True:
            try:
                with self._reaching():
                    reply = self.http.send(request(), stream=stream)
                    self._has_answered = True
                    if reply.is_success and "html" not in reply.headers.get("Content-Type", ""):
                        return reply
                    reply.read()
            except Unreachable as broken:
                error: EnsembledError = broken
                # An address that has never answered is more likely wrong than restarting.
                never_sent = isinstance(broken.__cause__, _NEVER_SENT)
                is_safe, seconds = self._has_answered if never_sent else repeatable, pause
            else:
                error, status = self._error_in(reply), reply.status_code
                is_safe = status in _TRY_LATER or (repeatable and status in _LOST_BY_A_PROXY)
                asked = reply.headers.get("Retry-After", "")
                seconds = max(pause, int(asked) if asked.isdecimal() else 0)
            if not is_safe or seconds > patience:
                raise error
            time.sleep(seconds)
            patience, pause = patience - seconds, min(2 * pause, _LONGEST_PAUSE)

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except _NEVER_SENT as error:
            raise Unreachable(
                f"No service answers at {self.url} ({error}). Start one with `ensembled serve`, "
                "or set ENSEMBLED_URL."
            ) from error
        except httpx.TransportError as error:
            message = f"The connection to the service broke ({type(error).__name__})."
            raise Unreachable(message) from error

    def _error_in(self, reply: httpx.Response) -> EnsembledError:
        if "problem+json" in reply.headers.get("Content-Type", ""):
            return Refused(reply.json()["detail"], reply.status_code)
        return Unreachable(
            f"{self.url} gave a reply that is not the service's (status {reply.status_code})."
        )


def path(*parts: str) -> str:
    return "".join("/" + quote(part, safe="@") for part in parts)


def given(options: Mapping[str, Any]) -> Document:
    """An option that is None keeps the service's default."""
    return {name: value for name, value in options.items() if value is not None}


def _plain(value: Any) -> Any:
    """What JSON lacks: NumPy's and the frames' values, dates, and datasets, which go by id."""
    for method in ("isoformat", "to_list", "tolist"):
        if hasattr(value, method):
            return getattr(value, method)()
    return value.id if hasattr(value, "id") else list(value)
