"""The LoadBalancer Service that gives a Gateway its addresses, and the EndpointSlice that leads it to the proxy."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from minikube.api.gateways import GROUP, MANAGED_BY, is_gateway_service, service_key
from minikube.api.meta import controlled_by, controller_of, key_of
from minikube.api.resource import Key, Object, Resource
from minikube.api.resources import ENDPOINT_SLICES, SERVICES
from minikube.api.well_known import SERVICE_NAME_LABEL
from minikube.client.context import Context
from minikube.client.loop import Loop
from minikube.network.gateway_api.listeners import open_ports
from minikube.network.gateway_api.objects import GatewayObjects, spec_changed

if TYPE_CHECKING:
    from minikube.api.types.core import Service

MAX_LABEL_LENGTH = 63


def gateway_of(obj: Object) -> list[Key]:
    """For its Service or its EndpointSlice."""
    owner = controller_of(obj) if is_gateway_service(obj) else None
    return [Key(key_of(obj).namespace, owner["name"])] if owner else []


def by_service_key(gateway: Object) -> tuple[Key]:
    return (service_key(key_of(gateway)),)


def service_for(gateway: Object, resource: Resource[Any], ports: Iterable[int]) -> Object:
    return {
        "metadata": _metadata(gateway, resource, {}),
        "spec": {
            "type": "LoadBalancer",
            "allocateLoadBalancerNodePorts": True,
            "ports": [{"name": f"port-{port}", "port": port, "protocol": "TCP"} for port in ports],
        },
    }


def slice_for(gateway: Object, resource: Resource[Any], service: Service, proxy: str) -> Object:
    ports = [port for port in service["spec"]["ports"] if "nodePort" in port]
    return {
        "metadata": _metadata(gateway, resource, {SERVICE_NAME_LABEL: key_of(service).name}),
        "addressType": "IPv4",
        "endpoints": [{"addresses": [proxy], "conditions": {"ready": True}}],
        "ports": [{"name": port.get("name", ""), "port": port["nodePort"], "protocol": "TCP"} for port in ports],
    }


def _metadata(gateway: Object, resource: Resource[Any], labels: Object) -> Object:
    key, infrastructure = key_of(gateway), gateway["spec"].get("infrastructure", {})
    named = {f"{GROUP}/gateway-name": key.name} if len(key.name) <= MAX_LABEL_LENGTH else {}
    return {
        **service_key(key)._asdict(),
        "labels": {**infrastructure.get("labels", {}), **named, **MANAGED_BY, **labels},
        "annotations": infrastructure.get("annotations", {}),
        "ownerReferences": [controlled_by(resource, gateway)],
    }


async def run(context: Context, objects: GatewayObjects) -> None:
    slices, owner = await context.informer(ENDPOINT_SLICES), objects.gateways.resource

    async def apply(resource: Resource[Any], obj: Object) -> Any:
        typed = {"apiVersion": resource.api_version, "kind": resource.kind, **obj}
        return await context.client.patch(resource, key_of(obj), typed, how="apply")

    async def reconcile(key: Key) -> None:
        gateway, name = objects.our_gateway(key), service_key(key)
        ports = open_ports(gateway, objects) if gateway else {}
        existing = objects.services.get(name)
        if gateway and ports:
            if not existing or gateway_of(existing) == [key]:  # Else the name is taken, as its status says.
                service = await apply(SERVICES, service_for(gateway, owner, ports))
                await apply(ENDPOINT_SLICES, slice_for(gateway, owner, service, context.addresses.ingress))
            return
        for resource, found in ((SERVICES, existing), (ENDPOINT_SLICES, slices.get(name))):
            if found and gateway_of(found) == [key]:
                await context.client.delete(resource, name, uid=found["metadata"]["uid"])

    def report(key: Key, error: Exception) -> None:
        if gateway := objects.gateways.get(key):
            context.events.warning(gateway, "FailedSync", f"cannot write the Service {service_key(key)}: {error}")

    loop = Loop("gateway-services", reconcile, workers=2, report=report)
    loop.follow_changes(objects.gateways, lambda old, new: map(key_of, spec_changed(old, new)))
    loop.follow(objects.classes, lambda _: map(key_of, objects.gateways.all()))
    loop.follow(objects.services, lambda each: map(key_of, objects.gateways.index(by_service_key)[key_of(each)]))
    loop.follow(slices, gateway_of)
    await loop.run()
