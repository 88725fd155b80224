"""Sockets of the daemon, on the machine or (given `netns`) inside the cluster."""

import asyncio
import errno
import socket

from minikube.network.errors import NetworkError
from minikube.runtime.namespaces import socket_in

Address = tuple[str, int]

CONNECT_SECONDS = 5
CURES = {
    errno.EADDRINUSE: "it is already taken; free it or choose another port",
    errno.EACCES: "only root may use so low a port; choose a higher one, or lower net.ipv4.ip_unprivileged_port_start",
    errno.EADDRNOTAVAIL: "this machine has no such address",
}


async def listen(address: Address, kind: int = socket.SOCK_STREAM, *, netns: str | None = None) -> socket.socket:
    listener = await _open(address, kind, netns)
    try:
        if kind == socket.SOCK_STREAM:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
        if kind == socket.SOCK_STREAM:
            listener.listen(socket.SOMAXCONN)
    except OSError as error:
        listener.close()
        cause = CURES.get(error.errno or 0, error.strerror)
        raise NetworkError(f"cannot listen on {address[0]}:{address[1]}: {cause}") from error
    return listener


async def connect(
    address: Address, kind: int = socket.SOCK_STREAM, *, netns: str | None = None, source: str = ""
) -> socket.socket:
    """Raises OSError, of which TimeoutError is one."""
    connection = await _open(address, kind, netns)
    try:
        if source:
            connection.setsockopt(socket.IPPROTO_IP, socket.IP_BIND_ADDRESS_NO_PORT, 1)
            connection.bind((source, 0))
        async with asyncio.timeout(CONNECT_SECONDS):
            await asyncio.get_running_loop().sock_connect(connection, address)
    except BaseException:
        connection.close()
        raise
    return connection


async def _open(address: Address, kind: int, netns: str | None) -> socket.socket:
    family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
    if netns:
        return await socket_in(netns, family, kind)
    return socket.socket(family, kind | socket.SOCK_NONBLOCK)
