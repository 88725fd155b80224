"""The steps of every request: authentication, authorization, the in-flight limit, a deadline, and its handler.

Resource URLs go to `resources`, which finds a resource in the catalog at once: which ones exist changes at run time.
All other paths are FastAPI routes, in `endpoints`.
"""

import asyncio
import logging
import time

from starlette.types import ASGIApp, Receive, Scope, Send

from minikube.api.errors import ApiError, BadRequest, MkubeError, ServiceUnavailable, Timeout, TooManyRequests
from minikube.apiserver import discovery
from minikube.apiserver.auth import ADMIN, User, user_of_certificate
from minikube.apiserver.auth.identity import AUTHENTICATED
from minikube.apiserver.http import rendering, resources
from minikube.apiserver.http.call import Call
from minikube.apiserver.http.replies import Whole
from minikube.apiserver.http.routes import Route, route_of
from minikube.apiserver.http.traffic import Traffic
from minikube.apiserver.limits import BULK_REQUEST_SECONDS, REQUEST_SECONDS, REQUESTS_IN_FLIGHT
from minikube.apiserver.server import ApiServer
from minikube.client.wire import DISCOVERY
from minikube.serving import ServerConnection

log = logging.getLogger(__name__)

HEALTH_PATHS = ("/healthz", "/livez", "/readyz")
# The daemon is idle when it has used less than this share of a core for this long.
IDLE_SHARE, IDLE_SECONDS = 0.1, 0.25


class Application:
    """An ASGI application. Nothing reaches a handler unauthorized, and a failure is answered with a Status."""

    def __init__(self, server: ApiServer) -> None:
        self._server = server
        self._traffic = Traffic()
        self._discovery = discovery.Discovery(server.registry.catalog)
        self._endpoints: ASGIApp | None = None
        self._loading = asyncio.Lock()

    async def preload(self) -> None:
        """FastAPI takes 0.15 s of CPU to load, so that waits until `up` and the first pods no longer need the core."""
        while self._endpoints is None:
            before = time.process_time()
            await asyncio.sleep(IDLE_SECONDS)
            if time.process_time() - before < IDLE_SECONDS * IDLE_SHARE:
                await self._load_endpoints()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        call, route, started = Call(scope, receive, send), None, time.monotonic()
        try:
            call.user = self._server.auth.authenticate(scope["headers"], _peer(call.connection))
            route = route_of(call)
            # /apply authorizes each object in its body, which is worth reading only from a known caller.
            if call.path != "/apply" or AUTHENTICATED not in call.user.groups:
                self._server.auth.authorize(route.attributes)
            await self._handle(call, route)
        except Exception as error:
            if not call.status:
                await _status_reply(call, error).send(call)
            elif isinstance(error, OSError | EOFError | MkubeError):  # The reader stalled, or the source broke.
                log.info("the response to %s %r was cut short: %r", call.method, call.path, error)
                call.connection.abort()
            else:
                raise  # `serving` logs it and closes the connection.
        finally:
            if call.status:
                self._traffic.record(route, call.status, call.responded_at - started)

    async def _handle(self, call: Call, route: Route) -> None:
        if call.is_websocket and not route.may_be_websocket:
            raise BadRequest("only watches, exec, attach and portforward go over WebSocket; use a plain request")
        counted = not route.is_long_running and not call.path.startswith(HEALTH_PATHS)
        if counted and self._traffic.in_flight >= REQUESTS_IN_FLIGHT:
            raise TooManyRequests("Too many requests, please try again later.", {"retryAfterSeconds": 1})
        deadline = asyncio.timeout(_seconds_to_respond(call, route))
        self._traffic.in_flight += counted
        try:
            async with deadline as call.deadline:
                if route.api_version:
                    await (await resources.answer(self._server, call, route)).send(call)
                else:
                    await self._handle_endpoint(call)
        except TimeoutError:
            if not deadline.expired():
                raise
            log.error("%s %r timed out", call.method, call.path)
            raise Timeout("Timeout: request did not complete within the allotted timeout") from None
        finally:
            call.deadline = None
            self._traffic.in_flight -= counted

    async def _handle_endpoint(self, call: Call) -> None:
        # A kubectl that runs straight after `up` asks for only these two, and need not wait for FastAPI.
        is_discovery = call.method == "GET" and call.path in ("/api", "/apis")
        if self._endpoints is None and is_discovery and discovery.accepts_aggregated(call.header(b"accept")):
            await Whole(self._discovery.aggregated(core=call.path == "/api"), 200, DISCOVERY).send(call)
            return
        endpoints = self._endpoints or await self._load_endpoints()
        call.scope["state"]["call"] = call
        # Kubernetes' generated clients end these paths with a slash.
        await endpoints({**call.scope, "path": "/" + call.path.strip("/")}, call.receive, call.send)

    async def _load_endpoints(self) -> ASGIApp:
        def load() -> ASGIApp:
            from minikube.apiserver.http import endpoints

            return endpoints.create_app(self._server, self._discovery, self._traffic)

        async with self._loading:  # On a thread, which takes turns with the event loop.
            self._endpoints = self._endpoints or await asyncio.to_thread(load)
            return self._endpoints


def _peer(connection: ServerConnection) -> User | None:
    if connection.peer is None and not connection.has_tls:
        connection.peer = ADMIN
    elif connection.peer is None and connection.certificate:
        connection.peer = user_of_certificate(connection.certificate)
    peer: User | None = connection.peer
    return peer


def _seconds_to_respond(call: Call, route: Route) -> float | None:
    if route.is_long_running:
        return None
    is_bulk = call.path == "/apply" or route.attributes.verb == "deletecollection"
    return BULK_REQUEST_SECONDS if is_bulk else REQUEST_SECONDS


def _status_reply(call: Call, error: Exception) -> Whole:
    if not isinstance(error, ApiError):
        if isinstance(error, MkubeError):
            error = ServiceUnavailable(str(error))
        else:
            log.error("%s %r failed", call.method, call.path, exc_info=error)
            error = ApiError(f"Internal error occurred: {error!r}; the daemon's log has the details")
    reply = rendering.document(call, error.status(), error.code)
    if seconds := error.details.get("retryAfterSeconds"):
        reply.headers.append((b"retry-after", b"%d" % seconds))
    return reply
