"""Listening sockets of the daemon, on the machine or (given `netns`) inside the cluster."""

import errno
import socket

from minikube.network.errors import NetworkError
from minikube.runtime.namespaces import Address, family_of, socket_in

EXPLANATIONS = {
    errno.EADDRINUSE: "it is already taken; free it or choose another port",
    errno.EACCES: "only root may use so low a port; choose a higher one, or lower net.ipv4.ip_unprivileged_port_start",
    errno.EADDRNOTAVAIL: "this machine has no such address",
}


async def listen(address: Address, kind: int = socket.SOCK_STREAM, *, netns: str | None = None) -> socket.socket:
    listener = await socket_in(netns, family_of(address), kind)
    try:
        if kind == socket.SOCK_STREAM:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
        if kind == socket.SOCK_STREAM:
            listener.listen(socket.SOMAXCONN)
    except OSError as error:
        listener.close()
        cause = EXPLANATIONS.get(error.errno or 0, error.strerror)
        raise NetworkError(f"cannot listen on {address[0]}:{address[1]}: {cause}") from error
    return listener
