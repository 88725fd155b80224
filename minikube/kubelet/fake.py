"""A node that only simulates its pods, for trying schedulers and controllers at scale.

A pod is Running and Ready at once, and stays so. A phase or container status that someone else then writes
is kept, so a test can make a pod fail, finish or lose its readiness.
"""

from __future__ import annotations

import asyncio
import itertools
import zlib
from collections.abc import AsyncGenerator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from minikube import __version__
from minikube.api import clock, pods
from minikube.api.address_plan import FAKE_RANGE
from minikube.api.errors import BadRequest
from minikube.api.meta import condition_of, is_deleting, key_of
from minikube.api.resource import Key
from minikube.api.resources import PODS
from minikube.api.streams import LogOptions, ProcessStreams
from minikube.api.well_known import FAKE_LABEL, RESIZE_PENDING
from minikube.client.context import Context
from minikube.client.informer import Informer, by_node
from minikube.client.inspection import Listener
from minikube.client.loop import Loop
from minikube.client.node import NodeUsage, Stdio, Usage
from minikube.kubelet import allocation
from minikube.kubelet.admission import PodAdmission
from minikube.kubelet.node import NodeRegistration
from minikube.kubelet.plan import roles
from minikube.kubelet.settings import NodeSettings
from minikube.kubelet.state import ContainerRun, PodState, Termination
from minikube.kubelet.status import pod_status, rejected_status, with_conditions

if TYPE_CHECKING:
    from minikube.api.types.core import Pod, PodStatus

BLOCK = 1024  # Addresses for each node.


