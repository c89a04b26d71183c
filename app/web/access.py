"""Who may make a request, decided from its first line and headers alone."""

import hashlib
import hmac
import re
import secrets
from collections.abc import Mapping
from functools import lru_cache
from ipaddress import IPv6Address, ip_address
from urllib.parse import parse_qs

from itsdangerous import BadData, TimestampSigner
from starlette.requests import cookie_parser
from starlette.types import Scope

from app.errors import Forbidden, Unauthorized
from app.services.sessions import SESSION_SECONDS
from app.settings import Settings

Headers = Mapping[bytes, bytes]

SIGN_IN_PATH = "/sign-in"
SESSION_COOKIE = "ensembled_session"

_OPEN = re.compile(r"/(healthz|readyz|v2/health/(live|ready)|openapi\.json|docs(/[\w.-]+)?)")
_SIGNING_IN = re.compile(rf"{SIGN_IN_PATH}|/static/[\w.-]+")
_PREDICTING = re.compile(r"/api/v1/models/[^/]+/predict|/v2/models/[^/]+(/versions/[^/]+)?/infer")
_AUTHORITY = re.compile(rb"(?:\[(?P<v6>[^\]]+)\]|(?P<name>[^:]+))(?::(?P<port>\d+))?")
_PROXY_HEADERS = frozenset([b"forwarded", b"x-forwarded-for", b"x-forwarded-host", b"x-real-ip"])


class Guard:
    def __init__(self, settings: Settings) -> None:
        self._api_key, self._predict_key = (
            key.get_secret_value().encode() if key else None
            for key in (settings.api_key, settings.predict_key)
        )
        secret = self._api_key or secrets.token_bytes()
        self._signer = TimestampSigner(secret, "session", digest_method=hashlib.sha256)

    def check(self, scope: Scope, path: str, headers: Headers) -> str | None:
        """Raise unless the request may go on. If only a session lets it in, gives that one's id."""
        if needs_no_key(path):
            return None
        key = _bearer(headers)
        if _matches(key, self._api_key):
            return None
        if _matches(key, self._predict_key):
            _check_only_predicts(scope, path)
        elif key and (self._api_key or self._predict_key):
            raise Unauthorized("The key is wrong. Send the value of ENSEMBLED_API_KEY.")
        elif self._api_key is None:
            _check_local(scope, headers)
        elif not _SIGNING_IN.fullmatch(path):
            session_id = self.session_in(
                cookie_parser(headers.get(b"cookie", b"").decode("latin-1"))
            )
            if session_id is None or not _is_from_own_page(scope, headers):
                raise Unauthorized("This service needs a key. Send 'Authorization: Bearer KEY'.")
            return session_id
        return None

    def open_session(self, key: str) -> str:
        """A value for the console's cookie. It does not reveal the key, and dies with it."""
        if not _matches(key.encode(), self._api_key):
            raise Unauthorized("The key is wrong. Enter the value of ENSEMBLED_API_KEY.")
        return self._signer.sign(secrets.token_hex(16)).decode()

    def session_in(self, cookies: Mapping[str, str]) -> str | None:
        """The id of a session that was opened with this key, and has not run out."""
        try:
            return self._signer.unsign(cookies.get(SESSION_COOKIE, ""), SESSION_SECONDS).decode()
        except BadData:
            return None


def needs_no_key(path: str) -> bool:
    return _OPEN.fullmatch(path) is not None


def _bearer(headers: Headers) -> bytes:
    scheme, _, key = headers.get(b"authorization", b"").partition(b" ")
    return key.strip() if scheme.lower() == b"bearer" else b""


def _matches(given: bytes, key: bytes | None) -> bool:
    return key is not None and hmac.compare_digest(given, key)


def _check_only_predicts(scope: Scope, path: str) -> None:
    if scope["method"] != "POST" or not _PREDICTING.fullmatch(path):
        raise Forbidden("The predict key can only predict. Use ENSEMBLED_API_KEY for this.")
    query = scope["query_string"]
    if query and "neighbors" in parse_qs(query.decode("latin-1"), keep_blank_values=True):
        raise Forbidden(
            "'neighbors' shows training data, which the predict key may not see. "
            "Leave it out, or use ENSEMBLED_API_KEY."
        )


def _check_local(scope: Scope, headers: Headers) -> None:
    host = headers.get(b"host", b"")
    origin = headers.get(b"origin")
    if not (scope.get("client") and _is_loopback(scope["client"][0])):
        reason = "comes from another machine"
    elif not _PROXY_HEADERS.isdisjoint(headers):
        reason = "comes through a proxy"
    elif (port := _loopback_port(host)) is None:
        reason = "names another machine in its Host header"
    elif _is_embedded_elsewhere(headers) or (
        origin is not None and _loopback_port(origin.partition(b"://")[2]) != port
    ):
        reason = "comes from another site's page"
    else:
        return
    raise Forbidden(
        f"This service has no key, so it answers only local callers, and this request {reason}. "
        "Start it with ENSEMBLED_API_KEY set to a long random secret, and send "
        "'Authorization: Bearer KEY'."
    )


def _is_from_own_page(scope: Scope, headers: Headers) -> bool:
    """Browsers attach a cookie by themselves, so it alone does not show the user's intent."""
    if scope["method"] in ("GET", "HEAD"):
        return not _is_embedded_elsewhere(headers)
    if b"sec-fetch-site" in headers:
        return headers[b"sec-fetch-site"] == b"same-origin"
    return headers.get(b"origin", b"").partition(b"://")[2] == headers.get(b"host")


def _is_embedded_elsewhere(headers: Headers) -> bool:
    """Whether another site's page asked for this, as an image or frame. A link is fine."""
    return (
        headers.get(b"sec-fetch-site") in (b"cross-site", b"same-site")
        and headers.get(b"sec-fetch-dest") != b"document"
    )


@lru_cache(maxsize=64)
def _loopback_port(authority: bytes) -> bytes | None:
    """The port of `host:port` (empty if it has none), or None unless the host is this machine."""
    parts = _AUTHORITY.fullmatch(authority)
    if parts is None:
        return None
    host = (parts["v6"] or parts["name"]).decode("latin-1").lower()
    return (parts["port"] or b"") if host == "localhost" or _is_loopback(host) else None


@lru_cache(maxsize=64)
def _is_loopback(host: str) -> bool:
    try:
        address = ip_address(host)
    except ValueError:
        return False
    mapped = address.ipv4_mapped if isinstance(address, IPv6Address) else None
    return (mapped or address).is_loopback
