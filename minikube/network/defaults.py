"""The objects that a new cluster starts with. They are made once, and a user may change or delete them."""

from typing import Any

from minikube.api.resource import Key, Object, Resource
from minikube.api.resources import CONFIG_MAPS, INGRESS_CLASSES
from minikube.api.well_known import DEFAULT_INGRESS_CLASS, INGRESS_CONTROLLER

CORE_DNS = Key("kube-system", "coredns")

COREFILE = """\
.:53 {
    errors
    health
    ready
    kubernetes cluster.local in-addr.arpa ip6.arpa {
        pods insecure
        fallthrough in-addr.arpa ip6.arpa
        ttl 30
    }
    prometheus :9153
    forward . /etc/resolv.conf
    cache 30
    loop
    reload
    loadbalance
}
"""

OBJECTS: list[tuple[Resource[Any], Object]] = [
    (CONFIG_MAPS, {"metadata": CORE_DNS._asdict(), "data": {"Corefile": COREFILE}}),
    (
        INGRESS_CLASSES,
        {
            "metadata": {"name": "mkube", "annotations": {DEFAULT_INGRESS_CLASS: "true"}},
            "spec": {"controller": INGRESS_CONTROLLER},
        },
    ),
]
