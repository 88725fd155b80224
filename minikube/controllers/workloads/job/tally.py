"""Counting each pod that ends exactly once, though pods get deleted and the controller may stop at any moment.

A pod is born with a finalizer. When it ends, (1) its uid goes into `status.uncountedTerminatedPods`, (2) the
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
from minikube.controllers.workloads.job.failures import attempts_after, ruling_on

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
class Tally:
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


def is_ending(job: Job) -> bool:
    return is_true(job, "FailureTarget") or is_true(job, "SuccessCriteriaMet")


def is_over(job: Job) -> bool:
    return is_true(job, "Complete") or is_true(job, "Failed")


def awaits_termination(job: Job) -> bool:
    """Whether a pod that is being deleted holds its place until it has stopped."""
    return job["spec"].get("podReplacementPolicy") == "Failed"


def tally_of(job: Job, pods: Sequence[Pod]) -> Tally:
    tracked = {pod["metadata"]["uid"]: pod for pod in pods if is_tracked(pod)}
    tally = _so_far(job, tracked)
    tally.release += [tracked.pop(uid) for uid in (*tally.succeeded.uncounted, *tally.failed.uncounted)]
    failed = tally.newly_failed
    for uid, pod in tracked.items():
        if phase(pod) == "Succeeded":
            tally.release.append(pod)
            if not indexes.is_indexed(job):
                tally.succeeded.uncounted.append(uid)
            elif (index := indexes.index_of(job, pod)) is not None and index not in tally.failed_indexes:
                tally.completed_indexes.add(index)
        elif phase(pod) == "Failed" or (is_deleting(pod) and not awaits_termination(job)):
            failed.append(pod)
    if indexes.is_indexed(job):
        tally.succeeded.counted = len(tally.completed_indexes)
    if "backoffLimitPerIndex" in job["spec"] and not is_ending(job):
        _judge_indexes(job, failed, {indexes.index_of(job, pod) for pod in pods if is_active(pod)}, tally)
    kept = {pod["metadata"]["uid"] for pod in tally.to_retry.values()}
    for pod in failed:
        ruling = ruling_on(job, pod)
        if ruling.action == "FailJob":
            tally.fatal = tally.fatal or ruling.message
        if pod["metadata"]["uid"] not in kept:
            tally.release.append(pod)
            if ruling.action != "Ignore":
                tally.failed.uncounted.append(pod["metadata"]["uid"])
    return tally


def _so_far(job: Job, tracked: dict[str, Pod]) -> Tally:
    status = job.get("status", {})
    uncounted = status.get("uncountedTerminatedPods", {})

    def count(counted: int, uids: Sequence[str]) -> Count:
        waiting = [uid for uid in uids if uid in tracked]
        return Count(counted + len(uids) - len(waiting), waiting)

    def index_set(text: str) -> set[int]:
        return {index for run in indexes.parse(text) for index in run if index < job["spec"]["completions"]}

    return Tally(
        count(status.get("succeeded", 0), uncounted.get("succeeded", ())),
        count(status.get("failed", 0), uncounted.get("failed", ())),
        index_set(status.get("completedIndexes", "")),
        index_set(status.get("failedIndexes", "")),
    )


def _judge_indexes(job: Job, failed: Sequence[Pod], running: set[int | None], tally: Tally) -> None:
    for pod in sorted(failed, key=lambda pod: sum(attempts_after(job, pod))):
        index = indexes.index_of(job, pod)
        if index is None or index in tally.completed_indexes:
            continue
        exhausted = attempts_after(job, pod).counted > job["spec"]["backoffLimitPerIndex"]
        if exhausted or ruling_on(job, pod).action == "FailIndex" or index in tally.failed_indexes:
            tally.failed_indexes.add(index)
            tally.to_retry.pop(index, None)
        elif index not in running:
            tally.to_retry[index] = pod
