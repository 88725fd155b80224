"""The network of a build's commands: a namespace with the same way out as a cluster's pods have.

The machine's loopback is closed to it, except for the name servers and proxies that are configured there, such as
systemd-resolved. Each of those gets a relay.
"""

import asyncio
import os
import socket
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple
from urllib.parse import urlsplit

from minikube.client import relay
from minikube.network import egress, free_ranges
from minikube.network.errors import NetworkError
from minikube.runtime import files, namespaces, processes
from minikube.runtime.namespaces import Address
from minikube.runtime.supervisor.sandbox import make_network


class BuildNetwork(NamedTuple):
    namespace: int  # A descriptor.
    resolv_conf: str


class _Forward(NamedTuple):
    kind: int
    inside: Address
    outside: Address


@contextmanager
def open_network(proxies: Mapping[str, str], warn: Callable[[str], None]) -> Iterator[BuildNetwork]:
    resolv_conf, forwards = _name_servers()
    forwards += {_Forward(socket.SOCK_STREAM, address, address) for address in _loopback_proxies(proxies)}

    def make() -> tuple[int, list[socket.socket]]:
        make_network("")
        listeners = [socket.socket(namespaces.family_of(each.inside), each.kind) for each in forwards]
        for listener, each in zip(listeners, forwards, strict=True):
            listener.bind(each.inside)
            if each.kind == socket.SOCK_STREAM:
                listener.listen()
        return os.open("/proc/thread-self/ns/net", os.O_RDONLY), listeners

    with ThreadPoolExecutor(1) as thread:  # It cannot leave the namespace again, so it must end.
        namespace, listeners = thread.submit(make).result()
    with ExitStack() as cleanup:
        cleanup.callback(os.close, namespace)
        if forwards:
            cleanup.enter_context(_relaying(listeners, forwards))
        try:
            subnet = free_ranges.choose(free_ranges.ranges_in_use()).egress
            cleanup.enter_context(egress.helper_for(f"/proc/{processes.own_pid()}/fd/{namespace}", subnet))
        except NetworkError as error:
            warn(f"RUN steps have no network: {error}")
        yield BuildNetwork(namespace, resolv_conf)


def _name_servers() -> tuple[str, list[_Forward]]:
    """The machine's resolv.conf, with a relay in place of each server that is on loopback or IPv6."""
    lines: list[str] = []
    forwards: list[_Forward] = []
    with suppress(OSError):
        lines = files.read("/etc/resolv.conf").splitlines()
    for number, words in enumerate(map(str.split, lines)):
        if len(words) > 1 and words[0] == "nameserver" and (words[1].startswith("127.") or ":" in words[1]):
            inside = f"127.0.53.{len(forwards) + 1}"
            forwards += [
                _Forward(kind, (inside, 53), (words[1], 53)) for kind in (socket.SOCK_DGRAM, socket.SOCK_STREAM)
            ]
            lines[number] = f"nameserver {inside}"
    return "".join(f"{line}\n" for line in lines if not line.startswith("#")), forwards


def _loopback_proxies(proxies: Mapping[str, str]) -> Iterator[Address]:
    for name, value in proxies.items():
        with suppress(ValueError):  # The programs that use it will say what is wrong.
            url = urlsplit(value if "://" in value else f"//{value}")
            host = "127.0.0.1" if url.hostname == "localhost" else url.hostname or ""
            if name.lower() != "no_proxy" and (host == "::1" or (host.startswith("127.") and host[-1].isdigit())):
                yield host, url.port or {"https": 443, "http": 80, "": 80}.get(url.scheme, 1080)


@contextmanager
def _relaying(listeners: Sequence[socket.socket], forwards: Sequence[_Forward]) -> Iterator[None]:
    async def serve(listener: socket.socket, forward: _Forward) -> None:
        pass_on = relay.relay_streams if forward.kind == socket.SOCK_STREAM else relay.relay_datagrams
        await pass_on(listener, lambda client: namespaces.connect(forward.outside, forward.kind))

    async def serve_all() -> None:
        tasks = list(map(asyncio.create_task, map(serve, listeners, forwards)))
        await asyncio.to_thread(ended.wait)
        for task in tasks:
            task.cancel()

    ended, thread = threading.Event(), threading.Thread(target=lambda: asyncio.run(serve_all()))
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
