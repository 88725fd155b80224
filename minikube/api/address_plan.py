"""The address plan. With the default ranges:

10.244.0.0/24   the gateway, which is the cluster's own namespace. It is the same on every machine.
10.244.N.0/24   a node: .1 is its own address and .2 to .254 are its pods'. .0 and .255 stand for the
                gateway and the Ingress of its machine while a packet crosses to another.
10.96.0.0/16    Services.
246.0.0.0/8     the simulated pods of fake nodes, which get no traffic. It is reserved, so no network routes it.
247.0.0.0/8     the endpoints and API servers of linked clusters, as this one sees them. It is reserved too.
169.254.64.0/18 the links between intercepted pods and their program. Nothing else sees these addresses.
"""

from dataclasses import dataclass
from functools import cached_property
from ipaddress import IPv4Address, IPv4Network, IPv6Address
from itertools import islice
from typing import NamedTuple, Self

FAKE_RANGE = IPv4Network("246.0.0.0/8")
LINK_RANGE = IPv4Network("247.0.0.0/8")
INTERCEPT_RANGE = IPv4Network("169.254.64.0/18")

API_PORT = 6443
PROBE_TTL = 255  # Marks probes and hooks, which an intercept leaves to the pod. No forwarded packet can have it.
DOMAIN = "cluster.local"
HOST_NAME = "host.mkube.internal"
POD_RANGE_ANNOTATION = "mkube.io/pod-cidr"  # On the default ServiceCIDR, if the range is not the default one.


@dataclass(frozen=True)
class AddressPlan:
    """A cluster's two ranges, and the fixed addresses in them."""

    pods: IPv4Network
    services: IPv4Network

    @classmethod
    def of(cls, pods: str, services: str) -> Self:
        return cls(IPv4Network(pods), IPv4Network(services))

    def __str__(self) -> str:
        return f"pods in {self.pods} and Services in {self.services}"

    def __contains__(self, address: IPv4Address | IPv6Address) -> bool:
        return address in self.pods or address in self.services

    @property
    def gateway(self) -> str:
        """Serves the API, and is the source of what comes from the machine."""
        return str(self.pods[1])

    @property
    def ingress(self) -> str:
        return str(self.pods[2])

    @property
    def host(self) -> str:
        """What HOST_NAME resolves to."""
        return str(self.pods[3])

    @property
    def dns_server(self) -> str:
        return str(self.pods[10])

    @property
    def egress(self) -> IPv4Network:
        """The link between the gateway and slirp4netns or pasta."""
        return IPv4Network((self.pods[128], 25))

    @property
    def api_service(self) -> str:
        return str(self.services[1])

    @property
    def dns_service(self) -> str:
        return str(self.services[10])

    @cached_property
    def node_subnets(self) -> dict[str, IPv4Network]:
        """By podCIDR. The first /24 is the gateway's, and a node's links are numbered by one byte."""
        return {str(subnet): subnet for subnet in islice(self.pods.subnets(new_prefix=24), 1, 256)}


DEFAULT_PLAN = AddressPlan.of("10.244.0.0/16", "10.96.0.0/16")


class RangeLimits(NamedTuple):
    widest: int
    narrowest: int
    example: IPv4Network


POD_LIMITS = RangeLimits(8, 23, DEFAULT_PLAN.pods)  # A /24 for the gateway, and one for a node.
SERVICE_LIMITS = RangeLimits(12, 28, DEFAULT_PLAN.services)  # DNS has the tenth address.
RESERVED = (
    "0.0.0.0/8",
    "127.0.0.0/8",
    "169.254.0.0/16",
    "224.0.0.0/4",
    str(FAKE_RANGE),
    str(LINK_RANGE),
    "255.0.0.0/8",
)


def checked_range(text: str, limits: RangeLimits) -> str:
    """Raises ValueError. As in Kubernetes, 10.1.2.3/16 means 10.1.0.0/16."""
    widest, narrowest, example = limits
    try:
        given = IPv4Network(text.strip(), strict=False)
    except ValueError:
        raise ValueError(f"{text} is not one IPv4 range; write it like {example}") from None
    if not widest <= given.prefixlen <= narrowest:
        size = "small" if given.prefixlen > narrowest else "large"
        raise ValueError(f"{given} is too {size}; give a /{widest} to /{narrowest}, like {example}")
    for reserved in RESERVED:
        if given.overlaps(IPv4Network(reserved)):
            raise ValueError(f"{given} overlaps the reserved {reserved}; choose another, like {example}")
    return str(given)
