"""The TCP ports on which a pod really listens, from the kernel's table."""

import sys
from contextlib import suppress
from ipaddress import IPv6Address, ip_address
from pathlib import Path

from minikube.client.inspection import Listener

LISTEN = "0A"


def of_process(pid: int) -> list[Listener]:
    """All in its network namespace. It blocks, and raises OSError if the process has ended."""
    table = Path(f"/proc/{pid}/net/tcp").read_text()
    with suppress(FileNotFoundError):  # A kernel may lack IPv6.
        table += Path(f"/proc/{pid}/net/tcp6").read_text()
    ports: dict[int, bool] = {}
    for _, local, _, state, *_ in map(str.split, table.splitlines()):
        if state == LISTEN:
            address, port = local.split(":")
            ports[int(port, 16)] = ports.get(int(port, 16), True) and _is_loopback(address)
    return [{"port": port, "is_loopback": is_loopback} for port, is_loopback in sorted(ports.items())]


def _is_loopback(hexadecimal: str) -> bool:
    """The kernel prints each four bytes of an address as one native integer."""
    words = (int(hexadecimal[at : at + 8], 16) for at in range(0, len(hexadecimal), 8))
    address = ip_address(b"".join(word.to_bytes(4, sys.byteorder) for word in words))
    return ((isinstance(address, IPv6Address) and address.ipv4_mapped) or address).is_loopback
