"""What the workload controllers share about pods: creating them, counting them and choosing which to delete."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from minikube.api import clock, names
from minikube.api.errors import AlreadyExists, ApiError
from minikube.api.meta import annotations_of, condition_of, controlled_by
from minikube.api.pods import is_ready, phase
from minikube.api.resource import Object, Resource
from minikube.api.well_known import DELETION_COST
from minikube.client.events import Recorder
from minikube.client.loop import is_namespace_terminating
from minikube.controllers.workloads.cache import CachedWriter, slow_start_batches

if TYPE_CHECKING:
    from minikube.api.types.core import Pod, PodTemplateSpec
    from minikube.api.types.meta import ObjectMeta


PROGRESS = {"Unknown": 1, "Running": 2}
# The most pods that one reconcile makes or deletes, so that a change to a huge workload takes effect soon.
BURST = 1000


def pod_from(template: PodTemplateSpec, resource: Resource[Any], owner: Object) -> Pod:
    """Its metadata, labels and annotations and the top level of its spec are the caller's to change."""
    given = template.get("metadata", {})
    metadata: ObjectMeta = {
        "namespace": owner["metadata"]["namespace"],
        "generateName": f"{owner['metadata']['name']}-",
        "labels": dict(given.get("labels", {})),
        "annotations": dict(given.get("annotations", {})),
        "finalizers": list(given.get("finalizers", ())),
        "ownerReferences": [controlled_by(resource, owner)],
    }
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"].copy()}


class PodControl(NamedTuple):
    """Creates and deletes pods under generated names, with an event on their owner for each."""

    pods: CachedWriter[Pod]
    events: Recorder

    async def create(self, owner: Object, pods: Sequence[Pod]) -> None:
        async def create_one(pod: Pod) -> None:
            try:
                created = await self._create_under_free_name(pod)
            except ApiError as error:
                if not is_namespace_terminating(error):
                    self.events.warning(owner, "FailedCreate", f"Error creating: {error}")
                raise
            self.events.normal(owner, "SuccessfulCreate", f"Created pod: {created['metadata']['name']}")

        await slow_start_batches(create_one, pods)

    async def delete(self, owner: Object, pods: Sequence[Pod]) -> None:
        async def delete_one(pod: Pod) -> None:
            try:
                await self.pods.delete(pod)
            except ApiError as error:
                self.events.warning(owner, "FailedDelete", f"Error deleting: {error}")
                raise
            self.events.normal(owner, "SuccessfulDelete", f"Deleted pod: {pod['metadata']['name']}")

        await slow_start_batches(delete_one, pods)

    async def _create_under_free_name(self, pod: Pod) -> Pod:
        while True:
            metadata = without_zeros(pod["metadata"]) | {"name": names.generate(pod["metadata"]["generateName"])}
            with suppress(AlreadyExists):
                return await self.pods.create({**pod, "metadata": metadata})


def available_from(pod: Pod, min_ready_seconds: int) -> float:
    """When the pod counts as available if it stays ready; infinity if it is not ready."""
    ready = condition_of(pod, "Ready")
    if ready is None or ready["status"] != "True":
        return math.inf
    if not min_ready_seconds:
        return 0
    since = ready.get("lastTransitionTime")
    return clock.parse(since) + min_ready_seconds if since else math.inf


def next_availability(pods: Iterable[Pod], min_ready_seconds: int, now: float) -> float | None:
    """When the mere passing of time next makes a pod available."""
    if not min_ready_seconds:
        return None
    return earliest(*(at for pod in pods if now < (at := available_from(pod, min_ready_seconds)) < math.inf))


def earliest(*times: float | None) -> float | None:
    return min((time for time in times if time is not None), default=None)


def least_useful_first(pods: Iterable[Pod], available: Callable[[Pod], bool] = is_ready) -> list[Pod]:
    """The unbound, the unstarted, the unavailable, the cheap, those on crowded nodes, and then the young."""
    pods_on_node: Counter[str] = Counter()
    ranked = []
    judged = [((*_progress(pod), available(pod), _cost(pod)), _age_rank(pod), pod) for pod in pods]
    for worth, age_rank, pod in sorted(judged, key=lambda each: each[:2], reverse=True):
        node = pod["spec"].get("nodeName", "")
        pods_on_node[node] += 1
        ranked.append(((worth, -pods_on_node[node], age_rank), pod))
    return [pod for _, pod in sorted(ranked, key=lambda pair: pair[0])]


def _progress(pod: Pod) -> tuple[bool, int, bool]:
    return "nodeName" in pod["spec"], PROGRESS.get(phase(pod), 0), is_ready(pod)


def _cost(pod: Pod) -> int:
    try:
        return int(annotations_of(pod).get(DELETION_COST, 0))
    except ValueError:
        return 0


def _age_rank(pod: Pod) -> tuple[float, int, float]:
    ready = condition_of(pod, "Ready") if is_ready(pod) else None
    since = clock.parse(ready["lastTransitionTime"]) if ready and ready.get("lastTransitionTime") else math.inf
    restarts = max((each["restartCount"] for each in pod.get("status", {}).get("containerStatuses", ())), default=0)
    return -since, -restarts, -clock.parse(pod["metadata"]["creationTimestamp"])


def scaled_value(total: int, amount: int | str, *, round_up: bool) -> int:
    """An amount such as maxSurge, which is a number or a percentage of `total`."""
    if isinstance(amount, int):
        return amount
    return (total * int(amount.removesuffix("%")) + (99 if round_up else 0)) // 100


def without_zeros(fields: Mapping[str, Any]) -> Any:
    """As the API stores optional fields, so that an unchanged status compares equal and is not written."""
    return {name: value for name, value in fields.items() if value}
