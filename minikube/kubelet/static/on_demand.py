"""A node's static pods, for which nothing is imported or started until there is a manifest or a mirror pod."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from minikube.api.resource import Key
from minikube.kubelet.context import NodeContext
from minikube.kubelet.node_root import CONFIG, MANIFESTS

if TYPE_CHECKING:
    from minikube.api.types.core import Pod
    from minikube.kubelet.static.source import StaticPodSource


class StaticPods:
    def __init__(
        self,
        node: NodeContext,
        tasks: asyncio.TaskGroup,
        observe: Callable[[NodeContext, Pod | None, Pod | None], None],
    ) -> None:
        self._node, self._tasks, self._observe = node, tasks, observe
        self._root = node.folders.node_root
        self._source: StaticPodSource | None = None

    def get(self, key: Key) -> Pod | None:
        return self._source.running.get(key) if self._source else None

    def watched_paths(self) -> list[Path]:
        """With the files, since one may be a link to elsewhere, and the parent, since the folder may be replaced."""
        return [self._root / CONFIG, self._root / MANIFESTS, *self._files()]

    async def scan(self) -> None:
        if files := self._files():
            is_new = self._source is None
            await (source := self._source or self._create()).scan(files)
            if is_new:  # Only now is it known which mirrors are still wanted.
                self._tasks.create_task(source.mirrors.run())
        elif self._source:
            await self._source.scan([])

    def start(self) -> None:
        """For a mirror pod, which must be deleted if it has no static pod."""
        if self._source is None:
            self._tasks.create_task(self._create().mirrors.run())

    def _create(self) -> StaticPodSource:
        from minikube.kubelet.static.source import StaticPodSource

        self._source = StaticPodSource(self._node, self._observe)
        return self._source

    def _files(self) -> list[Path]:
        return list(filter(os.path.isfile, (self._root / MANIFESTS).glob("[!.]*")))
