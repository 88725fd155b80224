"""Resetting other programs' TCP connections, by sock_diag(7), as `ss --kill` does."""

import errno
import socket
import struct
from collections.abc import Callable, Iterator

from minikube.network.kernel import netlink
from minikube.network.kernel.netlink import DUMP, message

SOCK_DIAG = 4
LIST, DESTROY = 20, 21
ESTABLISHED = 1 << 1
REQUEST = struct.Struct("BBxxI48s")  # family, protocol, states, the socket's id
ID_IN_REPLY = slice(4, 52)
ENDS = struct.Struct("!HH16s16s")  # The start of an id: own port, peer's port, own address, peer's address.
IPV4_MAPPED = bytes(10) + b"\xff\xff"


async def reset(netns: str, is_unwanted: Callable[[int, str], bool]) -> None:
    """Reset each IPv4 connection for which `is_unwanted(own port, peer's address)`, if the kernel is able to."""

    def request(family: int, socket_id: bytes = b"") -> bytes:
        return REQUEST.pack(family, socket.IPPROTO_TCP, ESTABLISHED, socket_id)

    def destruction(body: bytes) -> Iterator[bytes]:
        family, socket_id = body[0], body[ID_IN_REPLY]
        port, _, _, peer = ENDS.unpack_from(socket_id)
        is_ipv4 = family == socket.AF_INET or peer.startswith(IPV4_MAPPED)
        if is_ipv4 and is_unwanted(port, socket.inet_ntoa(peer[:4] if family == socket.AF_INET else peer[12:])):
            yield message(DESTROY, 0, request(family, socket_id))

    for family in (socket.AF_INET, socket.AF_INET6):
        try:
            for each in await netlink.dump(netns, SOCK_DIAG, message(LIST, DUMP, request(family)), destruction):
                await netlink.send(netns, SOCK_DIAG, [each], tolerate=(errno.ENOENT, errno.ESTALE))
        except OSError as error:
            if error.errno not in (errno.ENOENT, errno.EOPNOTSUPP, errno.EPROTONOSUPPORT):  # Built without it.
                raise
