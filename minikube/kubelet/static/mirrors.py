"""Mirror pods, which show a node's static pods in the API. Changing or deleting one does nothing to its pod."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from minikube.api import pods
from minikube.api.errors import MkubeError
from minikube.api.meta import annotations_of, controlled_by, is_deleting, key_of, labels_of
from minikube.api.resource import Key
from minikube.api.resources import NODES, PODS
from minikube.api.well_known import CONFIG_MIRROR
from minikube.client.loop import Loop
from minikube.kubelet.context import NodeContext

if TYPE_CHECKING:
    from minikube.api.types.core import Pod, PodStatus


class MirrorPods:
    def __init__(self, node: NodeContext, static_pods: Mapping[Key, Pod]) -> None:
        self._node = node
        self._static_pods = static_pods
        self._loop = Loop("the kubelet's mirror pods", self._reconcile, workers=2, report=self._report)

    async def run(self) -> None:
        self._loop.follow(
            self._node.pods,
            lambda pod: [key_of(pod)] if pods.is_mirror(pod) or key_of(pod) in self._static_pods else [],
        )
        await self._loop.run()

    def changed(self, key: Key) -> None:
        self._loop.queue.add(key)

    def of(self, static: Pod) -> Pod | None:
        mirror = self._node.pods.get(key_of(static))
        return mirror if mirror and annotations_of(mirror).get(CONFIG_MIRROR) == static["metadata"]["uid"] else None

    async def _reconcile(self, key: Key) -> None:
        client, cache = self._node.context.client, self._node.pods
        static, present = self._static_pods.get(key), cache.get(key)
        if present is None:
            if static and not is_deleting(static):
                await cache.catch_up(await client.create(PODS, self._mirror_for(static)))
        elif not pods.is_mirror(present):
            if static:
                raise MkubeError("another pod has its name")
        elif static is None or not self.of(static) or is_deleting(present):
            await client.delete(PODS, key, uid=present["metadata"]["uid"], grace_seconds=0)
        else:
            status: PodStatus = {**static["status"], "qosClass": present["status"]["qosClass"]}
            if status != present["status"]:
                reported: Pod = {**present, "status": status}
                await cache.catch_up(await client.update(PODS, reported, subresource="status"))

    def _mirror_for(self, static: Pod) -> Pod:
        (namespace, name), owner = key_of(static), controlled_by(NODES, self._node.registration.node)
        del owner["blockOwnerDeletion"]
        return {
            "metadata": {
                "namespace": namespace,
                "name": name,
                "labels": dict(labels_of(static)),
                "annotations": {**annotations_of(static), CONFIG_MIRROR: static["metadata"]["uid"]},
                "ownerReferences": [owner],
            },
            "spec": static["spec"],
        }

    def _report(self, key: Key, error: Exception) -> None:
        message = (
            f"the mirror of the static pod {key} cannot be written: {error}; "
            "until it is, CNI plug-ins or any NetworkPolicy keep the pod from starting, unless it has hostNetwork"
        )
        self._node.context.events.warning(self._node.registration.node, "FailedMirrorPod", message)
