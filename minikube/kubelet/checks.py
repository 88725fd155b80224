"""The things that probes and hooks do: run a command, or try a port by HTTP, TCP or gRPC."""

from __future__ import annotations

import asyncio
import os
import ssl
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager
from functools import cache
from typing import TYPE_CHECKING
from urllib.parse import SplitResult, quote, urljoin, urlsplit

import httptools

from minikube import KUBERNETES_VERSION
from minikube.api.errors import MkubeError
from minikube.kubelet.host import Streams
from minikube.runtime.namespaces import connect
from minikube.runtime.protocol import Runtime

if TYPE_CHECKING:
    from minikube.api.types.core import Container, HTTPGetAction

LONGEST_OUTPUT = 10 * 1024
MOST_REDIRECTS = 10
USER_AGENT = f"kube-probe/{KUBERNETES_VERSION[1:].rpartition('.')[0]}"


class Unhealthy(MkubeError):
    """The check was made, and failed. Any other error means that it could not be made."""


def port_number(container: Container, port: int | str) -> int:
    if isinstance(port, int):
        return port
    for declared in container.get("ports", ()):
        if declared.get("name") == port:
            return declared["containerPort"]
    raise MkubeError(f'the container has no port named "{port}"')


async def run_command(runtime: Runtime, container_id: str, argv: Sequence[str]) -> None:
    session, printed = await runtime.exec(container_id, argv), b""
    try:
        async with aclosing(session.output()) as output:
            async for _, data in output:
                printed = (printed + data)[:LONGEST_OUTPUT]
        code = await session.wait()
    finally:
        await session.close()
    if code:
        raise Unhealthy(printed.decode(errors="replace"))


@asynccontextmanager
async def dialled(netns: str, host: str, port: int) -> AsyncIterator[Streams]:
    try:
        connection = await connect((host, port), netns=netns, seconds=None)  # The probe has its own limit.
        reader, writer = await asyncio.open_connection(sock=connection)
    except OSError as error:
        raise Unhealthy(f"dial tcp {host}:{port}: connect: {explain(error)}") from error
    except ValueError as error:
        raise Unhealthy(f"dial tcp: lookup {host}: no such host") from error
    try:
        yield reader, writer
    except OSError as error:
        raise Unhealthy(f"read tcp {host}:{port}: {explain(error)}") from error
    finally:
        writer.close()


def url_of(action: HTTPGetAction, container: Container, pod_ip: str) -> str:
    host, path = action.get("host") or pod_ip, action.get("path", "").removeprefix("/")
    authority = f"{f'[{host}]' if ':' in host else host}:{port_number(container, action['port'])}"
    return f"{action.get('scheme', 'HTTP').lower()}://{authority}/{path}"


async def http_status(netns: str, url: str, action: HTTPGetAction) -> int:
    """Redirects are followed as long as they stay on the host."""
    for _ in range(MOST_REDIRECTS):
        try:
            status, location = await _get(netns, urlsplit(url), action)
            target = urljoin(url, location)
            if status // 100 != 3 or not location or urlsplit(target).hostname != urlsplit(url).hostname:
                return status
        except (Unhealthy, ValueError, httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
            raise Unhealthy(f'Get "{url}": {error}') from error
        url = target
    raise Unhealthy(f'Get "{url}": stopped after {MOST_REDIRECTS} redirects')


class _Response:
    """Filled in by httptools."""

    def __init__(self) -> None:
        self.location = ""
        self.begun = self.complete = False

    def on_header(self, name: bytes, value: bytes) -> None:
        if name.lower() == b"location":
            self.location = value.decode("latin-1")

    def on_headers_complete(self) -> None:
        self.begun = True

    def on_message_complete(self) -> None:
        self.complete = True


async def _get(netns: str, url: SplitResult, action: HTTPGetAction) -> tuple[int, str]:
    secure = url.scheme == "https"
    response, received = _Response(), 0
    parser = httptools.HttpResponseParser(response)
    parser.set_dangerous_leniencies(lenient_optional_cr_before_lf=True)  # Go accepts what `echo | nc -l` sends.
    async with dialled(netns, url.hostname or "", url.port or (443 if secure else 80)) as (reader, writer):
        if secure:
            await writer.start_tls(_trusting_context(), server_hostname=url.hostname)
        writer.write(_request(url, action))
        while not response.complete and received < (LONGEST_OUTPUT if response.begun else 100 * LONGEST_OUTPUT):
            if not (data := await reader.read(LONGEST_OUTPUT)):
                break
            received += len(data)
            try:
                parser.feed_data(data)
            except httptools.HttpParserError:
                if not response.complete:  # What follows the answer is nobody's business.
                    raise
    if not response.begun:
        raise Unhealthy("EOF")
    return parser.get_status_code(), response.location


def _request(url: SplitResult, action: HTTPGetAction) -> bytes:
    given = [(header["name"].title(), header.get("value", "")) for header in action.get("httpHeaders", ())]
    usual = {"Host": url.netloc, "User-Agent": USER_AGENT, "Accept": "*/*", "Connection": "close"}
    headers = [*((name, value) for name, value in usual.items() if name not in dict(given)), *given]
    for name, value in headers:
        if "\r" in value or "\n" in value:
            raise Unhealthy(f'invalid header field value for "{name}"')
    target = quote((url.path or "/") + (f"?{url.query}" if url.query else ""), safe="/?%:@!$&'()*+,;=[]")
    lines = [f"GET {target} HTTP/1.1", *(f"{name}: {value}" for name, value in headers if value)]
    return "\r\n".join([*lines, "", ""]).encode()


@cache
def _trusting_context() -> ssl.SSLContext:
    """A probe checks no certificate."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


def explain(error: OSError) -> str:
    from_kernel = error.errno and error.errno > 0 and not isinstance(error, ssl.SSLError)
    return os.strerror(error.errno or 0).lower() if from_kernel else str(error)
