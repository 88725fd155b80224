"""Which pods a Job starts and stops next."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from minikube.api.meta import is_true
from minikube.api.pods import is_active, is_finished
from minikube.api.resources import JOBS
from minikube.api.well_known import JOB_FINALIZER
from minikube.controllers.workloads.job import indexes
from minikube.controllers.workloads.job.failures import (
    FAILURE_COUNT,
    IGNORED_COUNT,
    Attempts,
    attempts_after,
    retry_time,
)
from minikube.controllers.workloads.job.tracking import PodCounts, awaits_termination, is_finishing
from minikube.controllers.workloads.pods import BURST, earliest, least_useful_first, pod_from

if TYPE_CHECKING:
    from minikube.api.types.batch import Job
    from minikube.api.types.core import Pod


class PodChanges(NamedTuple):
    create: Sequence[Pod] = ()
    delete_uncounted: Sequence[Pod] = ()  # Surplus or suspended pods, which have not failed.
    delete_as_failed: Sequence[Pod] = ()
    retry_at: float | None = None


def plan(job: Job, pods: Sequence[Pod], counts: PodCounts, next_try: float, now: float) -> PodChanges:
    active = list(filter(is_active, pods))
    if is_true(job, "FailureTarget"):
        return PodChanges(delete_as_failed=active)
    wanted = _wanted(job, len(active), counts)
    if surplus := _surplus(job, active, counts, wanted):
        return PodChanges(delete_uncounted=surplus)
    occupants = [pod for pod in pods if not is_finished(pod)] if awaits_termination(job) else active
    room = min(wanted - len(occupants), BURST)
    if room <= 0:
        return PodChanges()
    if "backoffLimitPerIndex" not in job["spec"] and now < next_try:
        return PodChanges(retry_at=next_try)
    if not indexes.is_indexed(job):
        return PodChanges(create=[_pod_for(job)] * room)
    return _fill_indexes(job, occupants, counts, room, now)


def _wanted(job: Job, active: int, counts: PodCounts) -> int:
    spec = job["spec"]
    if spec.get("suspend") or is_finishing(job):
        return 0
    if "completions" not in spec:  # A work queue: one success means that it is empty, and the rest will follow.
        return active if counts.succeeded.total else spec["parallelism"]
    return max(min(spec["parallelism"], spec["completions"] - counts.succeeded.total), 0)


def _surplus(job: Job, active: Sequence[Pod], counts: PodCounts, wanted: int) -> list[Pod]:
    if indexes.is_indexed(job):
        places = [indexes.index_of(job, pod) for pod in active]
        taken: set[int | None] = {None, *counts.completed_indexes, *counts.failed_indexes}
        if len(set(places) - taken) < len(places):
            idle = []
            for pod in reversed(least_useful_first(active)):
                if (index := indexes.index_of(job, pod)) in taken:
                    idle.append(pod)
                taken.add(index)
            return idle
    return least_useful_first(active)[: len(active) - wanted] if len(active) > wanted else []


def _fill_indexes(job: Job, occupants: Sequence[Pod], counts: PodCounts, room: int, now: float) -> PodChanges:
    attempts = {index: attempts_after(job, pod) for index, pod in counts.to_retry.items()}
    backing_off = {i: at for i, pod in counts.to_retry.items() if now < (at := retry_time(pod, sum(attempts[i])))}
    taken = {*(indexes.index_of(job, pod) for pod in occupants), *counts.completed_indexes, *counts.failed_indexes}
    free = (index for index in range(job["spec"]["completions"]) if index not in taken and index not in backing_off)
    create = [_indexed_pod_for(job, index, attempts.get(index, Attempts())) for index in islice(free, room)]
    return PodChanges(create=create, retry_at=earliest(*backing_off.values()))


def _pod_for(job: Job) -> Pod:
    pod = pod_from(job["spec"]["template"], JOBS, job)
    if JOB_FINALIZER not in pod["metadata"]["finalizers"]:
        pod["metadata"]["finalizers"].append(JOB_FINALIZER)
    return pod


def _indexed_pod_for(job: Job, index: int, attempts: Attempts) -> Pod:
    pod = _pod_for(job)
    indexes.assign(job, pod, index)
    if "backoffLimitPerIndex" in job["spec"]:
        pod["metadata"]["annotations"][FAILURE_COUNT] = str(attempts.counted)
        if attempts.ignored:
            pod["metadata"]["annotations"][IGNORED_COUNT] = str(attempts.ignored)
    return pod
