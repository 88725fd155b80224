"""The proxy paths of pods and Services: one HTTP request, passed on through the node that runs the pod."""

import asyncio
import random
import ssl
from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import h11
from starlette.types import Send

from minikube.api.errors import BadRequest, MethodNotAllowed, ServiceUnavailable
from minikube.api.meta import labels_of
from minikube.api.resource import Key
from minikube.api.resources import ENDPOINT_SLICES, PODS, SERVICES
from minikube.api.well_known import SERVICE_NAME_LABEL
from minikube.apiserver import nodes
from minikube.apiserver.http.call import Call
from minikube.apiserver.http.replies import TEXT, Headers, Reply, Stream, Whole
from minikube.apiserver.limits import PROXIED_BODY_BYTES, STALL_SECONDS
from minikube.apiserver.registry.request import Target
from minikube.apiserver.registry.state import Registry
from minikube.client import relay
from minikube.client.relay import Pipe
from minikube.client.tasks import first_of

HOP_BY_HOP = {b"connection", b"keep-alive", b"proxy-connection", b"te", b"trailer", b"transfer-encoding", b"upgrade"}
REWRITTEN = {*HOP_BY_HOP, b"content-length", b"expect", b"x-forwarded-uri"}
# The caller's credentials are for the API server, and a pod must never see them.
CREDENTIALS = (b"authorization", b"proxy-authorization", b"impersonate-")
BEARER_PROTOCOL = b"base64url.bearer.authorization.k8s.io."
PATH_CHARACTERS = "/:@!$&'()*+,;="


async def answer(registry: Registry, call: Call, target: Target, rest: Sequence[str]) -> Reply:
    if target.resource not in (PODS, SERVICES):
        raise MethodNotAllowed("mkube's nodes have no HTTP endpoints; their usage is served under /apis/metrics.k8s.io")
    prefix = quote(target.resource.path(*target.key, "proxy"), PATH_CHARACTERS).encode()
    query = b"?" + call.scope["query_string"] if call.scope["query_string"] else b""
    slash = call.path.endswith("/")
    if not rest and not slash and call.method == "GET" and not call.header(b"upgrade"):
        return Whole(b"", 301, TEXT, [(b"location", prefix + b"/" + query)])  # So that relative links work.
    path = quote("/" + "/".join(rest) + ("/" if rest and slash else ""), PATH_CHARACTERS).encode() + query
    body = b"" if call.header(b"upgrade") else await call.body(PROXIED_BODY_BYTES)
    client = h11.Connection(h11.CLIENT)
    request = _request(client, call, path, body)
    pipe = await _connect(registry, target)
    try:
        async with asyncio.timeout(STALL_SECONDS):
            await relay.write(pipe[1], request)
            while (head := await _next(client, pipe[0])).status_code in range(102, 200) or head.status_code == 100:
                pass  # Hints that come before the real answer.
    except BaseException as error:
        pipe[1].close()
        raise (_unreachable(error) if isinstance(error, OSError | EOFError) else error) from None
    return _Relayed(head.status_code, _headers(call, head, prefix), client, pipe)


async def _connect(registry: Registry, target: Target) -> Pipe:
    """The name in the URL is [scheme:]name[:port]."""
    parts = target.key.name.split(":")
    scheme, name, port = parts if len(parts) == 3 else ("", *parts, "")[:3]
    if len(parts) > 3 or scheme not in ("", "http", "https") or not name:
        raise BadRequest(f'invalid {target.resource.kind.lower()} request "{target.key.name}"')
    key = Key(target.key.namespace, name)
    if target.resource == SERVICES:
        key, number = _backend(registry, (await registry.get(Target(target.served, key))).object, port)
        pod = await nodes.find_pod(registry, key)
    else:
        pod = await nodes.find_pod(registry, key)
        number = _pod_port(pod, port, 443 if scheme == "https" else 80)
    reader, writer = await nodes.agent_of(registry, pod).dial(key, number, loopback=False)
    if scheme == "https":
        unverified = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # As in Kubernetes: a pod's certificate is its own affair.
        unverified.check_hostname, unverified.verify_mode = False, ssl.CERT_NONE
        try:
            await writer.start_tls(unverified, ssl_handshake_timeout=STALL_SECONDS)
        except OSError as error:
            writer.close()
            raise _unreachable(error) from None
    return reader, writer


def _pod_port(pod: Any, asked: str, usual: int) -> int:
    declared = [port for container in pod["spec"]["containers"] for port in container.get("ports", ())]
    if asked.isascii() and asked.isdigit() and len(asked) <= 5 and 0 < int(asked) < 1 << 16:
        return int(asked)
    for port in declared:
        if asked in ("", port.get("name")):
            return int(port["containerPort"])
    if asked:
        raise BadRequest(f'pod "{pod["metadata"]["name"]}" has no port "{asked}"')
    return usual


