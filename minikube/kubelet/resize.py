"""The second half of a resize: giving a pod's running containers the resources that were allocated to them."""

from __future__ import annotations

import asyncio
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

import orjson

from minikube.api import clock, pods
from minikube.api.errors import MkubeError
from minikube.api.well_known import RESIZE_IN_PROGRESS
from minikube.client.backoff import backoff
from minikube.kubelet import allocation, specs
from minikube.kubelet.context import LivePod
from minikube.kubelet.state import ContainerRun, KillReason
from minikube.runtime.spec import Limits

if TYPE_CHECKING:
    from minikube.api.types.core import Container, Pod, ResourceRequirements

BUSY_SECONDS = 0.05


class Resizer:
    def __init__(self, live: LivePod, launching: asyncio.Lock) -> None:
        self.retry_at = math.inf
        self._live = live
        self._launching = launching
        self._failures = 0
        self._pod_limits: Limits | None = None  # The highest that the pod's cgroup may have, during a resize.

    def allocate(self) -> bool:
        """Whether the pod was given other resources."""
        live, state, before = self._live, self._live.state, self._live.state.allocated
        if not allocation.allocate(live.pod, state, live.node.admission, live.node.registration.node, live.changed):
            return False
        for name, resources in state.allocated.items():
            if resources != before[name] and (run := state.containers[name].run) and run.termination:
                run.resized = True
        old = specs.pod_limits(pods.with_resources(live.pod["spec"], before))
        self._pod_limits = _larger(self._pod_limits or old, old)
        allocation.set_condition(state, RESIZE_IN_PROGRESS, live.pod["metadata"].get("generation", 1))
        self._failures = 0
        return True

    def cancel(self) -> None:
        """For a pod that is ending."""
        self.retry_at = math.inf
        self._live.node.admission.cancel_resize(self._live.uid)

    async def apply(self) -> None:
        """Take the resize that is in progress, if any, as far as it can go now."""
        live, state = self._live, self._live.state
        condition = state.resize_conditions.get(RESIZE_IN_PROGRESS)
        if condition and self._failures and clock.now() < self.retry_at < math.inf:
            return
        self.retry_at = math.inf
        if condition is None:
            return
        if self._launching.locked():  # A sandbox or a container is being made, perhaps with the old resources.
            self.retry_at = clock.now() + BUSY_SECONDS
            return
        generation = condition.get("observedGeneration", 1)
        try:
            async with self._launching:
                is_complete = await self._update_limits()
        except (MkubeError, OSError) as error:
            self._failures += 1
            self.retry_at = clock.now() + backoff(self._failures, first=0.5, longest=10)
            allocation.set_condition(state, RESIZE_IN_PROGRESS, generation, "Error", str(error))
            return
        allocation.set_condition(state, RESIZE_IN_PROGRESS, generation)
        if is_complete:
            self._pod_limits = None
            del state.resize_conditions[RESIZE_IN_PROGRESS]
            live.normal("ResizeCompleted", f"Pod resize completed: {_summary(live.allocated_pod)}")

    async def _update_limits(self) -> bool:
        """False while a container has yet to stop for its restart. The pod's cgroup grows first and shrinks last."""
        live, runtime, pod = self._live, self._live.node.runtime, self._live.allocated_pod
        if not live.state.has_sandbox:
            return True
        in_place: dict[str, ContainerRun] = {}
        restarting: dict[str, ContainerRun] = {}
        for container in pods.containers_and_sidecars(pod["spec"]):
            run = live.state.of(container).run
            if run and not run.termination and run.resources != container.get("resources", {}):
                (restarting if needs_restart(container, run.resources) else in_place)[container["name"]] = run
        actual = {name: run.resources for name, run in (in_place | restarting).items()}
        old, new = specs.pod_limits(pods.with_resources(pod["spec"], actual)), specs.pod_limits(pod["spec"])
        old = self._pod_limits = _larger(self._pod_limits or old, old)
        await runtime.update_limits(live.uid, _larger(old, new))
        await self._check_memory(in_place, None if restarting or not _lowers_memory(old, new) else new.memory)
        for name, run in in_place.items():
            resources = live.state.allocated[name]
            await runtime.update_limits(live.uid, specs.container_limits(pod["spec"], resources), run.id)
            run.resources = resources
        for name, run in restarting.items():
            run.resized = True
            run.kill_reason = run.kill_reason or KillReason(f"Container {name} resize requires restart", restart=True)
        if not restarting:
            await runtime.update_limits(live.uid, new)
        return not restarting

    async def _check_memory(self, runs: Mapping[str, ContainerRun], pod_limit: int | None) -> None:
        """The kernel would meet a limit beneath what is in use by killing, so the resize waits instead."""
        live, spec = self._live, self._live.pod["spec"]
        lowered: list[tuple[str, str, int | None]] = [("pod", "", pod_limit)]
        for name, run in runs.items():
            new = specs.container_limits(spec, live.state.allocated[name])
            if _lowers_memory(specs.container_limits(spec, run.resources), new):
                lowered.append((f'container "{name}"', run.id, new.memory))
        problems = [
            f"attempting to set {subject} memory limit ({limit}) below current usage ({used})"
            for subject, id_, limit in lowered
            if limit and (used := await live.node.runtime.memory_in_use(live.uid, id_)) >= limit
        ]
        if problems:
            listed = problems[0] if len(problems) == 1 else f"[{', '.join(problems)}]"
            raise MkubeError(f"cannot decrease memory limits: {listed}")


def needs_restart(container: Container, actual: ResourceRequirements) -> bool:
    """Whether a request or limit has changed whose `resizePolicy` is RestartContainer."""
    wanted = container.get("resources", {})
    sides = [(each.get("requests", {}), each.get("limits", {})) for each in (actual, wanted)]
    return any(
        old.get(policy["resourceName"]) != new.get(policy["resourceName"])
        for policy in container.get("resizePolicy", ())
        if policy["restartPolicy"] == "RestartContainer"
        for old, new in zip(*sides, strict=True)
    )


def _lowers_memory(old: Limits, new: Limits) -> bool:
    return (new.memory or math.inf) < (old.memory or math.inf)


def _larger(old: Limits, new: Limits) -> Limits:
    cpu = max(old.cpu, new.cpu) if old.cpu and new.cpu else None
    memory = max(old.memory, new.memory) if old.memory and new.memory else None
    return Limits(new.cpu_request, cpu, memory, new.pids)


def _summary(pod: Pod) -> str:
    lists = {"initContainers": pod["spec"].get("initContainers"), "containers": pod["spec"]["containers"]}
    return orjson.dumps(
        {
            field: [{"name": each["name"], "resources": each.get("resources", {})} for each in containers]
            for field, containers in lists.items()
            if containers
        }
    ).decode()
