"""What every request passes first: its host, its origin, its token and its size."""

import hmac
import ipaddress
import re
import socket
from dataclasses import dataclass

from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from simlearn.service.refusals import MOST_BYTES

_SHORTEST_TOKEN = 16
_AUTHORITY = re.compile(r"(\[[0-9a-f:.]+\]|[^:/@\[\]]+)(?::\d{1,5})?")
_PUBLIC = re.compile(r"GET /(health|page/[\w.]+)?")
_FOR_QUERYING = re.compile(
    r"POST /(retrieve|match|predict|feedback|feedback/batch|questions)|DELETE /feedback/\w+"
    r"|GET /(form|teaching|openapi\.json|cases/.+)"
)
_MOST_REMEMBERED = 100


@dataclass(frozen=True)
class Access:
    """Who may use the service.

    Parameters
    ----------
    address : str
        Where it listens.
    token : str, optional
        Allows everything.
    query_token : str, optional
        Allows only queries and feedback.
    names : tuple of str
        Further host names under which it is reached.
    """

    address: str = "127.0.0.1"
    token: str | None = None
    query_token: str | None = None
    names: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.token is None and (
            self.names or self.query_token or not _is_loopback(self.address)
        ):
            raise ValueError(
                "a token is needed for any --host but loopback, for --allow-host and beside a "
                "query token; set SIMLEARN_TOKEN to a long random text"
            )
        for token in (self.token, self.query_token):
            if token is not None and not re.fullmatch(f"[!-~]{{{_SHORTEST_TOKEN},}}", token):
                raise ValueError(f"a token is {_SHORTEST_TOKEN} or more visible ASCII characters")
        if self.token is not None and self.token == self.query_token:
            raise ValueError("the two tokens must differ")

    def knows(self, host: str) -> bool:
        """Whether a `Host` header names this server. A stranger's page can only forge a name."""
        if (found := _AUTHORITY.fullmatch(host.lower())) is None:
            return False
        name = found[1].strip("[]")
        if _is_loopback(name) or name in map(str.lower, self.names):
            return True
        own = self.address.lower(), socket.gethostname().lower()
        return not _is_loopback(self.address) and (name in own or _as_address(name) is not None)

    def trusts(self, origin: str, host: str) -> bool:
        """Whether the page at `origin` is this server's own, perhaps behind a proxy."""
        authority = origin.lower().partition("://")[2]
        return authority == host.lower() or authority in map(str.lower, self.names)


class Guard:
    """ASGI middleware. It reads the body, so that no route sees one past the limit."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app = app
        self._access = access
        self._known_hosts: set[bytes] = set()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        headers = dict(scope["headers"])
        refusal = self._foreign(scope, headers) or self._unauthorised(scope, headers)
        if refusal is None and int(headers.get(b"content-length", 0)) > MOST_BYTES:
            refusal = _too_large()
        if refusal is not None:
            return await refusal(scope, receive, send)
        body = bytearray()
        message: Message = {"more_body": True}
        while message.get("more_body"):
            message = await receive()
            body += message.get("body", b"")
            if len(body) > MOST_BYTES:
                return await _too_large()(scope, receive, send)
        if message["type"] == "http.request":  # or else the client has gone
            scope["body"] = body
            await self._app(scope, receive, send)

    def _foreign(self, scope: Scope, headers: dict[bytes, bytes]) -> JSONResponse | None:
        host = headers.get(b"host", b"")
        if host not in self._known_hosts:
            if not self._access.knows(host.decode("latin-1")):
                return _refusal(403, "Host", "not a name of this server; see --allow-host")
            if len(self._known_hosts) < _MOST_REMEMBERED:
                self._known_hosts.add(host)
        origin = headers.get(b"origin")
        if origin is None:
            # Another site's <img> or <script> sends no origin. Its link to the page is harmless.
            site = headers.get(b"sec-fetch-site", b"none")
            trusted = site in (b"none", b"same-origin") or scope["path"] == "/"
        else:
            trusted = self._access.trusts(origin.decode("latin-1"), host.decode("latin-1"))
        return None if trusted else _refusal(403, "Origin", "only the service's own page may ask")

    def _unauthorised(self, scope: Scope, headers: dict[bytes, bytes]) -> JSONResponse | None:
        access = self._access
        scope["may_change"] = True
        if access.token is None:
            return None
        scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
        token = token if scheme.lower() == b"bearer" else b""
        if hmac.compare_digest(token, access.token.encode()):
            return None
        scope["may_change"] = False
        route = f"{scope['method']} {scope['path']}"
        if _PUBLIC.fullmatch(route):
            return None
        if access.query_token is None or not hmac.compare_digest(
            token, access.query_token.encode()
        ):
            refusal = _refusal(401, "Authorization", "send the token as `Bearer TOKEN`")
            refusal.headers["WWW-Authenticate"] = "Bearer"
            return refusal
        if _FOR_QUERYING.fullmatch(route):
            return None
        return _refusal(403, "Authorization", "this token can only query and give feedback")


def _refusal(status: int, field: str, message: str) -> JSONResponse:
    return JSONResponse({"detail": f"{field}: {message}", "field": field}, status)


def _too_large() -> JSONResponse:
    return _refusal(413, "body", f"it is past the limit of {MOST_BYTES:,} bytes")


def _as_address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None


def _is_loopback(name: str) -> bool:
    address = _as_address(name)
    return name == "localhost" if address is None else address.is_loopback
