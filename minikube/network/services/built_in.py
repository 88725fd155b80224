"""The Services that the daemon itself serves: kube-dns, and the endpoints of `kubernetes`.

Both lead to each machine's own gateway. A node that Kubernetes' kubelet runs has no route to that, so while there is
one, the endpoints are ports of this machine's address. mkube's own nodes keep using their gateway.
"""

import asyncio
from collections.abc import Callable, Collection
from functools import cache
from typing import Any

from minikube.api import kubelets
from minikube.api.address_plan import API_PORT, AddressPlan
from minikube.api.meta import key_of
from minikube.api.network_policies import DNS_LABELS
from minikube.api.resource import Key, Object, Resource
from minikube.api.resources import ENDPOINT_SLICES, ENDPOINTS, NODES, SERVICES
from minikube.api.well_known import SERVICE_NAME_LABEL, SKIP_MIRROR_LABEL
from minikube.client.context import Context
from minikube.client.loop import Loop
from minikube.client.relay import Address
from minikube.network.services import dns_relay

KUBERNETES, KUBE_DNS = Key("default", "kubernetes"), Key("kube-system", "kube-dns")

Name = tuple[Resource[Any], Key]


def _endpoints(key: Key, address: str, ports: list[dict[str, Any]]) -> dict[Name, Object]:
    return {
        (ENDPOINTS, key): {
            "metadata": {**key._asdict(), "labels": {SKIP_MIRROR_LABEL: "true"}},
            "subsets": [{"addresses": [{"ip": address}], "ports": ports}],
        },
        (ENDPOINT_SLICES, key): {
            "metadata": {**key._asdict(), "labels": {SERVICE_NAME_LABEL: key.name}},
            "addressType": "IPv4",
            "endpoints": [{"addresses": [address], "conditions": {"ready": True}}],
            "ports": ports,
        },
    }


def _objects(plan: AddressPlan, api: Address, dns: Address, dns_tcp_port: int) -> dict[Name, Object]:
    return {
        (SERVICES, KUBE_DNS): {
            "metadata": {**KUBE_DNS._asdict(), "labels": {**DNS_LABELS, "kubernetes.io/cluster-service": "true"}},
            "spec": {"clusterIP": plan.dns_service, "ports": _dns_ports(53, 53)},
        },
        **_endpoints(KUBE_DNS, dns[0], _dns_ports(dns[1], dns_tcp_port)),
        **_endpoints(KUBERNETES, api[0], [{"name": "https", "port": api[1], "protocol": "TCP"}]),
    }


def _dns_ports(udp: int, tcp: int) -> list[dict[str, Any]]:
    return [{"name": "dns", "port": udp, "protocol": "UDP"}, {"name": "dns-tcp", "port": tcp, "protocol": "TCP"}]


@cache
def _at_gateway(plan: AddressPlan) -> dict[Name, Object]:
    return _objects(plan, (plan.gateway, API_PORT), (plan.dns_server, 53), 53)


def through_gateway(service: Key, slices: Collection[Any], plan: AddressPlan) -> Collection[Any]:
    """A Service's EndpointSlices as mkube's own nodes use them."""
    own = _at_gateway(plan).get((ENDPOINT_SLICES, service))
    return [own if key_of(each) == service else each for each in slices] if own else slices


def _by_external_kubelet(node: Object) -> tuple[bool, ...]:
    return (True,) if kubelets.is_external(node) else ()


async def run(context: Context, api: Address | None = None, gateway: Callable[[], str | None] = lambda: None) -> None:
    """`api` is where other machines reach the API. `gateway` gives the namespace that DNS is served in, if any."""
    nodes, plan = await context.informer(NODES), context.addresses
    at_gateway = _at_gateway(plan)
    external, dns_ports, opening = nodes.index(_by_external_kubelet), None, asyncio.Lock()

    async def wanted_objects() -> dict[Name, Object]:
        nonlocal dns_ports
        if not (api and external[True]):
            return at_gateway
        async with opening:
            if dns_ports is None and (netns := gateway()):
                dns_ports = await dns_relay.start(tasks, api[0], netns, plan.dns_server, lambda: external[True])
        if dns_ports:
            return _objects(plan, api, (api[0], dns_ports[0]), dns_ports[1])
        return _objects(plan, api, (plan.dns_server, 53), 53)

    async def reconcile(name: Name) -> None:
        resource, key = name
        wanted = (await wanted_objects())[name]
        if (found := (await context.informer(resource)).get(key)) is None:
            await context.client.create(resource, wanted)
            return
        drift = {field: value for field, value in wanted.items() if field != "metadata" and found.get(field) != value}
        if drift and resource != SERVICES:
            await context.client.patch(resource, key, drift)

    async def follow(resource: Resource[Any]) -> None:
        loop.follow(await context.informer(resource), lambda obj: {(resource, key_of(obj))} & at_gateway.keys())

    loop = Loop("built-in-services", reconcile, workers=len(at_gateway))
    for name in at_gateway:
        loop.queue.add(name)
    for resource in (SERVICES, ENDPOINTS, ENDPOINT_SLICES):
        await follow(resource)
    loop.follow(nodes, lambda node: at_gateway if kubelets.is_external(node) else ())
    async with asyncio.TaskGroup() as tasks:
        await loop.run()
