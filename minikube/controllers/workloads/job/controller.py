"""Carries out a Job's plan, and frees the pods of Jobs that will count no more."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from minikube.api import clock
from minikube.api.errors import NotFound
from minikube.api.meta import condition_of, controller_of, is_deleting, is_true, key_of
from minikube.api.resource import Key
from minikube.api.resources import JOBS, PODS
from minikube.api.well_known import JOB_FINALIZER
from minikube.client.context import Context
from minikube.client.loop import Loop, controller_key
from minikube.client.pacing import compute
from minikube.controllers.workloads.cache import Cache, cache_of, in_batches
from minikube.controllers.workloads.job.failures import Streak
from minikube.controllers.workloads.job.plan import Step, plan
from minikube.controllers.workloads.job.status import Verdict, deadline_of, status_of, verdict_on
from minikube.controllers.workloads.job.tally import Tally, is_ending, is_over, is_tracked, tally_of
from minikube.controllers.workloads.ownership import claim, controlled, workload_loop
from minikube.controllers.workloads.pods import PodControl, earliest

if TYPE_CHECKING:
    from minikube.api.types.batch import Job, JobStatus
    from minikube.api.types.core import Pod

MANAGER = "kubernetes.io/job-controller"

job_of = controller_key(JOBS)


async def run(context: Context) -> None:
    jobs, pods = await cache_of(context, JOBS), await cache_of(context, PODS)
    controller = JobController(jobs, pods, PodControl(pods, context.events))
    leftovers: Loop[Key] = Loop(context.events.component, controller.free_leftover)
    leftovers.follow_changes(pods.informer, lambda _, new: controller.leftovers([new] if new else []))
    leftovers.follow_changes(jobs.informer, controller.left_by)
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(leftovers.run())
        await workload_loop(context, jobs, pods, controller.reconcile).run()


@dataclass(frozen=True)
class JobController:
    jobs: Cache[Job]
    pods: Cache[Pod]
    control: PodControl
    streaks: dict[str, Streak] = field(default_factory=dict)  # By the Job's uid.

    async def reconcile(self, job: Job) -> float | None:
        if job["spec"].get("managedBy", MANAGER) != MANAGER or not _is_counting(job):
            return None
        streak = self.streaks.setdefault(job["metadata"]["uid"], Streak())
        pods = await claim(self.jobs, job, self.pods)
        verdict, step = await compute(len(pods), partial(_decide, job, pods, streak, clock.now()))
        try:
            await in_batches(self._release, step.dismiss)
            await self.control.delete(job, [*step.dismiss, *step.abort])
            await self.control.create(job, step.create)
        except Exception:  # Not `finally`: a write that fails or waits there would swallow a cancellation.
            await self._report(job, verdict, streak)
            raise
        job = await self._report(job, verdict, streak)
        return None if verdict else earliest(step.retry_at, deadline_of(job))

    async def _report(self, job: Job, verdict: Verdict | None, streak: Streak) -> Job:
        pods, now = list(controlled(job, self.pods)), clock.now()

        def take_stock() -> tuple[Tally, JobStatus]:
            tally = tally_of(job, pods)
            streak.note(pods, tally.newly_failed)
            return tally, status_of(job, pods, tally, verdict or verdict_on(job, pods, tally, now), now)

        tally, status = await compute(len(pods), take_stock)
        reported = await self.jobs.set_status(job, status)
        self._announce(job, reported)
        await in_batches(self._release, tally.release)
        return reported

    def _announce(self, before: Job, after: Job) -> None:
        events = self.control.events
        if is_true(after, "Complete"):
            events.normal(after, "Completed", "Job completed")
        elif failed := condition_of(after, "Failed"):
            events.warning(after, failed["reason"], failed["message"])
        elif is_true(before, "Suspended") != is_true(after, "Suspended"):
            change = "Suspended" if is_true(after, "Suspended") else "Resumed"
            events.normal(after, change, f"Job {change.lower()}")

    async def _release(self, pod: Pod) -> None:
        patch = {"metadata": {"$deleteFromPrimitiveList/finalizers": [JOB_FINALIZER]}}
        with suppress(NotFound):
            await self.pods.seen(await self.pods.client.patch(PODS, key_of(pod), patch, how="strategic"))

    def left_by(self, old: Job | None, new: Job | None) -> Iterable[Key]:
        if old is None or (new and new["metadata"]["uid"] == old["metadata"]["uid"] and _is_counting(new)):
            return ()
        self.streaks.pop(old["metadata"]["uid"], None)
        return self.leftovers(controlled(old, self.pods))

    def leftovers(self, pods: Iterable[Pod]) -> list[Key]:
        """Those that still have the finalizer, though by the cache no Job is going to count them."""
        return [key_of(pod) for pod in pods if is_tracked(pod) and not self._seems_awaited(pod)]

    def _seems_awaited(self, pod: Pod) -> bool:
        if not job_of(pod):
            return controller_of(pod) is not None  # Another controller's, and its business.
        return _awaits(self.jobs.informer.get(job_of(pod)[0]), pod)

    async def free_leftover(self, key: Key) -> None:
        pod = self.pods.informer.get(key)
        if pod is None or not self.leftovers([pod]):
            return
        for owner in job_of(pod):
            with suppress(NotFound):
                if _awaits(await self.jobs.client.get(JOBS, owner), pod):
                    return
        await self._release(pod)


def _decide(job: Job, pods: list[Pod], streak: Streak, now: float) -> tuple[Verdict | None, Step]:
    tally = tally_of(job, pods)
    streak.note(pods, tally.newly_failed)
    verdict = verdict_on(job, pods, tally, now)
    # A verdict is recorded before it is acted on, or the pods that it stops could change it.
    return verdict, Step() if verdict and not is_ending(job) else plan(job, pods, tally, streak.next_try, now)


def _is_counting(job: Job) -> bool:
    return not is_over(job) and not is_deleting(job)


def _awaits(job: Job | None, pod: Pod) -> bool:
    owner = controller_of(pod)
    return job is not None and owner is not None and job["metadata"]["uid"] == owner["uid"] and _is_counting(job)
