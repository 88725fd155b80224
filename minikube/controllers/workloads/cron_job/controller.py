"""Starts a CronJob's Jobs, and sleeps until the next is due."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from email.utils import formatdate
from typing import TYPE_CHECKING

from minikube.api import clock
from minikube.api.errors import AlreadyExists, ApiError
from minikube.api.meta import is_deleting, is_true, key_of
from minikube.api.resources import CRON_JOBS, JOBS
from minikube.client.context import Context
from minikube.client.events import Recorder
from minikube.client.loop import controller_key, is_namespace_terminating, reconciling
from minikube.controllers.workloads.cache import CachedWriter, cached_writer
from minikube.controllers.workloads.cron_job import plan
from minikube.controllers.workloads.job.tracking import is_job_finished
from minikube.controllers.workloads.ownership import controlled

if TYPE_CHECKING:
    from minikube.api.types.batch import CronJob, Job


async def run(context: Context) -> None:
    controller = CronJobController(
        await cached_writer(context, CRON_JOBS), await cached_writer(context, JOBS), context.events
    )
    loop = reconciling(context, controller.cron_jobs.informer, controller.reconcile)
    loop.follow(controller.jobs.informer, controller_key(CRON_JOBS))
    await loop.run()


@dataclass(frozen=True)
class CronJobController:
    cron_jobs: CachedWriter[CronJob]
    jobs: CachedWriter[Job]
    events: Recorder

    async def reconcile(self, cron_job: CronJob) -> float | None:
        jobs, timing = list(controlled(cron_job, self.jobs)), plan.timing_of(cron_job, clock.now())
        cron_job = await self._update_status(cron_job, jobs)
        await self._delete(cron_job, plan.expired(cron_job, jobs))
        if timing.never:
            message = f"invalid schedule: {cron_job['spec']['schedule']} : that day never comes"
            self.events.warning(cron_job, "InvalidSchedule", message)
        if timing.many_missed:
            advice = "Set or decrease .spec.startingDeadlineSeconds or check clock skew"
            self.events.warning(cron_job, "TooManyMissedTimes", f"too many missed start times: > 100. {advice}")
        if timing.too_late is not None:
            message = f"Missed scheduled time to start a job: {formatdate(timing.too_late, usegmt=True)}"
            self.events.warning(cron_job, "MissSchedule", message)
        if timing.due is not None and await self._start(cron_job, timing.due, plan.running(jobs)):
            status = plan.status_of(cron_job, list(controlled(cron_job, self.jobs)))
            await self.cron_jobs.set_status(cron_job, {**status, "lastScheduleTime": clock.timestamp(timing.due)})
        if timing.next is None:
            return None
        return timing.next - clock.now()

    async def _update_status(self, cron_job: CronJob, jobs: Sequence[Job]) -> CronJob:
        were_active = {each["uid"]: each["name"] for each in cron_job.get("status", {}).get("active", ())}
        cron_job = await self.cron_jobs.set_status(cron_job, plan.status_of(cron_job, jobs))
        for job in jobs:
            if job["metadata"]["uid"] in were_active and is_job_finished(job):
                outcome = "Complete" if is_true(job, "Complete") else "Failed"
                message = f"Saw completed job: {job['metadata']['name']}, condition: {outcome}"
                self.events.normal(cron_job, "SawCompletedJob", message)
            elif not plan.is_scheduled(job) and not is_job_finished(job):
                message = f"Saw a job that the controller did not create or forgot: {job['metadata']['name']}"
                self.events.warning(cron_job, "UnexpectedJob", message)
        for uid in were_active.keys() - {job["metadata"]["uid"] for job in jobs if not is_deleting(job)}:
            self.events.normal(cron_job, "MissingJob", f"Active job went missing: {were_active[uid]}")
        return cron_job

    async def _start(self, cron_job: CronJob, due: float, running: Sequence[Job]) -> bool:
        """Whether the Job for this time now exists."""
        job, policy = plan.job_for(cron_job, due), cron_job["spec"]["concurrencyPolicy"]
        if self.jobs.informer.get(key_of(job)):
            return True
        if running and policy == "Forbid":
            message = "Not starting job because prior execution is running and concurrency policy is Forbid"
            self.events.normal(cron_job, "JobAlreadyActive", message)
            return False
        if policy == "Replace":
            await self._delete(cron_job, running)
        try:
            await self.jobs.create(job)
        except AlreadyExists:
            return True
        except ApiError as error:
            if is_namespace_terminating(error):
                return False
            self.events.warning(cron_job, "FailedCreate", f"Error creating job: {error}")
            raise
        self.events.normal(cron_job, "SuccessfulCreate", f"Created job {job['metadata']['name']}")
        return True

    async def _delete(self, cron_job: CronJob, jobs: Sequence[Job]) -> None:
        for job in jobs:
            await self.jobs.delete(job, "Background")
            self.events.normal(cron_job, "SuccessfulDelete", f"Deleted job {job['metadata']['name']}")
