"""Jobs: indexes, the policies for failure and success, and the pods that a Job owns."""

import pytest

from minikube.api.meta import annotations_of, controller_of, labels_of
from tests.support.apps_api import Apps, path_of
from tests.support.conformance import conformance, slow
from tests.support.pods import Given, mount, thing
from tests.support.waiting import until
from tests.support.workloads import conditions, job

given = Given()
INDEX = "batch.kubernetes.io/job-completion-index"
ONLY_THE_FIRST_ENDS = "[ $JOB_COMPLETION_INDEX = 0 ] || exec sleep 3600"


@pytest.fixture(scope="module")
def jobs(module_kubectl, rest):
    given.start(module_kubectl)
    return Apps(rest)


def indexed(name, script, count, **spec):
    return job(name, script=script, **{"completionMode": "Indexed", "completions": count, "parallelism": count} | spec)


def on_exit(code, action):
    return {"rules": [{"action": action, "onExitCodes": {"operator": "In", "values": [code]}}]}


def ended(apps, name, last, reason):
    """The Job's counts and indexes, once it has ended in that way."""
    path, first = f"batch/v1:jobs/{name}", {"Complete": "SuccessCriteriaMet", "Failed": "FailureTarget"}[last]
    until(lambda: {"Complete", "Failed"} & conditions(apps.rest.get(path)).keys(), within=120)
    found = apps.rest.get(path)
    assert conditions(found) == {first: ("True", reason), last: ("True", reason)}
    status = found["status"]
    assert (status.get("active"), status["ready"], status["terminating"]) == (None, 0, 0)
    return {key: status[key] for key in ("succeeded", "failed", "completedIndexes", "failedIndexes") if key in status}


def failing_once():
    manifest = job("flaky", script="[ -e /data/ran ] || ! touch /data/ran", restart="OnFailure", completions=4)
    manifest["spec"]["parallelism"] = 4
    spec = manifest["spec"]["template"]["spec"]
    spec["volumes"], spec["containers"][0]["volumeMounts"] = [{"name": "data", "emptyDir": {}}], [mount("data")]
    return manifest


@conformance("Ensure Pods of an Indexed Job get a unique index.")
@given(indexed("indexed", "echo $JOB_COMPLETION_INDEX $(hostname)", 4, parallelism=2))
def test_each_pod_of_an_indexed_job_knows_its_index(jobs):
    assert ended(jobs, "indexed", "Complete", "CompletionsReached") == {"succeeded": 4, "completedIndexes": "0-3"}

    pods = jobs.pods(labelSelector="job-name=indexed")
    assert len(pods) == 4
    for index, (name, pod) in enumerate(sorted(pods.items())):
        assert annotations_of(pod)[INDEX] == labels_of(pod)[INDEX] == str(index)
        assert jobs.rest.send("GET", f"pods/{name}/log").text == f"{index} indexed-{index}\n"


@conformance("Verify Pod Failure policy allows to fail job early on exit code.")
@given(
    indexed("fatal", f"{ONLY_THE_FIRST_ENDS}; exit 42", 2, backoffLimit=100, podFailurePolicy=on_exit(42, "FailJob"))
)
def test_a_fatal_exit_code_fails_the_job_and_stops_its_other_pods(jobs):
    assert ended(jobs, "fatal", "Failed", "PodFailurePolicy") == {"failed": 2}
    assert jobs.events("fatal", "PodFailurePolicy")[0].endswith("exit code 42 matching FailJob rule at index 0")


@conformance("Mark indexes as failed when the FailIndex action is matched in podFailurePolicy")
@given(
    indexed(
        "one-index", "exit $JOB_COMPLETION_INDEX", 2, backoffLimitPerIndex=1, podFailurePolicy=on_exit(1, "FailIndex")
    )
)
def test_an_index_that_the_policy_fails_is_not_tried_again(jobs):
    counts = ended(jobs, "one-index", "Failed", "FailedIndexes")

    assert counts == {"succeeded": 1, "failed": 1, "completedIndexes": "0", "failedIndexes": "1"}


@conformance("Terminate job execution when the maxFailedIndexes is exceeded")
@given(indexed("too-many", "false", 4, parallelism=1, backoffLimitPerIndex=0, maxFailedIndexes=0))
def test_too_many_failed_indexes_end_the_job_at_once(jobs):
    assert ended(jobs, "too-many", "Failed", "MaxFailedIndexesExceeded") == {"failed": 1, "failedIndexes": "0"}


