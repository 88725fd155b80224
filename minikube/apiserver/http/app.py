"""The path of every request: who is asking, whether they may, whether there is room, and then the answer."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from functools import partial

from starlette.types import ASGIApp, Receive, Scope, Send

from minikube.api.errors import ApiError, BadRequest, MkubeError, ServiceUnavailable, TooManyRequests
from minikube.apiserver.auth.identity import AUTHENTICATED
from minikube.apiserver.http import rendering, resources
from minikube.apiserver.http.call import Call
from minikube.apiserver.http.pages import Pages
from minikube.apiserver.http.replies import Reply, Whole
from minikube.apiserver.http.routes import Route, route_of
from minikube.apiserver.http.traffic import Traffic
from minikube.apiserver.limits import REQUESTS_IN_FLIGHT
from minikube.apiserver.server import ApiServer

log = logging.getLogger(__name__)

PROBES = ("/healthz", "/livez", "/readyz")


def create_app(server: ApiServer) -> ASGIApp:
    traffic = Traffic()
    pages = Pages(server, traffic)
    for_pages = Router(Dispatch(lambda call, _: pages.answer(call), traffic))
    return Gate(server, traffic, Dispatch(partial(resources.answer, server), traffic), for_pages)


class Router:
    """FastAPI, from the first request that needs it: importing it would be a quarter of the daemon's start-up."""

    def __init__(self, endpoint: ASGIApp) -> None:
        self._endpoint = endpoint
        self._app: ASGIApp | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._app = self._app or await asyncio.to_thread(self._build)
        await self._app(scope, receive, send)

    def _build(self) -> ASGIApp:
        from fastapi import FastAPI

        app = FastAPI(openapi_url=None, telemetry={"tracing": False, "metrics": False, "logs": False})
        for add in (app.router.add_route, app.router.add_websocket_route):
            add("/{path:path}", self._endpoint)  # type: ignore[arg-type]
        return app


class Gate:
    """Nothing gets past it unauthorized, and no failure gets back through it but as a Status.

    A resource's URL needs no router: which resources exist changes at run time, and the catalog finds one at once.
    """

    def __init__(self, server: ApiServer, traffic: Traffic, for_resources: ASGIApp, for_pages: ASGIApp) -> None:
        self._auth = server.auth
        self._traffic = traffic
        self._for_resources = for_resources
        self._for_pages = for_pages

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        call = Call(scope, receive)
        try:
            call.user = self._auth.authenticate(scope["headers"], call.connection.peer)
            route = route_of(call)
            # /apply authorizes each object in its body, which is worth reading only from a known caller.
            if call.path != "/apply" or AUTHENTICATED not in call.user.groups:
                self._auth.authorize(route.attributes)
            counted = not route.is_long_running and not call.path.startswith(PROBES)
            if counted and self._traffic.in_flight >= REQUESTS_IN_FLIGHT:
                raise TooManyRequests("Too many requests, please try again later.", {"retryAfterSeconds": 1})
        except ApiError as error:
            self._traffic.record(None, error.code, 0)
            await _failure(call, error).send(call, send)
            return
        scope["state"]["request"] = call, route
        self._traffic.in_flight += counted
        try:
            await (self._for_resources if route.api_version else self._for_pages)(scope, receive, send)
        except asyncio.CancelledError:
            call.connection.transport.abort()  # The server is stopping, which uvicorn would log as a crash.
        finally:
            self._traffic.in_flight -= counted
            scope["state"].clear()


class Dispatch:
    def __init__(self, answer: Callable[[Call, Route], Awaitable[Reply]], traffic: Traffic) -> None:
        self._answer = answer
        self._traffic = traffic

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        call, route = scope["state"]["request"]
        started = time.monotonic()
        try:
            if call.is_websocket and not route.may_be_websocket:
                raise BadRequest("only watches, exec, attach and portforward go over WebSocket; use a plain request")
            reply = await self._answer(call, route)
        except Exception as error:
            reply = _failure(call, error)
        self._traffic.record(route, reply.code, time.monotonic() - started)
        await reply.send(call, send)


def _failure(call: Call, error: Exception) -> Whole:
    if not isinstance(error, ApiError):
        if isinstance(error, MkubeError):
            error = ServiceUnavailable(str(error))
        else:
            log.error("%s %s failed", call.method, call.path, exc_info=error)
            error = ApiError(f"Internal error occurred: {error!r}; the daemon's log has the details")
    reply = rendering.document(call, error.status(), error.code)
    if seconds := error.details.get("retryAfterSeconds"):
        reply.headers.append((b"retry-after", b"%d" % seconds))
    return reply
