"""What CSI drivers allow: how many volumes a node may have, and where there is room for a new one."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from minikube.api import quantity, resources, volumes
from minikube.api.csi import VolumeId
from minikube.api.meta import key_of
from minikube.api.resource import Key
from minikube.api.selectors import from_label_selector
from minikube.api.types.core import PersistentVolume, PersistentVolumeClaim
from minikube.api.types.storage import CSIDriver, CSINode, CSIStorageCapacity, StorageClass, VolumeAttachment
from minikube.client.context import Context
from minikube.client.informer import Informer, by_node
from minikube.scheduler.cluster import NodeInfo


def by_class(capacity: CSIStorageCapacity) -> tuple[str]:
    return (capacity["storageClassName"],)


@dataclass(frozen=True)
class CsiLimits:
    claims: Informer[PersistentVolumeClaim]
    volumes: Informer[PersistentVolume]
    classes: Informer[StorageClass]
    drivers: Informer[CSIDriver]
    nodes: Informer[CSINode]
    capacities: Informer[CSIStorageCapacity]
    attachments: Informer[VolumeAttachment]

    @classmethod
    async def following(cls, context: Context) -> Self:
        return cls(
            await context.informer(resources.PERSISTENT_VOLUME_CLAIMS),
            await context.informer(resources.PERSISTENT_VOLUMES),
            await context.informer(resources.STORAGE_CLASSES),
            await context.informer(resources.CSI_DRIVERS),
            await context.informer(resources.CSI_NODES),
            await context.informer(resources.CSI_STORAGE_CAPACITIES),
            await context.informer(resources.VOLUME_ATTACHMENTS),
        )

    def can_attach(self, claims: Iterable[Key], node: NodeInfo) -> bool:
        """A volume counts once, however many pods use it, and until it has been detached."""
        registered = self.nodes.get(Key("", node.name))
        drivers = (registered["spec"].get("drivers") or ()) if registered else ()
        limits = {
            each["name"]: each["allocatable"]["count"] for each in drivers if "count" in each.get("allocatable", ())
        }
        if not limits:
            return True
        present = {self._of_claim(claim) for placed in node.placed.values() for claim in placed.pod_info.claims}
        for attachment in self.attachments.index(by_node)[node.name]:
            present.add(self._of_volume(attachment["spec"]["source"].get("persistentVolumeName", "")))
        added = set(map(self._of_claim, claims)) - present
        counts = Counter(volume.driver for volume in present | added if volume)
        return all(counts[new.driver] <= limits[new.driver] for new in added if new and new.driver in limits)

    def has_room(self, claim: PersistentVolumeClaim, storage_class: StorageClass, node: NodeInfo) -> bool:
        driver = self.drivers.get(Key("", storage_class["provisioner"]))
        if driver is None or not driver["spec"].get("storageCapacity"):
            return True
        size = quantity.value(claim["spec"]["resources"]["requests"]["storage"])
        return any(
            quantity.value(each.get("maximumVolumeSize", each.get("capacity", "0"))) >= size
            and "nodeTopology" in each
            and from_label_selector(each["nodeTopology"]).matches(node.labels)
            for each in self.capacities.index(by_class)[storage_class["metadata"]["name"]]
        )

    def _of_claim(self, key: Key) -> VolumeId | None:
        if (claim := self.claims.get(key)) is None:
            return None
        if name := claim["spec"].get("volumeName"):
            return self._of_volume(name)
        # Its volume is yet to be made, so the claim's name stands for the handle.
        storage_class = self.classes.get(Key("", volumes.class_name(claim)))
        return VolumeId(storage_class["provisioner"], str(key_of(claim))) if storage_class else None

    def _of_volume(self, name: str) -> VolumeId | None:
        volume = self.volumes.get(Key("", name))
        return VolumeId.of(volume) if volume and "csi" in volume["spec"] else None
