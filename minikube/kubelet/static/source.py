"""Where a node's static pods are kept. To their workers this stands in for the API, so they run without it."""

from __future__ import annotations

import asyncio
import itertools
import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from minikube.api import clock
from minikube.api.errors import Conflict, NotFound
from minikube.api.meta import is_deleting, key_of
from minikube.api.patch import merge_patch
from minikube.api.resource import Key, Resource
from minikube.api.resources import PODS
from minikube.client.protocol import Client
from minikube.kubelet.context import NodeContext
from minikube.kubelet.node_root import MANIFESTS
from minikube.kubelet.static import manifests
from minikube.kubelet.static.mirrors import MirrorPods

if TYPE_CHECKING:
    from minikube.api.types.core import Pod

log = logging.getLogger(__name__)


class StaticPodSource:
    def __init__(self, node: NodeContext, observe: Callable[[NodeContext, Pod | None, Pod | None], None]) -> None:
        self.running: dict[Key, Pod] = {}  # With those that are stopping.
        self.mirrors = MirrorPods(node, self.running)
        self._node = node
        self._observe = observe
        client = cast(Client, _WorkerClient(self, node.context.client))
        self._workers_node = replace(node, context=replace(node.context, client=client))
        self._manifests = manifests.Manifests({}, [])
        self._has_scanned = False
        self._revisions = itertools.count(1)

    async def scan(self, files: Sequence[Path]) -> None:
        node, before = self._node.registration.node, self._manifests
        name = node["metadata"]["name"]
        self._manifests = await asyncio.to_thread(manifests.read, files, name, before.by_file)
        for problem in self._manifests.problems:
            if problem not in before.problems:
                log.warning("node %s: %s/%s", name, MANIFESTS, problem)
                self._node.context.events.warning(node, "InvalidStaticPod", f"{MANIFESTS}/{problem}")
        self._follow_manifests(is_first=not self._has_scanned)
        self._has_scanned = True

    def store(self, pod: Pod) -> Pod:
        stored: Pod = {**pod, "metadata": {**pod["metadata"], "resourceVersion": str(next(self._revisions))}}
        old, self.running[key_of(pod)] = self.running.get(key_of(pod)), stored
        self._observe(self._workers_node, old, stored)
        self.mirrors.changed(key_of(pod))
        return stored

    def remove(self, key: Key) -> None:
        self._observe(self._workers_node, self.running.pop(key), None)
        self.mirrors.changed(key)
        self._follow_manifests()

    def _follow_manifests(self, *, is_first: bool = False) -> None:
        """A changed pod starts only when the old one of its name has stopped."""
        wanted = {key_of(pod): pod for pod in self._manifests.by_file.values()}
        for key, pod in list(self.running.items()):
            if not is_deleting(pod) and (key not in wanted or wanted[key]["metadata"]["uid"] != pod["metadata"]["uid"]):
                self.store({**pod, "metadata": {**pod["metadata"], "deletionTimestamp": clock.timestamp()}})
        for key in wanted.keys() - self.running.keys():
            # After a restart, the mirror remembers the pod's start and its restart counts.
            status = (self.mirrors.of(wanted[key]) or {}).get("status", {})
            self.store({**wanted[key], "status": status} if is_first and "containerStatuses" in status else wanted[key])


class _WorkerClient:
    """Takes a worker's writes to its pod, and passes all else on to the API."""

    def __init__(self, source: StaticPodSource, client: Client) -> None:
        self._source = source
        self._client = client

    def __getattr__(self, name: str) -> Any:
        return getattr(self._client, name)

    async def update(self, resource: Resource[Pod], pod: Pod, *, subresource: str) -> Pod:
        return self._source.store({**self._stored(key_of(pod), pod["metadata"]["uid"]), "status": pod["status"]})

    async def patch(self, resource: Resource[Pod], key: Key, patch: Any, **_: object) -> Pod:
        return self._source.store(
            cast("Pod", merge_patch(self._stored(key, patch.get("metadata", {}).get("uid")), patch))
        )

    async def delete(self, resource: Resource[Pod], key: Key, *, uid: str, **_: object) -> None:
        self._stored(key, uid)
        self._source.remove(key)

    def _stored(self, key: Key, uid: str | None) -> Pod:
        if (pod := self._source.running.get(key)) is None:
            raise NotFound.of(PODS, key.name)
        if uid and pod["metadata"]["uid"] != uid:
            raise Conflict(f"the static pod {key} has been replaced")
        return pod
