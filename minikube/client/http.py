"""The Client for an API server in another process: mkube's or Kubernetes' own."""

import random
import socket
from collections.abc import AsyncGenerator, AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import Any, Literal, Self, cast
from urllib.parse import quote

import httpx
import orjson

from minikube.api.errors import ApiError, Unreachable
from minikube.api.meta import key_of
from minikube.api.resource import Key, Object, Resource, T
from minikube.api.resources import EVENTS_V1, PODS
from minikube.client import wire
from minikube.client.kubeconfig import ClientConfig
from minikube.client.protocol import EVERYTHING, Listing, PatchType, Propagation, Scope, WatchEvent

CONNECT_SECONDS = 3
RESPONSE_SECONDS = 30
WATCH_SECONDS = 300
# A server that is cut off sends nothing, not even a reset. These make the kernel notice within seconds.
KEEPALIVE = [
    (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1),
    (socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 2),
    (socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, 1),
    (socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, 4000),
]


class HttpClient:
    def __init__(self, config: ClientConfig, manager: str = "mkube") -> None:
        self._config = config
        self._server = config.servers[0]
        self._manager = manager
        transport = httpx.AsyncHTTPTransport(
            verify=config.tls or False,  # Without TLS settings there is no TLS, so load no certificates.
            uds=str(config.socket) if config.socket else None,
            socket_options=None if config.socket else KEEPALIVE,
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=16, keepalive_expiry=4),
        )
        self._http = httpx.AsyncClient(transport=transport, headers={"User-Agent": manager}, trust_env=False)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._http.aclose()

    async def resources(self) -> Sequence[Resource[Any]]:
        found: dict[str, Resource[Any]] = {}
        for root in ("/api", "/apis"):
            discovery = orjson.loads(await self.request("GET", root, headers={"Accept": wire.DISCOVERY}))
            for resource, _, verbs in wire.served(discovery):
                if {"list", "watch", "delete"} <= set(verbs) and resource != EVENTS_V1:
                    found.setdefault(resource.name, resource)
        return [*found.values()]

    async def get(self, resource: Resource[T], key: Key) -> T:
        return _typed(resource, orjson.loads(await self.request("GET", resource.path(*key))))

    async def list(self, resource: Resource[T], scope: Scope = EVERYTHING) -> Listing[T]:
        reply = orjson.loads(await self.request("GET", resource.path(scope.namespace), query=_selectors(scope)))
        items = [_typed(resource, item) for item in reply.get("items") or ()]
        return Listing(items, reply["metadata"].get("resourceVersion", ""))

    async def watch(
        self, resource: Resource[T], scope: Scope = EVERYTHING, *, since: str
    ) -> AsyncGenerator[WatchEvent[T], None]:
        seconds = round(WATCH_SECONDS * random.uniform(1, 2))  # So that watchers do not all return at once.
        query = {"watch": True, "resourceVersion": since, "allowWatchBookmarks": True, "timeoutSeconds": seconds}
        path = resource.path(scope.namespace)
        async with self._open("GET", path, query | _selectors(scope), seconds=seconds + RESPONSE_SECONDS) as response:
            unfinished = b""
            async for chunk in response.aiter_bytes():
                *lines, unfinished = (unfinished + chunk).split(b"\n")
                for event in map(orjson.loads, filter(None, lines)):
                    if event["type"] == "ERROR":
                        raise ApiError.from_status(event["object"])
                    yield WatchEvent(event["type"], _typed(resource, event["object"]))

    async def create(self, resource: Resource[T], obj: T) -> T:
        return await self._write("POST", resource, resource.path(obj["metadata"].get("namespace", "")), obj)

    async def update(self, resource: Resource[T], obj: T, *, subresource: str = "") -> T:
        return await self._write("PUT", resource, resource.path(*key_of(obj), subresource), obj)

    async def patch(
        self, resource: Resource[T], key: Key, patch: Any, *, how: PatchType = "merge", subresource: str = ""
    ) -> T:
        query = {"fieldManager": self._manager, "force": True} if how == "apply" else {}
        headers = {"Content-Type": wire.PATCH_TYPES[how]}
        reply = await self.request("PATCH", resource.path(*key, subresource), patch, query=query, headers=headers)
        return _typed(resource, orjson.loads(reply))

    async def delete(
        self,
        resource: Resource[Any],
        key: Key,
        *,
        uid: str | None = None,
        grace_seconds: int | None = None,
        propagation: Propagation | None = None,
    ) -> None:
        options = {
            "preconditions": {"uid": uid} if uid else None,
            "gracePeriodSeconds": grace_seconds,
            "propagationPolicy": propagation,
        }
        await self.request("DELETE", resource.path(*key), {"apiVersion": "v1", "kind": "DeleteOptions", **options})

    async def subresource(
        self,
        method: Literal["GET", "POST", "PUT"],
        resource: Resource[Any],
        key: Key,
        name: str,
        body: Object | None = None,
    ) -> Object:
        return cast(Object, orjson.loads(await self.request(method, resource.path(*key, name), body)))

    async def logs(self, pod: Key, container: str, *, tail: int | None = None, previous: bool = False) -> bytes:
        query = {"container": container, "previous": previous} | ({} if tail is None else {"tailLines": tail})
        return await self.request("GET", PODS.path(*pod, "log"), query=query)

    async def request(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        query: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> bytes:
        """Any call. A body that is not bytes is sent as JSON."""
        content = body if body is None or isinstance(body, bytes) else orjson.dumps(body)
        headers = {"Content-Type": "application/json", **(headers or {})}
        async with self._open(method, path, query, content, headers) as response:
            return await response.aread()

    async def _write(self, method: str, resource: Resource[T], path: str, obj: T) -> T:
        whole = {"apiVersion": resource.api_version, "kind": resource.kind, **obj}
        return _typed(resource, orjson.loads(await self.request(method, path, whole)))

    @asynccontextmanager
    async def _open(
        self,
        method: str,
        path: str,
        query: Mapping[str, Any] | None,
        content: bytes | None = None,
        headers: Mapping[str, str] | None = None,
        seconds: float = RESPONSE_SECONDS,
    ) -> AsyncIterator[httpx.Response]:
        server, config = self._server, self._config
        try:
            async with self._http.stream(
                method,
                server.rstrip("/") + quote(path, safe="/:"),  # A role's name, for one, may contain "?" or "#".
                params=query,
                content=content,
                headers=httpx.Headers([*config.headers, *(headers or {}).items()], encoding="utf-8"),
                timeout=httpx.Timeout(seconds, connect=CONNECT_SECONDS),
                extensions={"sni_hostname": config.tls_server_name or None},
            ) as response:
                if response.status_code in (503, 504):
                    self._fail_over_from(server)
                if not response.is_success:
                    raise wire.error_of(response.status_code, await response.aread())
                yield response
        except (httpx.TransportError, OSError) as error:
            self._fail_over_from(server)
            raise Unreachable(f"no answer from {server}: {str(error) or type(error).__name__}") from error

    def _fail_over_from(self, server: str) -> None:
        if self._server == server:
            servers = self._config.servers
            self._server = servers[(servers.index(server) + 1) % len(servers)]


def _selectors(scope: Scope) -> dict[str, Any]:
    return {name: text for name, text in (("labelSelector", scope.labels), ("fieldSelector", scope.fields)) if text}


def _typed(resource: Resource[T], obj: dict[str, Any]) -> T:
    obj.setdefault("kind", resource.kind)
    obj.setdefault("apiVersion", resource.api_version)
    obj["metadata"].pop("managedFields", None)
    return cast(T, obj)
