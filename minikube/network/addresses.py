"""The address plan.

10.244.0.0/24   the gateway, which is the cluster's own namespace. It is the same on every machine.
10.244.N.0/24   a node: .1 is its own address and .2 to .254 are its pods'. .0 and .255 stand for the
                gateway and the Ingress of its machine while a packet crosses to another.
10.96.0.0/16    Services.
100.64.0.0/10   the pretended pods of fake nodes, which get no traffic.
"""

from functools import lru_cache
from ipaddress import IPv4Address, IPv4Network

POD_RANGE = IPv4Network("10.244.0.0/16")
SERVICE_RANGE = IPv4Network("10.96.0.0/16")
FAKE_RANGE = IPv4Network("100.64.0.0/10")
EGRESS_RANGE = IPv4Network("10.244.0.128/25")

GATEWAY = "10.244.0.1"  # Serves the API, and is the source of what comes from the machine.
INGRESS = "10.244.0.2"
DNS_SERVER = "10.244.0.10"
DNS_SERVICE = "10.96.0.10"
API_PORT = 6443
DOMAIN = "cluster.local"


@lru_cache(maxsize=8192)
def is_real(address: str) -> bool:
    """Whether this text is an address that traffic may be sent to."""
    try:
        parsed = IPv4Address(address)
    except ValueError:
        return False
    return not (parsed in FAKE_RANGE or parsed.is_loopback or parsed.is_unspecified)


def node_subnet(pod_cidr: str) -> IPv4Network | None:
    """A node's podCIDR, if it is one that the plan has room for."""
    try:
        subnet = IPv4Network(pod_cidr)
    except ValueError:
        return None
    fits = subnet.prefixlen == 24 and subnet.subnet_of(POD_RANGE) and IPv4Address(GATEWAY) not in subnet
    return subnet if fits else None


def resolv_conf(namespace: str = "default") -> str:
    """For a program of the machine that runs in the gateway's namespace."""
    return f"nameserver {DNS_SERVER}\nsearch {namespace}.svc.{DOMAIN} svc.{DOMAIN} {DOMAIN}\noptions ndots:5\n"


def reachable(listening: str) -> str:
    """The address to tell people, for one that the machine listens on."""
    return {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(listening, listening)