class FakeKubelet:
    _pods: Informer[Pod]
    _loop: Loop[Key]

    def __init__(self, context: Context, settings: NodeSettings) -> None:
        self.name = settings.name
        self.ready = asyncio.Event()
        self._context = context.named("kubelet", settings.name)
        marked = replace(settings, labels={**settings.labels, FAKE_LABEL: "true"})
        self._registration = NodeRegistration(self._context, marked, f"fake://{__version__}")
        self._admission = PodAdmission()
        self._first_address = _first_address_of(settings.name)
        self._address = str(FAKE_RANGE[self._first_address])
        self._addresses: dict[str, str] = {}  # By pod uid.

    async def run(self) -> None:
        self._admission, self._addresses = PodAdmission(), {}
        self._pods = await self._context.informer(PODS)
        loop = self._loop = Loop(self.name, self._reconcile, workers=2)

        def observe(old: Pod | None, new: Pod | None) -> None:
            self._admission.observe(old, new)
            if new:
                loop.queue.add(key_of(new))
                if _is_fake(address := new.get("status", {}).get("podIP", "")):
                    self._addresses[new["metadata"]["uid"]] = address
            elif old:
                self._addresses.pop(old["metadata"]["uid"], None)

        async with self._registration.registered(), asyncio.TaskGroup() as tasks:
            await self._registration.report_ready(self._address)
            with self._pods.index(by_node).subscription(self.name, observe):
                tasks.create_task(loop.run())
                self.ready.set()
                try:
                    await self._registration.keep_alive(self._address)
                finally:
                    self.ready.clear()

    async def _reconcile(self, key: Key) -> None:
        pod = self._pods.get(key)
        if pod is None or pod["spec"].get("nodeName") != self.name:
            return
        client = self._context.client
        # A final status is worth writing only if a finalizer keeps the pod there to be read.
        watched = not is_deleting(pod) or pod["metadata"].get("finalizers")
        if watched and not pods.is_finished(pod) and (status := await self._status(pod)) != pod.get("status"):
            reported: Pod = {**pod, "status": status}
            await client.update(PODS, reported, subresource="status")
        if is_deleting(pod) and pod["metadata"].get("deletionGracePeriodSeconds"):
            await client.delete(PODS, key, uid=pod["metadata"]["uid"], grace_seconds=0)

    async def _status(self, pod: Pod) -> PodStatus:
        status = pod.get("status", {})
        if is_deleting(pod):
            return self._simulate(pod, termination=Termination(143, clock.now(), "Error"))
        if "containerStatuses" in status and not _is_fake(status.get("podIP", "")):
            return self._simulate(pod)  # It was stored with an address that may be a real machine's.
        is_current = status.get("observedGeneration") == pod["metadata"].get("generation", 1)
        if "containerStatuses" in status and is_current and not condition_of(pod, RESIZE_PENDING):
            return with_conditions(pod, status, has_sandbox=True)
        if failure := await self._admission.admit(pod, self._registration.node, self._context.client):
            self._context.events.warning(pod, failure.reason, failure.message)
            return rejected_status(pod, failure)
        return self._simulate(pod)

    def _simulate(self, pod: Pod, termination: Termination | None = None) -> PodStatus:
        now, uid = clock.now(), pod["metadata"]["uid"]
        since = clock.parse(began) if (began := pod.get("status", {}).get("startTime")) else now
        state = PodState(
            since, self._address, self._address_of(pod), has_sandbox=not termination, finished=bool(termination)
        )
        allocation.restore(pod, state)
        if not termination:
            retry = partial(self._loop.queue.add, key_of(pod))
            allocation.allocate(pod, state, self._admission, self._registration.node, retry)
        for role, container in roles(pod):
            run = ContainerRun(
                f"fake-{uid}-{container['name']}", container["image"], "", since, started=True, ready=True
            )
            run.termination = Termination(0, since, "Completed") if role == "init" else termination
            run.resources = state.allocated_to(container)
            state.of(container).run = run
        return pod_status(pod, state)

    def _address_of(self, pod: Pod) -> str:
        if pod["spec"].get("hostNetwork"):
            return self._address
        uid = pod["metadata"]["uid"]
        if uid not in self._addresses:
            taken = set(self._addresses.values())
            block = range(self._first_address + 1, self._first_address + BLOCK - 1)
            candidates = itertools.chain(block[len(taken) :], itertools.count(block.start))  # The likely ones first.
            spelled = (str(FAKE_RANGE[offset % FAKE_RANGE.num_addresses]) for offset in candidates)
            self._addresses[uid] = next(address for address in spelled if address not in taken)
        return self._addresses[uid]

    async def logs(self, pod: Key, container: str, options: LogOptions) -> AsyncGenerator[bytes, None]:
        raise self._not_real(pod, "it has no log")

    async def exec(self, pod: Key, container: str, command: Sequence[str], stdio: Stdio) -> ProcessStreams:
        raise self._not_real(pod, "nothing can run in it")

    async def attach(self, pod: Key, container: str, stdio: Stdio) -> ProcessStreams:
        raise self._not_real(pod, "there is nothing to attach to")

    async def dial(self, pod: Key, port: int, *, loopback: bool) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        raise self._not_real(pod, "it has no network")

    async def listeners(self, pod: Key) -> list[Listener]:
        raise self._not_real(pod, "it has no network")

    async def usage(self) -> NodeUsage:
        return NodeUsage(clock.now(), 0, Usage(0, 0), {})

    def _not_real(self, pod: Key, so: str) -> BadRequest:
        return BadRequest(
            f'pod "{pod.name}" is only simulated, on the fake node "{self.name}", so {so}; '
            f"to run it for real, keep it off nodes labelled {FAKE_LABEL}"
        )


def _is_fake(address: str) -> bool:
    return address.startswith(f"{FAKE_RANGE[0].packed[0]}.")  # It is a /8, and parsing would slow every pod.


def _first_address_of(name: str) -> int:
    """Where a node's addresses begin. Nodes that are numbered in a row never share a block."""
    stem = name.rstrip("0123456789")
    return (zlib.crc32(stem.encode()) + int(name[len(stem) :] or 0)) * BLOCK % FAKE_RANGE.num_addresses + 1
