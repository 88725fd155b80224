"""Writes the scheduler's decisions to the API: many pods at once, and those of each pod in order."""

from contextlib import suppress
from typing import NamedTuple

from minikube.api.errors import NotFound
from minikube.api.meta import condition_of, key_of, with_condition
from minikube.api.resource import Key
from minikube.api.resources import PODS
from minikube.api.types.core import Pod, PodCondition, PodStatus
from minikube.client.context import Context
from minikube.client.informer import Informer
from minikube.client.loop import Loop

WRITES_AT_ONCE = 128


class Bind(NamedTuple):
    node_name: str


class MarkUnschedulable(NamedTuple):
    message: str
    nominated_node: str = ""


class DecisionWriter:
    def __init__(self, context: Context, pods: Informer[Pod]) -> None:
        self._context = context
        self._pods = pods
        self._unwritten: dict[Key, Bind | MarkUnschedulable] = {}
        self._loop = Loop("scheduler", self._write, workers=WRITES_AT_ONCE, report=self._report)

    async def run(self) -> None:
        await self._loop.run()

    def send(self, key: Key, decision: Bind | MarkUnschedulable) -> None:
        """It is tried until it is written, replaced or cancelled."""
        self._unwritten[key] = decision
        self._loop.queue.add(key)

    def cancel(self, key: Key) -> None:
        self._unwritten.pop(key, None)

    async def _write(self, key: Key) -> None:
        decision, pod = self._unwritten.get(key), self._pods.get(key)
        if decision is None or pod is None:
            return
        with suppress(NotFound):
            await (self._bind(pod, decision) if isinstance(decision, Bind) else self._mark_unschedulable(pod, decision))
        if self._unwritten.get(key) is decision:
            del self._unwritten[key]

    async def _bind(self, pod: Pod, decision: Bind) -> None:
        key = key_of(pod)
        binding = {
            "apiVersion": "v1",
            "kind": "Binding",
            "metadata": {"namespace": key.namespace, "name": key.name, "uid": pod["metadata"]["uid"]},
            "target": {"kind": "Node", "name": decision.node_name},
        }
        await self._context.client.subresource("POST", PODS, key, "binding", binding)
        self._context.events.normal(pod, "Scheduled", f"Successfully assigned {key} to {decision.node_name}")

    async def _mark_unschedulable(self, pod: Pod, decision: MarkUnschedulable) -> None:
        old = pod.get("status", {})
        reported = (condition_of(pod, "PodScheduled") or {}).get("message", "")
        if MarkUnschedulable(reported, old.get("nominatedNodeName", "")) == decision:
            return
        condition: PodCondition = {
            "type": "PodScheduled",
            "observedGeneration": pod["metadata"].get("generation", 1),
            "status": "False",
            "reason": "Unschedulable",
            "message": decision.message,
        }
        status: PodStatus = {**old, "conditions": with_condition(old.get("conditions", ()), condition)}
        status.pop("nominatedNodeName", None)
        if decision.nominated_node:
            status["nominatedNodeName"] = decision.nominated_node
        marked: Pod = {**pod, "status": status}
        await self._pods.catch_up(await self._context.client.update(PODS, marked, subresource="status"))

    def _report(self, key: Key, error: Exception) -> None:
        if pod := self._pods.get(key):
            self._context.events.warning(pod, "FailedScheduling", str(error) or type(error).__name__)
