"""The Services that the daemon itself serves: kube-dns, and the endpoints of `kubernetes`."""

from typing import Any

from minikube.api.address_plan import API_PORT, DNS_SERVER, DNS_SERVICE, GATEWAY
from minikube.api.meta import key_of
from minikube.api.resource import Key, Object, Resource
from minikube.api.resources import ENDPOINT_SLICES, ENDPOINTS, SERVICES
from minikube.api.well_known import SERVICE_NAME_LABEL, SKIP_MIRROR_LABEL
from minikube.client.context import Context
from minikube.client.loop import Loop

KUBERNETES, KUBE_DNS = Key("default", "kubernetes"), Key("kube-system", "kube-dns")
API_PORTS = [{"name": "https", "port": API_PORT, "protocol": "TCP"}]
DNS_PORTS = [{"name": "dns", "port": 53, "protocol": "UDP"}, {"name": "dns-tcp", "port": 53, "protocol": "TCP"}]
DNS_LABELS = {"k8s-app": "kube-dns"}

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


WANTED: dict[Name, Object] = {
    (SERVICES, KUBE_DNS): {
        "metadata": {**KUBE_DNS._asdict(), "labels": {**DNS_LABELS, "kubernetes.io/cluster-service": "true"}},
        "spec": {"clusterIP": DNS_SERVICE, "ports": DNS_PORTS},
    },
    **_endpoints(KUBE_DNS, DNS_SERVER, DNS_PORTS),
    **_endpoints(KUBERNETES, GATEWAY, API_PORTS),
}


async def run(context: Context) -> None:
    async def reconcile(name: Name) -> None:
        resource, key = name
        found, wanted = (await context.informer(resource)).get(key), WANTED[name]
        if found is None:
            await context.client.create(resource, wanted)
            return
        drift = {field: value for field, value in wanted.items() if field != "metadata" and found.get(field) != value}
        if drift and resource != SERVICES:
            await context.client.patch(resource, key, drift)

    async def follow(resource: Resource[Any]) -> None:
        loop.follow(await context.informer(resource), lambda obj: {(resource, key_of(obj))} & WANTED.keys())

    loop = Loop("built-in-services", reconcile, workers=len(WANTED))
    for name in WANTED:
        loop.queue.add(name)
    for resource in (SERVICES, ENDPOINTS, ENDPOINT_SLICES):
        await follow(resource)
    await loop.run()
