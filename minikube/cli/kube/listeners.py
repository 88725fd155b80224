"""The TCP ports on which a pod really listens, from the kernel's table, read in one of its containers."""

import sys
from contextlib import suppress
from ipaddress import IPv6Address, ip_address

from minikube.api.errors import MkubeError
from minikube.api.resource import Object
from minikube.api.resources import PODS
from minikube.cli.kube.following import deadline
from minikube.cli.kube.remote import Container
from minikube.cli.kube.session import Session
from minikube.cli.kube.targets import Target

SECONDS = 2
LISTEN = "0A"


def listeners(session: Session, pod: Object) -> dict[int, bool] | None:
    """Each port, and whether other pods can reach it. None if that cannot be learnt, as in an image without cat."""
    table = bytearray()
    container = Container(session, Target.of(PODS, pod), pod["spec"]["containers"][0]["name"])
    with suppress(MkubeError, ValueError), deadline(SECONDS, "no answer"):
        container.run(["cat", "/proc/net/tcp", "/proc/net/tcp6"], stdout=table.extend, stderr=lambda _: None)
        return _parsed(table.decode()) if b"local_address" in table else None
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
