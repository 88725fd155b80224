"""The node's step in expanding a CSI volume.

The driver's resizer grows the volume and marks its claim. A node that has it mounted then has the driver grow its file
system, and gives the claim its new capacity.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from minikube.api import clock, quantity
from minikube.api.errors import Conflict, MkubeError
from minikube.api.meta import annotations_of, is_true, key_of, with_condition
from minikube.api.resource import Object
from minikube.api.resources import PERSISTENT_VOLUME_CLAIMS, PERSISTENT_VOLUMES
from minikube.kubelet.context import LivePod
from minikube.kubelet.grpc import RpcError
from minikube.kubelet.references import PodReferences

if TYPE_CHECKING:
    from minikube.api.types.core import PersistentVolumeClaim

PENDING, IN_PROGRESS, INFEASIBLE = "NodeResizePending", "NodeResizeInProgress", "NodeResizeInfeasible"
CONDITIONS = ("Resizing", "FileSystemResizePending", "ControllerResizeError", "NodeResizeError")
NOT_REQUIRED = "volume.kubernetes.io/node-expansion-not-required"
HOPELESS = ("InvalidArgument", "OutOfRange", "NotFound")
RETRY_SECONDS = 2  # The report of a failure changes the claim, which would otherwise bring another attempt at once.


@dataclass
class Expansion:
    """Of one volume that a pod has mounted."""

    live: LivePod
    references: PodReferences
    claim_name: str
    volume_name: str
    call_driver: Callable[[int], Awaitable[bool]]  # With the new size. False if the driver has no such call.
    _size: int = 0  # Of the file system, as far as this node knows.
    _retry_at: float = 0

    async def catch_up(self) -> bool:
        """False if it is to be tried again later."""
        claim = self.references.get(PERSISTENT_VOLUME_CLAIMS, self.claim_name)
        volume = self.references.get(PERSISTENT_VOLUMES, self.volume_name)
        if not (claim and volume and "storage" in claim["status"].get("capacity", ())):
            return True
        size, reported = volume["spec"]["capacity"]["storage"], quantity.value(claim["status"]["capacity"]["storage"])
        self._size = self._size or reported
        is_due = _awaits_node(claim) or (reported >= quantity.value(size) and _needs_every_node(claim))
        if quantity.value(size) <= self._size or not is_due:
            return True
        if clock.now() < self._retry_at:
            return False
        try:
            await self._expand(claim, size)
        except Conflict:  # Another pod's worker was first.
            return False
        except MkubeError as error:
            self._retry_at = clock.now() + RETRY_SECONDS
            message = f'NodeExpandVolume.NodeExpandVolume failed for volume "{self.volume_name}" : {error}'
            self.live.warning("VolumeResizeFailed", message)
            return False
        self._size = quantity.value(size)
        return True

    async def _expand(self, claim: PersistentVolumeClaim, size: str) -> None:
        if not _awaits_node(claim):
            await self.call_driver(quantity.value(size))
            return
        claim = await self._report(claim, IN_PROGRESS)
        conditions = claim["status"].get("conditions", [])
        try:
            if not await self.call_driver(quantity.value(size)):
                raise MkubeError("NodeExpand is not supported by the CSI driver")
        except RpcError as error:
            failure = {"type": "NodeResizeError", "status": "True", "message": f"failed to expand pvc with {error}"}
            state = INFEASIBLE if error.code in HOPELESS else IN_PROGRESS
            await self._report(claim, state, conditions=with_condition(conditions, failure))
            raise
        others = [each for each in conditions if each["type"] not in CONDITIONS]
        await self._report(claim, None, capacity={"storage": size}, conditions=others or None)
        node = self.live.pod["spec"]["nodeName"]
        for subject in (claim, self.live.pod):
            message = f'MountVolume.NodeExpandVolume succeeded for volume "{self.volume_name}" {node}'
            self.live.node.context.events.normal(subject, "FileSystemResizeSuccessful", message)

    async def _report(self, claim: PersistentVolumeClaim, state: str | None, **more: object) -> PersistentVolumeClaim:
        patch: Object = {
            "metadata": {"resourceVersion": claim["metadata"]["resourceVersion"]},
            "status": {"allocatedResourceStatuses": {"storage": state} if state else None, **more},
        }
        client = self.live.node.context.client
        return await client.patch(PERSISTENT_VOLUME_CLAIMS, key_of(claim), patch, how="merge", subresource="status")


def _awaits_node(claim: PersistentVolumeClaim) -> bool:
    """An older resizer sets only the condition."""
    state = claim["status"].get("allocatedResourceStatuses", {}).get("storage")
    return state in (PENDING, IN_PROGRESS) if state else is_true(claim, "FileSystemResizePending")


def _needs_every_node(claim: PersistentVolumeClaim) -> bool:
    return "ReadWriteMany" in claim["spec"]["accessModes"] and NOT_REQUIRED not in annotations_of(claim)
