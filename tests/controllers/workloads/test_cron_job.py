import pytest

from minikube.api import clock
from minikube.api.pods import is_active
from minikube.api.resources import JOBS
from tests.support.workloads import job

pytestmark = pytest.mark.looptime


def cron_job(schedule="* * * * *", **spec):
    spec = {"schedule": schedule, "jobTemplate": {"spec": job(backoffLimit=0)["spec"]}, **spec}
    return {"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "tick"}, "spec": spec}


async def minutes(stage):
    """After midnight, of the Jobs that exist."""
    return [int(each["metadata"]["name"].removeprefix("tick-")) % 1440 for each in await stage.all(JOBS)]


@pytest.mark.parametrize(("policy", "started"), [("Allow", [1, 2, 3]), ("Forbid", [1]), ("Replace", [3])])
async def test_the_concurrency_policy_decides_when_a_job_is_still_running(staged, policy, started):
    stage = await staged()
    tick = await stage.add(cron_job(concurrencyPolicy=policy))

    await stage.settle(200)

    assert await minutes(stage) == started
    assert len((await stage.status(tick))["active"]) == len(await stage.pods()) == len(started)


@pytest.mark.parametrize(("spec", "started"), [({}, [120]), ({"startingDeadlineSeconds": 10}, [])])
async def test_only_the_last_missed_start_is_made_up_and_only_within_the_deadline(staged, spec, started):
    stage = await staged()
    tick = await stage.add(cron_job(suspend=True, **spec))
    await stage.settle(120 * 60 + 30)

    await stage.change(tick, suspend=False)

    assert await minutes(stage) == started
    assert await stage.events(tick, "MissSchedule" if spec else "TooManyMissedTimes")


async def test_history_is_kept_by_outcome(staged):
    stage = await staged()
    tick = await stage.add(cron_job(successfulJobsHistoryLimit=2, failedJobsHistoryLimit=1))

    for code in (0, 1, 0, 1, 0):
        await stage.settle(60)
        await stage.finish(*filter(is_active, await stage.pods()), code=code)

    assert await minutes(stage) == [3, 4, 5]
    assert await stage.status(tick) == {
        "lastScheduleTime": "2026-01-01T00:05:00Z",
        "lastSuccessfulTime": (await stage.all(JOBS))[-1]["status"]["completionTime"],
    }


async def test_a_day_that_never_comes_is_reported(staged):
    stage = await staged()
    never, leap = cron_job("0 0 31 2 *"), cron_job("0 0 29 2 *") | {"metadata": {"name": "leap"}}

    assert await stage.events(await stage.add(never), "InvalidSchedule")
    assert not await stage.events(await stage.add(leap), "InvalidSchedule")


async def test_deleting_a_running_job_is_reported_and_lets_the_next_start(staged):
    stage = await staged()
    tick = await stage.add(cron_job(concurrencyPolicy="Forbid"))
    await stage.settle(70)
    assert not await stage.events(tick, "MissingJob")

    await stage.delete(*await stage.all(JOBS))
    await stage.settle(60)

    assert await stage.events(tick, "MissingJob")
    assert await minutes(stage) == [2]


async def test_a_start_that_fell_due_while_the_machine_slept_is_made_soon_after_it_wakes(staged, monkeypatch):
    stage, awake = await staged(), clock.source
    await stage.add(cron_job("0 9 * * *"))

    monkeypatch.setattr(clock, "source", lambda: awake() + 10 * 3600)  # Only the wall clock runs on in a sleep.
    await stage.settle(60)

    assert await minutes(stage) == [9 * 60]
