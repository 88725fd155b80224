"""The TCP ports on which a pod really listens, from the kernel's table, read in one of its containers."""

import sys
import time
from contextlib import suppress
from ipaddress import IPv6Address, ip_address

from minikube.api.errors import MkubeError
from minikube.api.meta import key_of
from minikube.api.resource import Object
from minikube.api.resources import PODS
from minikube.client.channels import EXEC_PROTOCOL, STATUS, STDOUT, ChannelSocket
from minikube.client.kubeconfig import ClientConfig
from minikube.client.rest import RestClient
from minikube.diagnose.view import Listeners

POD_SECONDS = 2
TOTAL_SECONDS = 5  # After this, Services are judged by their pods' declared ports.
COMMAND = ["cat", "/proc/net/tcp", "/proc/net/tcp6"]
LISTEN = "0A"


def by_exec(config: ClientConfig) -> Listeners:
    """Only on mkube's own socket: a cluster behind a kubeconfig may be production, so nothing is run in its pods."""
    rest, end = RestClient(config, timeout=POD_SECONDS), time.monotonic() + TOTAL_SECONDS
    return lambda pod: _listeners(rest, pod) if config.socket and time.monotonic() < end else None


def _listeners(rest: RestClient, pod: Object) -> dict[int, bool] | None:
    """None if they cannot be read, as in an image without cat."""
    query = {"container": pod["spec"]["containers"][0]["name"], "command": COMMAND, "stdout": True, "stderr": True}
    table, end = bytearray(), time.monotonic() + POD_SECONDS
    with suppress(MkubeError, OSError, ValueError):
        channels = ChannelSocket(rest, PODS.path(*key_of(pod), "exec"), query, EXEC_PROTOCOL)
        for channel, data in channels.messages(linger=POD_SECONDS):
            if channel == STDOUT:
                table += data
            elif channel == STATUS and data and b"local_address" in table:
                return _parsed(table.decode())
            if time.monotonic() > end:
                break
    return None


def _parsed(table: str) -> dict[int, bool]:
    ports: dict[int, bool] = {}
    for _, local, _, state, *_ in map(str.split, table.splitlines()):
        if state == LISTEN:
            address, port = local.split(":")
            ports[int(port, 16)] = ports.get(int(port, 16)) or not _is_loopback(address)
    return ports


def _is_loopback(hexadecimal: str) -> bool:
    """The kernel prints each four bytes of an address as one native integer."""
    words = (int(hexadecimal[at : at + 8], 16) for at in range(0, len(hexadecimal), 8))
    address = ip_address(b"".join(word.to_bytes(4, sys.byteorder) for word in words))
    return ((isinstance(address, IPv6Address) and address.ipv4_mapped) or address).is_loopback