def _backend(registry: Registry, service: Any, asked: str) -> tuple[Key, int]:
    """A ready pod, never a bare address: anybody who may write endpoints could point those anywhere."""
    namespace, name = service["metadata"]["namespace"], service["metadata"]["name"]
    numbered = {str(port["port"]): port.get("name", "") for port in service["spec"].get("ports", ())}
    if asked.isdigit() and asked not in numbered:
        raise ServiceUnavailable(f'no service port {asked} found for service "{name}"')

    def backends(endpoints: Any) -> Iterator[tuple[Key, int]]:
        ports = [port for port in endpoints.get("ports") or () if port.get("name", "") == numbered.get(asked, asked)]
        for endpoint in endpoints.get("endpoints") or ():
            pod = endpoint.get("targetRef", {})
            if pod.get("kind") == "Pod" and endpoint.get("conditions", {}).get("ready", True):
                yield from ((Key(namespace, pod.get("name", "")), port["port"]) for port in ports if port.get("port"))

    found = [
        backend
        for record in registry.store.list(ENDPOINT_SLICES.name, namespace)
        if labels_of(record.object).get(SERVICE_NAME_LABEL) == name
        for backend in backends(record.object)
    ]
    if not found:
        raise ServiceUnavailable(f'no endpoints available for service "{f"{name}:{asked}" if asked else name}"')
    return random.choice(found)


def _request(client: h11.Connection, call: Call, path: bytes, body: bytes) -> bytes:
    headers = [
        (name, value)
        for name, value in call.scope["headers"]
        if name not in REWRITTEN and not name.startswith(CREDENTIALS) and BEARER_PROTOCOL not in value
    ]
    upgrade = call.header(b"upgrade").encode("latin-1")
    headers += [(b"connection", b"Upgrade"), (b"upgrade", upgrade)] if upgrade else [(b"connection", b"close")]
    headers.append((b"x-forwarded-uri", call.scope["raw_path"]))
    if body or call.method in ("POST", "PUT", "PATCH"):
        headers.append((b"content-length", b"%d" % len(body)))
    try:
        head = h11.Request(method=call.method, target=path, headers=headers)
        return b"".join(client.send(event) or b"" for event in (head, h11.Data(body), h11.EndOfMessage()))
    except h11.LocalProtocolError as error:
        raise BadRequest(f"this request cannot be passed on: {error}") from None


async def _next(client: h11.Connection, reader: asyncio.StreamReader) -> Any:
    try:
        while (event := client.next_event()) is h11.NEED_DATA:
            client.receive_data(await reader.read(relay.CHUNK_BYTES))
    except h11.RemoteProtocolError as error:
        raise EOFError(f"the pod did not answer in HTTP: {error}") from None
    return event


def _headers(call: Call, head: h11.Response, prefix: bytes) -> Headers:
    if head.status_code == 101:
        return list(head.headers)
    chunked = any(name == b"transfer-encoding" for name, _ in head.headers)
    passed = [
        (name, prefix + value if name == b"location" and value[:1] == b"/" and value[:2] != b"//" else value)
        for name, value in head.headers
        if name not in HOP_BY_HOP and not (chunked and name == b"content-length")
    ]
    return [*passed, (b"connection", b"close")] if call.header(b"upgrade") else passed


def _unreachable(error: BaseException) -> ServiceUnavailable:
    return ServiceUnavailable(f"error trying to reach service: {str(error) or 'it did not answer in time'}")


@dataclass(slots=True)
class _Relayed:
    code: int
    headers: Headers
    client: h11.Connection
    pod: Pipe

    async def send(self, call: Call, send: Send) -> None:
        try:
            if self.code == 101:
                await self._tunnel(call)
            else:
                await Stream(self._body(), None, self.code, self.headers, patient=True).send(call, send)
        finally:
            self.pod[1].close()

    async def _body(self) -> AsyncGenerator[bytes, None]:
        while isinstance(event := await _next(self.client, self.pod[0]), h11.Data):
            yield bytes(event.data)

    async def _tunnel(self, call: Call) -> None:
        """The pod agreed to switch protocols, so from here on the connection is between it and the client."""
        (from_client, to_client), (from_pod, to_pod) = call.connection.take_over(), self.pod
        lines = [b"HTTP/1.1 101 Switching Protocols", *(b"%s: %s" % header for header in self.headers), b""]
        with closing(to_client), suppress(OSError):
            await relay.write(to_client, b"\r\n".join([*lines, self.client.trailing_data[0]]))
            await first_of(relay.copy(from_client, to_pod), relay.copy(from_pod, to_client))
