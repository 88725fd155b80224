"""CPU and memory in use, measured only when somebody asks."""

import asyncio
from collections.abc import Callable, Iterable, Mapping

from minikube.api import clock
from minikube.api.meta import key_of
from minikube.api.resource import Key
from minikube.client.node import NodeUsage, Usage
from minikube.kubelet.context import LivePod
from minikube.runtime import spec
from minikube.runtime.protocol import Runtime

SHORTEST_WINDOW, LONGEST_WINDOW = 0.5, 60


class UsageMeter:
    """CPU is a rate, so each reading is compared with the one before."""

    def __init__(self, runtime: Runtime, pods: Callable[[], Iterable[LivePod]]) -> None:
        self._runtime = runtime
        self._pods = pods
        self._lock = asyncio.Lock()
        self._counters: Mapping[str, spec.CgroupUsage] = {}
        self._latest = NodeUsage(0, 0, Usage(0, 0), {})
        self._cpu_seconds: dict[str, float] = {}  # Of each container, when it was last measured.
        self.node_cpu_seconds = 0.0  # It keeps those of containers that have ended, so it never falls.

    async def counters(self) -> Mapping[str, spec.CgroupUsage]:
        """Of each running container, by id."""
        counters, before = await self._runtime.usage(), self._cpu_seconds
        self._cpu_seconds = {id_: max(each.cpu_seconds, before.get(id_, 0)) for id_, each in counters.items()}
        self.node_cpu_seconds += sum(seconds - before.get(id_, 0) for id_, seconds in self._cpu_seconds.items())
        return counters

    async def read(self) -> NodeUsage:
        async with self._lock:
            since = self._latest.time
            if 0 <= clock.now() - since < SHORTEST_WINDOW:
                return self._latest
            before = self._counters
            if not 0 <= clock.now() - since < LONGEST_WINDOW:
                before, since = await self.counters(), clock.now()
                await asyncio.sleep(SHORTEST_WINDOW)
            self._counters = await self.counters()
            self._latest = self._compare(before, since)
            return self._latest

    def _compare(self, before: Mapping[str, spec.CgroupUsage], since: float) -> NodeUsage:
        now = clock.now()
        pods: dict[Key, dict[str, Usage]] = {}
        for live in self._pods():
            for name, container in live.state.containers.items():
                if (run := container.run) and (counters := self._counters.get(run.id)):
                    spent, start = (before[run.id].cpu_seconds, since) if run.id in before else (0, run.started_at)
                    cores = max(counters.cpu_seconds - spent, 0) / max(now - start, SHORTEST_WINDOW)
                    pods.setdefault(key_of(live.pod), {})[name] = Usage(cores, counters.memory_bytes)
        each = [usage for containers in pods.values() for usage in containers.values()]
        total = Usage(sum(usage.cpu_cores for usage in each), sum(usage.memory_bytes for usage in each))
        return NodeUsage(now, now - since, total, pods)
