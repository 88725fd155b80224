"""Counting each pod that ends exactly once, though pods get deleted and the controller may stop at any moment.

A pod is created with a finalizer. When it ends, (1) its uid goes into `status.uncountedTerminatedPods`, (2) the
finalizer is removed, and (3) the uid is exchanged for one more in `succeeded` or `failed`. Each step can be
repeated harmlessly. The successes of an Indexed Job are a set of indexes, which needs no such care.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from minikube.api.meta import is_deleting, is_true
from minikube.api.pods import is_active, phase
from minikube.api.well_known import JOB_FINALIZER
from minikube.controllers.workloads.job import indexes
from minikube.controllers.workloads.job.failures import attempts_after, match_failure_policy

if TYPE_CHECKING:
    from minikube.api.types.batch import Job
    from minikube.api.types.core import Pod


@dataclass
class Count:
    counted: int
    uncounted: list[str]

    @property
    def total(self) -> int:
        return self.counted + len(self.uncounted)


@dataclass
class PodCounts:
    succeeded: Count
    failed: Count
    completed_indexes: set[int]
    failed_indexes: set[int]
    release: list[Pod] = field(default_factory=list)  # They may lose the finalizer once this is in the status.
    # With a limit for each index, a failed pod is kept until its successor has taken over its count of attempts.
    to_retry: dict[int, Pod] = field(default_factory=dict)
    newly_failed: list[Pod] = field(default_factory=list)
    fatal: str = ""  # Why the podFailurePolicy fails the Job.


def is_tracked(pod: Pod) -> bool:
    return JOB_FINALIZER in pod["metadata"].get("finalizers", ())


def is_finishing(job: Job) -> bool:
    return is_true(job, "FailureTarget") or is_true(job, "SuccessCriteriaMet")


def is_job_finished(job: Job) -> bool:
    return is_true(job, "Complete") or is_true(job, "Failed")


def awaits_termination(job: Job) -> bool:
    """Whether a pod that is being deleted holds its place until it has stopped."""
    return job["spec"].get("podReplacementPolicy") == "Failed"


def count_pods(job: Job, pods: Sequence[Pod]) -> PodCounts:
    tracked = {pod["metadata"]["uid"]: pod for pod in pods if is_tracked(pod)}
    counts = _so_far(job, tracked)
    counts.release += [tracked.pop(uid) for uid in (*counts.succeeded.uncounted, *counts.failed.uncounted)]
    failed = counts.newly_failed
    for uid, pod in tracked.items():
        if phase(pod) == "Succeeded":
            counts.release.append(pod)
            if not indexes.is_indexed(job):
                counts.succeeded.uncounted.append(uid)
            elif (index := indexes.index_of(job, pod)) is not None and index not in counts.failed_indexes:
                counts.completed_indexes.add(index)
        elif phase(pod) == "Failed" or (is_deleting(pod) and not awaits_termination(job)):
            failed.append(pod)
    if indexes.is_indexed(job):
        counts.succeeded.counted = len(counts.completed_indexes)
    if "backoffLimitPerIndex" in job["spec"] and not is_finishing(job):
        _count_indexes(job, failed, {indexes.index_of(job, pod) for pod in pods if is_active(pod)}, counts)
    kept = {pod["metadata"]["uid"] for pod in counts.to_retry.values()}
    for pod in failed:
        matched = match_failure_policy(job, pod)
        if matched.action == "FailJob":
            counts.fatal = counts.fatal or matched.message
        if pod["metadata"]["uid"] not in kept:
            counts.release.append(pod)
            if matched.action != "Ignore":
                counts.failed.uncounted.append(pod["metadata"]["uid"])
    return counts


def _so_far(job: Job, tracked: dict[str, Pod]) -> PodCounts:
    status = job.get("status", {})
    uncounted = status.get("uncountedTerminatedPods", {})

    def count(counted: int, uids: Sequence[str]) -> Count:
        waiting = [uid for uid in uids if uid in tracked]
        return Count(counted + len(uids) - len(waiting), waiting)

    def index_set(text: str) -> set[int]:
        return {index for run in indexes.parse(text) for index in run if index < job["spec"]["completions"]}

    return PodCounts(
        count(status.get("succeeded", 0), uncounted.get("succeeded", ())),
        count(status.get("failed", 0), uncounted.get("failed", ())),
        index_set(status.get("completedIndexes", "")),
        index_set(status.get("failedIndexes", "")),
    )


def _count_indexes(job: Job, failed: Sequence[Pod], running: set[int | None], counts: PodCounts) -> None:
    for pod in sorted(failed, key=lambda pod: sum(attempts_after(job, pod))):
        index = indexes.index_of(job, pod)
        if index is None or index in counts.completed_indexes:
            continue
        exhausted = attempts_after(job, pod).counted > job["spec"]["backoffLimitPerIndex"]
        if exhausted or match_failure_policy(job, pod).action == "FailIndex" or index in counts.failed_indexes:
            counts.failed_indexes.add(index)
            counts.to_retry.pop(index, None)
        elif index not in running:
            counts.to_retry[index] = pod
