"""The dashboard's FastAPI routes, and who may use them.

The token travels in the query and never in a cookie, because browsers send a cookie to every port of a host.
"""

import asyncio
import hmac
import re
from collections.abc import Callable, Coroutine
from functools import partial
from importlib.resources import files
from typing import Annotated, Any

import orjson
from fastapi import APIRouter, Depends, FastAPI, Header, Query, Request, Response
from starlette.exceptions import HTTPException
from starlette.types import Receive, Scope, Send

from minikube.api.errors import MkubeError
from minikube.dashboard import detail, logs, overview
from minikube.dashboard.polling import Emit
from minikube.dashboard.source import Source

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
PULSE_SECONDS = 2  # A frozen daemon keeps its connections open, so the page goes by the silence.
MEDIA_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
STATIC = {each.name: each.read_bytes() for each in (files("minikube.dashboard") / "static").iterdir()}


def create_app(source: Source, token: str) -> FastAPI:
    async def check_origin(host: Annotated[str, Header()] = "", origin: Annotated[str | None, Header()] = None) -> None:
        if not OWN_HOST.fullmatch(host):
            raise HTTPException(403, "The dashboard answers only to 127.0.0.1 and localhost.")
        if origin not in (None, f"http://{host}"):
            raise HTTPException(403, "The dashboard does not answer other sites' pages.")

    async def check_token(given: Annotated[str, Query(alias="token")] = "") -> None:
        if not hmac.compare_digest(given.encode(), token.encode()):
            why = "This needs the cluster's present token. `mkube dashboard` prints the address with it."
            raise HTTPException(401, why)

    app = FastAPI(
        openapi_url=None,
        redirect_slashes=False,
        dependencies=[Depends(check_origin)],
        exception_handlers={HTTPException: _as_text},
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    private = APIRouter(dependencies=[Depends(check_token)])

    @app.get("/static/{name}")  # The same for everybody, and no secret.
    async def static_file(name: str) -> Response:
        if name not in STATIC:
            raise HTTPException(404)
        return Response(STATIC[name], 200, HEADERS, MEDIA_TYPES[name.rpartition(".")[2]])

    @private.get("/")
    async def index() -> Response:
        return await static_file("index.html")

    @private.get("/overview")
    async def overview_events() -> EventStream:
        return EventStream(partial(overview.follow, source))

    @private.get("/detail")
    async def detail_events(subject: Annotated[detail.DetailQuery, Query()]) -> EventStream:
        return EventStream(partial(detail.follow, source, subject))

    @private.get("/log")
    async def whole_log(subject: Annotated[detail.DetailQuery, Query()]) -> Response:
        try:
            text = await logs.whole(source.client, subject.key, subject.container, previous=subject.previous)
        except MkubeError as error:
            raise HTTPException(404, str(error)) from error
        return Response(text, 200, HEADERS, "text/plain")

    app.include_router(private)
    return app


class EventStream(Response):
    """Server-sent events. All that `follow` starts ends when the visitor leaves."""

    def __init__(self, follow: Callable[[Emit], Coroutine[Any, Any, None]]) -> None:
        super().__init__(None, 200, HEADERS, "text/event-stream")
        del self.headers["content-length"]
        self._follow = follow

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def emit(update: object) -> None:
            await send(
                {"type": "http.response.body", "body": b"data: %s\n\n" % orjson.dumps(update), "more_body": True}
            )

        async def pulse() -> None:
            while True:
                await asyncio.sleep(PULSE_SECONDS)
                await emit({})

        await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
        async with asyncio.TaskGroup() as tasks:
            started = tasks.create_task(self._follow(emit)), tasks.create_task(pulse())
            while (await receive())["type"] != "http.disconnect":
                pass
            for task in started:
                task.cancel()


async def _as_text(_: Request, error: HTTPException) -> Response:
    return Response(f"{error.detail}\n", error.status_code, HEADERS, "text/plain")
