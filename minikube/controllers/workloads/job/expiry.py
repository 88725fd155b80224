"""Deletes a finished Job, and its pods, once its ttlSecondsAfterFinished have passed."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from minikube.api import clock
from minikube.api.errors import NotFound
from minikube.api.meta import condition_of, is_deleting, key_of
from minikube.api.resources import JOBS
from minikube.client.context import Context
from minikube.client.loop import reconciling

if TYPE_CHECKING:
    from minikube.api.types.batch import Job


def seconds_left(job: Job, now: float) -> float | None:
    """None if it is not set to expire."""
    if "ttlSecondsAfterFinished" not in job["spec"] or is_deleting(job):
        return None
    for type_ in ("Complete", "Failed"):
        if (end := condition_of(job, type_)) and end["status"] == "True" and end.get("lastTransitionTime"):
            return max(clock.parse(end["lastTransitionTime"]) + job["spec"]["ttlSecondsAfterFinished"] - now, 0)
    return None


async def run(context: Context) -> None:
    async def reconcile(job: Job) -> float | None:
        if (left := seconds_left(job, clock.now())) != 0:
            return left
        with suppress(NotFound):
            job = await context.client.get(JOBS, key_of(job))  # Its time may have just been extended.
            if seconds_left(job, clock.now()) == 0:
                await context.client.delete(JOBS, key_of(job), uid=job["metadata"]["uid"], propagation="Foreground")
        return None

    await reconciling(context, await context.informer(JOBS), reconcile).run()
