"""Who may talk to the service: its own page and plain clients, never another site's page."""

import ipaddress
import secrets
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_UPLOAD_BYTES = 256 << 20

_COOKIE = "ampturn_token"
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


class Guard:
    """Without a token, the service answers only this machine, and only under a loopback name."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        answer = None if scope["type"] == "lifespan" else self._answer(HTTPConnection(scope))
        if answer and scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": 1008})
        else:
            await (answer or self._app)(scope, receive, with_headers)

    def _answer(self, request: HTTPConnection) -> Response | None:
        """What the guard answers in place of the service, if anything."""
        headers, host = request.headers, request.headers.get("host", "")
        try:
            origin, name = (
                urlsplit(headers.get("origin", f"//{host}")).netloc,
                urlsplit(f"//{host}").hostname,
            )
        except ValueError:
            return _refusal(400, "The Host or Origin header is malformed.")
        is_visit = request.scope["path"] == "/" and headers.get("sec-fetch-dest") == "document"
        is_own = is_visit or headers.get("sec-fetch-site", "none") in ("same-origin", "none")
        if origin != host or not is_own:
            return _refusal(403, "Requests from other sites are refused.")
        if self._token is None:
            if not (
                is_loopback(name or "") and request.client and is_loopback(request.client.host)
            ):
                return _refusal(403, "Without a token, this service answers only on loopback.")
        elif request.scope["path"] == "/" and self._fits(request.query_params.get("token")):
            welcome = RedirectResponse("/", 303)
            welcome.set_cookie(_COOKIE, self._token, httponly=True, samesite="strict")
            return welcome
        elif not (
            self._fits(request.cookies.get(_COOKIE))
            or self._fits(headers.get("authorization", "").removeprefix("Bearer "))
        ):
            return _refusal(401, "Send 'Authorization: Bearer TOKEN', or open /?token=TOKEN.")
        if (
            "transfer-encoding" in headers
            or int(headers.get("content-length", 0)) > MAX_UPLOAD_BYTES
        ):
            return _refusal(413, "An upload states its length, which is at most 256 MiB.")
        return None

    def _fits(self, given: str | None) -> bool:
        return bool(
            given and self._token and secrets.compare_digest(given.encode(), self._token.encode())
        )


def _refusal(status: int, why: str) -> Response:
    return JSONResponse({"detail": why}, status)
