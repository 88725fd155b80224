"""The nftables rules for Services, and the map elements that drive them.

The rules are the same however many Services there are, so a change touches only a few elements. A connection's
first packet looks up how many endpoints its frontend has, draws a number below that, and looks up the endpoint
in that slot. The connection's mark says whether an `outside` frontend applies; the packet's mark is scratch space.
Only numbers ever reach the kernel, so no user's text can become syntax.
"""

import struct
from ipaddress import IPv4Network
from socket import inet_aton, inet_ntoa

from minikube.network.kernel.nftables import Element
from minikube.network.services.plan import Frontend, ServiceRoute

TABLE = "mkube-services"
SETS = ("sizes", "endpoints", "outside", "masqueraded", "lifetimes")
AFFINITY = "affinity"  # The one that the kernel fills.
PROTOCOLS = {"TCP": 6, "UDP": 17, "SCTP": 132}
REFUSE = 0xFFFFFFFF  # In place of a size.
COMMON_SIZES = range(1, 9)

MASQUERADE = "0x40000000"
TYPE = "ipv4_addr . inet_proto . inet_service . mark"
BINDING_TYPE = "ipv4_addr . inet_proto . inet_service . ipv4_addr"  # nft 1.0 crashes on a longer one.
FRONTEND = "ip daddr . meta l4proto . th dport . ct mark"
ASKED_FOR = "ct original ip daddr . meta l4proto . ct original proto-dst . ct mark"
TRANSPORTS = "meta l4proto { tcp, udp, sctp }"
WIRE = struct.Struct("!4sB3xH2x4s")

RULES = f"""
table ip {TABLE} {{
    map sizes {{ type {TYPE} : mark; }}
    map endpoints {{ type {TYPE} . mark : ipv4_addr . inet_service; }}
    set outside {{ type {TYPE}; }}
    set masqueraded {{ type {TYPE}; }}
    map lifetimes {{ type {TYPE} : mark; }}
    map affinity {{ type {BINDING_TYPE} : ipv4_addr . inet_service; flags dynamic, timeout; size 65535; }}

    chain refuse {{
        meta l4proto tcp reject with tcp reset
        reject
    }}
    map pickers {{ type mark : verdict; elements = {{ 0 : drop, {REFUSE} : goto refuse }}; }}
    map recorders {{ type mark : verdict; }}

    chain services {{
        dnat ip addr . port to ip daddr . meta l4proto . th dport . ip saddr map @affinity
        meta mark set {FRONTEND} map @sizes meta mark vmap @pickers
        ip daddr $service_range goto refuse
    }}
    chain output {{
        type nat hook output priority -100;
        goto services
    }}
    chain remember {{
        type filter hook postrouting priority srcnat + 10;
        ct state new ct status dnat {TRANSPORTS} meta mark set {ASKED_FOR} map @lifetimes meta mark vmap @recorders
    }}
}}
"""

# The gateway forwards only what a node has already decided on, so it has none of these.
NODE_RULES = f"""
table ip {TABLE} {{
    chain prerouting {{
        type nat hook prerouting priority dstnat;
        iifname "eth0" ct mark set 1
        {FRONTEND} != @outside ct mark set 0
        goto services
    }}
    chain forward {{
        type filter hook forward priority filter;
        ct state invalid drop
        ct state != new accept
        # A packet that leaves the way it came would be answered directly, from an address that was not asked.
        ct status dnat fib daddr . iif oif exists meta mark set {MASQUERADE}
        ct status dnat {TRANSPORTS} {ASKED_FOR} @masqueraded meta mark set {MASQUERADE}
    }}
    chain postrouting {{
        type nat hook postrouting priority srcnat;
        meta mark {MASQUERADE} masquerade
    }}
}}
"""

# For a hostPort on a node's loopback. That takes route_localnet, which alone would open the loopback to others.
LOCALHOST_RULES = f"""
add chain ip {TABLE} guard-localhost {{ type filter hook prerouting priority raw; }}
add chain ip {TABLE} leave-localhost {{ type nat hook postrouting priority srcnat; }}
flush chain ip {TABLE} guard-localhost
flush chain ip {TABLE} leave-localhost
add rule ip {TABLE} guard-localhost iif != lo ip daddr 127.0.0.0/8 drop
add rule ip {TABLE} guard-localhost iif != lo ip saddr 127.0.0.0/8 drop
add rule ip {TABLE} leave-localhost oif != lo ip saddr 127.0.0.0/8 ct status dnat masquerade
"""


def base(service_range: IPv4Network, *, on_node: bool) -> str:
    definition = f"define service_range = {service_range}\n"
    return definition + RULES + (NODE_RULES if on_node else "") + "".join(map(picker, COMMON_SIZES))


def picker(size: int) -> str:
    """The chain for frontends with this many endpoints, since a modulus must be a constant."""
    translate = f"dnat ip addr . port to {FRONTEND} . meta mark map @endpoints"
    # The second rule serves a packet that read the size just before its slot was removed.
    draws = f"meta mark set numgen random mod {size} {translate}", f"meta mark set 0 {translate}"
    return _chain("pickers", size, f"pick-{size}", *draws)


def recorder(seconds: int) -> str:
    """The chain that notes a client's endpoint for this long, since a timeout must be a constant too."""
    binding = "ct original ip daddr . meta l4proto . ct original proto-dst . ct original ip saddr"
    note = f"{TRANSPORTS} update @affinity {{ {binding} timeout {seconds}s : ip daddr . th dport }}"
    return _chain("recorders", seconds, f"record-{seconds}", note)


def chains_for(route: ServiceRoute) -> set[str]:
    """The scripts that must have been loaded for the route to work."""
    size, seconds = len(route.targets), route.affinity_seconds
    needed = {picker(size)} if size > max(COMMON_SIZES) else set()
    return needed | {recorder(seconds)} if seconds else needed


def elements(frontend: Frontend, route: ServiceRoute) -> set[Element]:
    key = WIRE.pack(inet_aton(frontend.address), PROTOCOLS[frontend.protocol], frontend.port, _mark(frontend.outside))
    found = {Element("endpoints", key + _mark(slot), _target(*t)) for slot, t in enumerate(route.targets)}
    found.add(Element("sizes", key, _mark(REFUSE if route.refuse else len(route.targets))))
    if frontend.outside:
        found.add(Element("outside", key))
    if route.masquerade:
        found.add(Element("masqueraded", key))
    if route.affinity_seconds:
        found.add(Element("lifetimes", key, _mark(route.affinity_seconds)))
    return found


def frontend_of(element: Element) -> Frontend:
    address, number, port, mark = WIRE.unpack_from(element.key)
    protocol = next(name for name in PROTOCOLS if PROTOCOLS[name] == number)
    return Frontend(inet_ntoa(address), protocol, port, any(mark))


def target_of(element: Element) -> tuple[str, int]:
    return inet_ntoa(element.value[:4]), int.from_bytes(element.value[4:6])


def _target(address: str, port: int) -> bytes:
    return struct.pack("!4sH2x", inet_aton(address), port)


def _mark(number: int) -> bytes:
    return struct.pack("I", number)


def _chain(dispatcher: str, number: int, name: str, *rules: str) -> str:
    lines = [f"add chain ip {TABLE} {name}", f"flush chain ip {TABLE} {name}"]
    lines += (f"add rule ip {TABLE} {name} {rule}" for rule in rules)
    return "\n".join([*lines, f"add element ip {TABLE} {dispatcher} {{ {number} : goto {name} }}\n"])
