"""The daemon's listening sockets, and this machine's addresses."""

import errno
import socket
from pathlib import Path
from urllib.parse import urlsplit

from minikube.api.errors import MkubeError

BACKLOG = 1024
ANY = "0.0.0.0"


class PortTaken(MkubeError):
    pass


def listen_tcp(address: str, port: int) -> socket.socket:
    try:
        return socket.create_server((address, port), backlog=BACKLOG)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise PortTaken(f"port {port} of {address} is taken; stop what uses it, or choose another") from error
        if error.errno == errno.EADDRNOTAVAIL:
            raise MkubeError(f"{address} is not an address of this machine; `ip address` lists them") from error
        raise MkubeError(f"cannot listen on {address}:{port}: {error.strerror}; choose a port above 1023") from error


def listen_unix(path: Path) -> socket.socket:
    """Its folder is closed to others, so nobody can connect before the mode is set."""
    path.parent.mkdir(mode=0o700, exist_ok=True)
    path.unlink(missing_ok=True)
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(str(path))
    path.chmod(0o600)
    listener.listen(BACKLOG)
    return listener


def host_and_port(url: str) -> tuple[str, int]:
    parts = urlsplit(url)
    return parts.hostname or "", parts.port or (80 if parts.scheme == "http" else 443)


def address_towards(host: str, port: int) -> str:
    """This machine's address as that host sees it. Connecting a UDP socket picks a route and sends nothing."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        try:
            probe.connect((host, port))
        except OSError as error:
            raise MkubeError(f"this machine has no route to {host}: {error.strerror}; check its network") from error
        return str(probe.getsockname()[0])
