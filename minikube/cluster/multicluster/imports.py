"""Writes a ServiceImport with its derived Service and EndpointSlices, and a ServiceExport's conditions."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from minikube.api.errors import MkubeError
from minikube.api.meta import controlled_by, key_of, labels_of, with_condition
from minikube.api.multicluster import (
    IMPORT_NAME_LABEL,
    SERVICE_EXPORTS,
    SERVICE_IMPORTS,
    SOURCE_CLUSTER_LABEL,
    derived_key,
    digest,
)
from minikube.api.resource import Key, Object
from minikube.api.well_known import SERVICE_NAME_LABEL
from minikube.client.informer import Informer
from minikube.client.protocol import Client
from minikube.cluster.multicluster.exports import Export, Merged, Verdict, pick
from minikube.network.services.catalog import by_service, cluster_ip

MANAGER = "multicluster.mkube.io"
MANAGED_BY = "app.kubernetes.io/managed-by"


def is_ours(obj: Object) -> bool:
    return labels_of(obj).get(MANAGED_BY) == MANAGER


def import_of(obj: Object) -> list[Key]:
    """For a derived Service or an imported EndpointSlice."""
    name = labels_of(obj).get(IMPORT_NAME_LABEL)
    return [Key(key_of(obj).namespace, name)] if name and is_ours(obj) else []


@dataclass(frozen=True)
class ImportWriter:
    client: Client
    imports: Informer[Any]
    services: Informer[Any]
    slices: Informer[Any]

    async def write(
        self, key: Key, merged: Merged, exports: Mapping[str, Export], addresses: Mapping[tuple[str, str], str]
    ) -> None:
        """`addresses` are those that stand for other clusters' endpoints."""
        if (found := self.imports.get(key)) and not is_ours(found):
            raise MkubeError(f"the ServiceImport {key} was not made by mkube; delete it")
        properties, derived = merged.properties, derived_key(key)
        is_headless = properties["type"] == "Headless"
        if (service := self.services.get(derived)) and is_headless == bool(cluster_ip(service)):
            await self._delete(self.services, service)  # A cluster IP cannot be added or removed.
        labels = {MANAGED_BY: MANAGER, IMPORT_NAME_LABEL: key.name}
        shared = {"ports": merged.ports, **pick(properties, "sessionAffinity", "sessionAffinityConfig")}
        spec = shared | ({"clusterIP": "None"} if is_headless else {})
        service = await self._apply(self.services, derived, {"labels": labels}, spec=spec)
        metadata = {
            "labels": {**properties.get("exportedLabels", {}), MANAGED_BY: MANAGER},
            "annotations": properties.get("exportedAnnotations", {}),
        }
        spec = {**shared, "type": properties["type"], "ips": [] if is_headless else [cluster_ip(service)]}
        written = await self._apply(self.imports, key, metadata, spec=spec)
        clusters = [{"cluster": name} for name in sorted(exports)]
        if written.get("status", {}).get("clusters") != clusters:
            await self.client.patch(SERVICE_IMPORTS, key, {"status": {"clusters": clusters}}, subresource="status")
        labels |= {SERVICE_NAME_LABEL: derived.name, "endpointslice.kubernetes.io/managed-by": MANAGER}
        owners, wanted = [controlled_by(SERVICE_IMPORTS, written)], set()
        for cluster, export in exports.items():
            metadata = {"labels": {**labels, SOURCE_CLUSTER_LABEL: cluster}, "ownerReferences": owners}
            for name, source in export["slices"].items():
                wanted.add(slice_key := Key(key.namespace, f"imported-{digest(key.name, cluster, name)}"))
                endpoints = [
                    {**each, "addresses": [addresses.get((cluster, each["addresses"][0]), each["addresses"][0])]}
                    for each in source["endpoints"]
                ]
                ports = [port for port in source["ports"] if _is_served(port, export, merged)]
                await self._apply(
                    self.slices, slice_key, metadata, addressType="IPv4", endpoints=endpoints, ports=ports
                )
        await self._delete_slices(key, keep=wanted)

    async def remove(self, key: Key) -> None:
        await self._delete_slices(key, keep=set())
        for informer, name in ((self.services, derived_key(key)), (self.imports, key)):
            if (found := informer.get(name)) and is_ours(found):
                await self._delete(informer, found)

    async def write_conditions(self, export: Object, verdicts: Mapping[str, Verdict]) -> None:
        before = after = export.get("status", {}).get("conditions", [])
        for name, (holds, reason, message) in verdicts.items():
            condition: Any = {"type": name, "status": str(holds), "reason": reason, "message": message}
            after = with_condition(after, condition | {"observedGeneration": export["metadata"]["generation"]})
        if after != before:
            await self.client.update(SERVICE_EXPORTS, {**export, "status": {"conditions": after}}, subresource="status")

    async def _apply(self, informer: Informer[Any], key: Key, metadata: Object, **fields: Any) -> Any:
        resource = informer.resource
        obj = {
            "apiVersion": resource.api_version,
            "kind": resource.kind,
            "metadata": {**key._asdict(), **metadata},
            **fields,
        }
        await informer.catch_up(written := await self.client.patch(resource, key, obj, how="apply"))
        return written

    async def _delete_slices(self, key: Key, keep: set[Key]) -> None:
        for each in list(self.slices.index(by_service)[derived_key(key)]):
            if is_ours(each) and key_of(each) not in keep:
                await self._delete(self.slices, each)

    async def _delete(self, informer: Informer[Any], obj: Object) -> None:
        await self.client.delete(informer.resource, key_of(obj), uid=obj["metadata"]["uid"])
        await informer.catch_up_on_delete(obj)


def _is_served(slice_port: Object, export: Export, merged: Merged) -> bool:
    """A port that lost a conflict must not get the traffic of the winner that has its name."""
    own = [port for port in export["ports"] if port.get("name", "") == slice_port.get("name", "")]
    identity = "name", "protocol", "port"
    return any(pick(port, *identity) == pick(served, *identity) for port in own for served in merged.ports)