@given(
    indexed("all", "true", 2, successPolicy={"rules": [{"succeededCount": 2}]}),
    indexed("count", ONLY_THE_FIRST_ENDS, 5, parallelism=2, successPolicy={"rules": [{"succeededCount": 1}]}),
    indexed("indexes", ONLY_THE_FIRST_ENDS, 5, parallelism=2, successPolicy={"rules": [{"succeededIndexes": "0"}]}),
)
@pytest.mark.parametrize(
    ("name", "succeeded", "indexes"),
    [
        pytest.param(
            "all",
            2,
            "0,1",
            marks=conformance("Ensure that job with successPolicy succeeded when all indexes succeeded"),
        ),
        pytest.param(
            *("count", 1, "0"),
            marks=conformance(
                "Ensure that job with successPolicy succeededCount rule succeeded even when some indexes remain pending"
            ),
        ),
        pytest.param(
            *("indexes", 1, "0"),
            marks=conformance(
                "Ensure that job with successPolicy succeededIndexes rule succeeded "
                "even when some indexes remain pending"
            ),
        ),
    ],
)
def test_a_success_policy_completes_the_job(jobs, name, succeeded, indexes):
    assert ended(jobs, name, "Complete", "SuccessPolicy") == {"succeeded": succeeded, "completedIndexes": indexes}


@conformance("Jobs, orphan pods, re-adoption")
@conformance("Jobs, active pods, graceful termination")
def test_a_job_adopts_an_orphan_lets_a_stranger_go_and_takes_the_rest_with_it(apps):
    work = apps.create(job(script="sleep 3600", parallelism=2, completions=4))
    name = min(apps.ready(2))
    until(lambda: apps.read(work)["status"]["active"] == 2)

    apps.rest.patch(f"pods/{name}", {"metadata": {"ownerReferences": None}})
    until(lambda: (controller_of(apps.pod(name)) or {})["uid"] == work["metadata"]["uid"])

    apps.rest.patch(f"pods/{name}", {"metadata": {"labels": None}})
    until(lambda: not {"ownerReferences", "finalizers"} & apps.pod(name)["metadata"].keys())

    apps.rest.delete(path_of(work), {"propagationPolicy": "Background"})
    apps.rest.get(path_of(work), code=404)
    assert list(apps.ready(1)) == [name]


@conformance("Jobs, completion after task failure")
@given(failing_once())
def test_containers_that_fail_once_are_restarted_in_their_pods(jobs):
    assert ended(jobs, "flaky", "Complete", "CompletionsReached") == {"succeeded": 4}

    pods = jobs.pods(labelSelector="job-name=flaky").values()
    assert [pod["status"]["containerStatuses"][0]["restartCount"] for pod in pods] == [1] * 4


@conformance("Ensure that all indexes are executed for an indexed job with backoffLimitPerIndex despite some failing")
@given(indexed("odd", "exit $((JOB_COMPLETION_INDEX % 2))", 4, backoffLimitPerIndex=1))
def test_each_index_has_its_own_retries(jobs):
    counts = ended(jobs, "odd", "Failed", "FailedIndexes")

    assert counts == {"succeeded": 2, "failed": 4, "completedIndexes": "0,2", "failedIndexes": "1,3"}


@slow
@conformance("Ensure pod failure policy allows to ignore failure matching on the DisruptionTarget condition")
def test_evictions_that_the_policy_ignores_do_not_count_as_failures(apps):
    policy = {"rules": [{"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}]}
    work = indexed("work", '[ "$DONE" ] || exec sleep 3600', 2, backoffLimit=0, podFailurePolicy=policy)
    work["spec"]["template"]["spec"]["containers"][0]["envFrom"] = [{"configMapRef": {"name": "c", "optional": True}}]
    apps.create(work)
    first = apps.ready(2)
    apps.create(thing("ConfigMap", "c", data={"DONE": "yes"}))

    for name in first:
        apps.rest.post(f"pods/{name}/eviction", thing("Eviction", name) | {"apiVersion": "policy/v1"})

    assert ended(apps, "work", "Complete", "CompletionsReached") == {"succeeded": 2, "completedIndexes": "0,1"}
    assert not first.keys() & apps.pods().keys()
