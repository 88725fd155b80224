"""The dashboard's HTTP side: who may ask, and what each path answers.

The token travels in the query and never in a cookie, because browsers send a cookie to every port of a host.
"""

import asyncio
import hmac
import re
import socket
from collections.abc import Awaitable, Callable, Coroutine
from functools import partial
from importlib.resources import files
from typing import Any

import orjson
from fastapi import Request, Response
from uvicorn import Config
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from uvicorn.server import ServerState

from minikube.client.protocol import Client
from minikube.dashboard import detail, overview
from minikube.dashboard.pacing import Emit

Receive = Callable[[], Awaitable[Any]]
Send = Callable[[Any], Awaitable[None]]

# Any other name is a web page's own, pointed at loopback to get round the same-origin rule. A tunnel changes the port.
OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]+)?")
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)
HEADERS = {
    "content-security-policy": POLICY,
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cross-origin-resource-policy": "same-origin",
    "cross-origin-opener-policy": "same-origin",
    "cache-control": "no-store",
}
MEDIA_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
STATIC = {each.name: each.read_bytes() for each in (files("minikube.dashboard") / "static").iterdir()}


class Site:
    """An ASGI application."""

    def __init__(self, client: Client, cluster: str, token: str) -> None:
        self._client = client
        self._cluster = cluster
        self._token = token.encode()

    async def __call__(self, scope: Any, receive: Receive, send: Send) -> None:
        request, path = Request(scope), scope["path"]
        if refusal := self._refusal(request):
            await refusal(scope, receive, send)
        elif path == "/overview":
            await _stream(partial(overview.follow, self._client, self._cluster), receive, send)
        elif path == "/detail":
            await _stream(partial(detail.follow, self._client, request.query_params), receive, send)
        else:
            await _file("index.html" if path == "/" else path.removeprefix("/static/"))(scope, receive, send)

    def _refusal(self, request: Request) -> Response | None:
        host = request.headers.get("host", "")
        if not OWN_HOST.fullmatch(host):
            return _plain(403, "The dashboard answers only to 127.0.0.1 and localhost.")
        if request.headers.get("origin", f"http://{host}") != f"http://{host}":
            return _plain(403, "The dashboard does not answer other sites' pages.")
        is_code = request.scope["path"].startswith("/static/")  # The same for everybody, and no secret.
        if not is_code and not hmac.compare_digest(request.query_params.get("token", "").encode(), self._token):
            return _plain(401, "This needs the cluster's present token. `mkube dashboard` prints the address with it.")
        return None if request.method == "GET" else _plain(405, "The dashboard changes nothing: only GET is allowed.")


def _file(name: str) -> Response:
    if name not in STATIC:
        return _plain(404, "There is no such page.")
    return Response(STATIC[name], 200, HEADERS, MEDIA_TYPES[name.rpartition(".")[2]])


def _plain(status: int, text: str) -> Response:
    return Response(text + "\n", status, HEADERS, "text/plain")


async def _stream(follow: Callable[[Emit], Coroutine[Any, Any, None]], receive: Receive, send: Send) -> None:
    """Server-sent events. All that `follow` starts ends when the visitor leaves."""

    async def emit(news: object) -> None:
        await send({"type": "http.response.body", "body": b"data: %s\n\n" % orjson.dumps(news), "more_body": True})

    headers = [
        (name.encode(), text.encode()) for name, text in (HEADERS | {"content-type": "text/event-stream"}).items()
    ]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    async with asyncio.TaskGroup() as tasks:
        following = tasks.create_task(follow(emit))
        while (await receive())["type"] != "http.disconnect":
            pass
        following.cancel()


async def serve(listener: socket.socket, site: Site) -> None:
    """Answer until cancelled. uvicorn's own Server would take the signals, and wake ten times a second."""
    config = Config(
        site, interface="asgi3", ws="none", lifespan="off", proxy_headers=False, log_config=None, access_log=False
    )
    loop, state = asyncio.get_running_loop(), ServerState()
    acceptor = await loop.create_server(lambda: HttpToolsProtocol(config, state, {}), sock=listener.dup())
    try:
        await loop.create_future()
    finally:
        acceptor.close()
        for connection in list(state.connections):
            connection.transport.abort()
        await asyncio.gather(*state.tasks, return_exceptions=True)  # Each ends on losing its connection.
