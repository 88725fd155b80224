"""The address plan.

10.244.0.0/24   the gateway, which is the cluster's own namespace. It is the same on every machine.
10.244.N.0/24   a node: .1 is its own address and .2 to .254 are its pods'. .0 and .255 stand for the
                gateway and the Ingress of its machine while a packet crosses to another.
10.96.0.0/16    Services.
100.64.0.0/10   the simulated pods of fake nodes, which get no traffic.
169.254.64.0/18 the links between intercepted pods and their program. Nothing else sees these addresses.
"""

from ipaddress import IPv4Network

POD_RANGE = IPv4Network("10.244.0.0/16")
SERVICE_RANGE = IPv4Network("10.96.0.0/16")
FAKE_RANGE = IPv4Network("100.64.0.0/10")
EGRESS_RANGE = IPv4Network("10.244.0.128/25")
INTERCEPT_RANGE = IPv4Network("169.254.64.0/18")

GATEWAY = "10.244.0.1"  # Serves the API, and is the source of what comes from the machine.
INGRESS = "10.244.0.2"
DNS_SERVER = "10.244.0.10"
API_SERVICE_IP = "10.96.0.1"
DNS_SERVICE = "10.96.0.10"
API_PORT = 6443
PROBE_TTL = 255  # Marks probes and hooks, which an intercept leaves to the pod. No forwarded packet can have it.
DOMAIN = "cluster.local"
