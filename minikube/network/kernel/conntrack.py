"""The kernel's record of where it sent each UDP flow, which lasts as long as the client keeps sending."""

import errno
from collections.abc import Callable, Iterator
from socket import IPPROTO_UDP, inet_ntoa

from minikube.network.kernel import netlink
from minikube.network.kernel.netlink import DUMP, attribute, fields, message, nested
from minikube.network.kernel.nftables import FAMILY, IPV4

Address = tuple[str, int]

GET, DELETE = 0x101, 0x102
ORIGINAL, REPLY, FILTER = 1, 2, 25
ADDRESSES, TRANSPORT = 1, 2
SOURCE, DESTINATION = 1, 2
PROTOCOL, SOURCE_PORT, DESTINATION_PORT = 1, 2, 3
FILTER_ORIGINAL, BY_PROTOCOL = 1, 1 << 3
BATCH = 100


async def forget_udp(netns: str, is_stale: Callable[[Address, Address], bool]) -> None:
    """Drop each flow for which `is_stale(where the client sends, where that leads)`."""

    def deletion(body: bytes) -> Iterator[bytes]:
        flow = fields(body[FAMILY.size :])
        asked, answering = _end(flow[ORIGINAL], DESTINATION, DESTINATION_PORT), _end(flow[REPLY], SOURCE, SOURCE_PORT)
        if is_stale(asked, answering):
            yield message(DELETE, 0, IPV4, nested(ORIGINAL, flow[ORIGINAL]))

    only_udp = nested(ORIGINAL, nested(TRANSPORT, attribute(PROTOCOL, bytes([IPPROTO_UDP]))))
    request = message(GET, DUMP, IPV4, only_udp, nested(FILTER, attribute(FILTER_ORIGINAL, BY_PROTOCOL)))
    deletions = await netlink.dump(netns, netlink.NETFILTER, request, deletion)
    for start in range(0, len(deletions), BATCH):
        await netlink.send(netns, netlink.NETFILTER, deletions[start : start + BATCH], tolerate=(errno.ENOENT,))


def _end(direction: bytes, address: int, port: int) -> Address:
    parts = fields(direction)
    return inet_ntoa(fields(parts[ADDRESSES])[address]), int.from_bytes(fields(parts[TRANSPORT])[port])
