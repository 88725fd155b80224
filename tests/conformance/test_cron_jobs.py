"""CronJobs, over two real minutes: what each policy does when a Job is due and the last still runs."""

import pytest

from minikube.api.meta import controller_of
from tests.support.apps_api import Apps
from tests.support.conformance import conformance, slow
from tests.support.pods import Given
from tests.support.waiting import until
from tests.support.workloads import job

pytestmark = slow
given = Given()
TWO_STARTS = 170  # Seconds.


@pytest.fixture(scope="module")
def apps(module_kubectl, rest):
    given.start(module_kubectl)
    return Apps(rest)


def every_minute(name, **spec):
    spec = {"schedule": "*/1 * * * ?", "jobTemplate": {"spec": job(script="sleep 3600")["spec"]}, **spec}
    return {"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": name}, "spec": spec}


def jobs_of(apps, name):
    return [key for key, each in apps.all("batch/v1:jobs").items() if controller_of(each)["name"] == name]


def active(apps, name):
    return sorted(each["name"] for each in apps.rest.get(f"batch/v1:cronjobs/{name}")["status"].get("active", ()))


def reported(apps, name, reason):
    selector = f"involvedObject.name={name},reason={reason}"
    return until(lambda: list(apps.all("events", fieldSelector=selector).values()), within=TWO_STARTS)[0]["message"]


@conformance("CronJob AllowConcurrent")
@given(every_minute("allow", concurrencyPolicy="Allow"))
def test_allow_runs_jobs_side_by_side(apps):
    until(lambda: len(active(apps, "allow")) >= 2, within=TWO_STARTS)

    until(lambda: active(apps, "allow") == jobs_of(apps, "allow"))


@conformance("CronJob ForbidConcurrent")
@given(every_minute("forbid", concurrencyPolicy="Forbid"))
def test_forbid_leaves_the_running_job_alone(apps):
    reported(apps, "forbid", "JobAlreadyActive")

    [only] = jobs_of(apps, "forbid")
    assert active(apps, "forbid") == [only]
    assert reported(apps, "forbid", "SuccessfulCreate") == f"Created job {only}"


@conformance("CronJob ReplaceConcurrent")
@given(every_minute("replace", concurrencyPolicy="Replace"))
def test_replace_deletes_the_running_job_for_a_newer(apps):
    replaced = reported(apps, "replace", "SuccessfulDelete").removeprefix("Deleted job ")

    [newer] = until(lambda: active(apps, "replace") == (jobs := jobs_of(apps, "replace")) and jobs)
    assert newer > replaced


@conformance("CronJob Suspend")
@given(every_minute("suspended", suspend=True))
def test_a_suspended_cron_job_starts_nothing_while_another_starts_two(apps):
    until(lambda: len(jobs_of(apps, "allow")) >= 2, within=TWO_STARTS)

    assert jobs_of(apps, "suspended") == []
    assert apps.rest.get("batch/v1:cronjobs/suspended")["status"] == {}
