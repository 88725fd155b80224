"""The examples of workloads, walked through with kubectl on real nodes."""

import time

import pytest

from tests.support.clusters import EXAMPLES
from tests.support.waiting import until

PAGE = "/usr/share/nginx/html/index.html"


def apply(kubectl, example):
    kubectl("apply", "-f", EXAMPLES / "workloads" / f"{example}.yaml")


def row(kubectl, *subject):
    return kubectl("get", *subject, "--no-headers").split()


def pods(kubectl):
    return kubectl.get("pods")["items"]


def rolled_out(kubectl, subject):
    kubectl("rollout", "status", subject, "--timeout=60s")


def page_of(kubectl, pod):
    """As nginx serves it."""
    return kubectl("get", "--raw", f"/api/v1/namespaces/{kubectl.namespace}/pods/{pod}:80/proxy/").strip()


def test_a_pod_is_prepared_probed_and_restarted(kubectl):
    apply(kubectl, "pod")
    kubectl("wait", "pod/greeter", "--for=condition=Ready", "--timeout=60s")
    assert page_of(kubectl, "greeter") == f"hello from greeter at {kubectl.get('pod/greeter')['status']['podIP']}"

    kubectl("exec", "greeter", "--", "rm", PAGE)

    until(lambda: kubectl.get("pod/greeter")["status"]["containerStatuses"][0]["restartCount"] > 0)


def test_a_deployment_is_updated_and_rolled_back(kubectl):
    def release():
        rolled_out(kubectl, "deployment/shop")
        until(lambda: len(pods(kubectl)) == 3)
        return kubectl("exec", "deployment/shop", "--", "sh", "-c", "echo $RELEASE").strip()

    apply(kubectl, "deployment")
    assert release() == "1"
    assert len({pod["spec"]["nodeName"] for pod in pods(kubectl)}) == 3

    kubectl("set", "env", "deployment/shop", "RELEASE=2")
    assert release() == "2"
    kubectl("rollout", "undo", "deployment/shop")
    assert release() == "1"


@pytest.mark.parametrize(("example", "kind"), [("replica-set", "rs"), ("replication-controller", "rc")])
def test_replicas_are_kept_scaled_and_deleted(kubectl, example, kind):
    apply(kubectl, example)
    until(lambda: row(kubectl, kind, "front")[1:4] == ["3", "3", "3"])

    kubectl("scale", kind, "front", "--replicas=2")
    until(lambda: row(kubectl, kind, "front")[1:4] == ["2", "2", "2"])

    kubectl("delete", kind, "front")
    until(lambda: pods(kubectl) == [])


def test_a_daemon_set_shrinks_to_the_labelled_node(kubectl, request):
    def nodes():
        return sorted(pod["spec"].get("nodeName", "") for pod in pods(kubectl))

    apply(kubectl, "daemon-set")
    rolled_out(kubectl, "daemonset/agent")
    assert nodes() == ["node-1", "node-2", "node-3"]

    kubectl("label", "node", "node-2", "disktype=ssd")
    request.addfinalizer(lambda: kubectl("label", "node", "node-2", "disktype-"))
    kubectl("patch", "daemonset", "agent", "-p", '{"spec":{"template":{"spec":{"nodeSelector":{"disktype":"ssd"}}}}}')

    until(lambda: row(kubectl, "daemonset", "agent")[1:7] == ["1", "1", "1", "1", "1", "disktype=ssd"])
    until(lambda: nodes() == ["node-2"])


def test_a_stateful_set_scaled_away_and_back_still_serves_its_own_pages(kubectl):
    def scale(replicas):
        kubectl("scale", "statefulset", "web", f"--replicas={replicas}")
        until(lambda: row(kubectl, "statefulset", "web")[1] == f"{replicas}/{replicas}")
        until(lambda: len(pods(kubectl)) == replicas)

    apply(kubectl, "stateful-set")
    scale(2)
    assert row(kubectl, "pvc", "www-web-1")[1] == "Bound"
    for pod, text in {"web-0": "first", "web-1": "second"}.items():
        kubectl("exec", pod, "--", "sh", "-c", f"echo {text} > {PAGE}")

    scale(0)
    scale(2)

    until(lambda: (page_of(kubectl, "web-0"), page_of(kubectl, "web-1")) == ("first", "second"))


def test_an_indexed_job_does_each_piece(kubectl):
    apply(kubectl, "job")

    kubectl("wait", "job/squares", "--for=condition=Complete", "--timeout=60s")

    assert sorted(kubectl("logs", "-l", "job-name=squares").split()) == ["0", "1", "4", "9"]


def test_a_cron_job_can_be_run_by_hand(kubectl):
    apply(kubectl, "cron-job")

    kubectl("create", "job", "once", "--from=cronjob/report")

    kubectl("wait", "job/once", "--for=condition=Complete", "--timeout=60s")
    assert kubectl("logs", "job/once") == "all is well\n"


def test_measured_cpu_adds_replicas(kubectl):
    apply(kubectl, "autoscaler")
    rolled_out(kubectl, "deployment/burner")
    time.sleep(2)  # CPU that was measured before a pod was Ready is not believed.
    until(lambda: kubectl("top", "pods"))

    kubectl("patch", "hpa", "burner", "-p", '{"spec":{"maxReplicas":2}}')  # It looks at once, not in 15 seconds.

    until(lambda: kubectl.get("deployment/burner")["spec"]["replicas"] == 2, within=90)
    until(lambda: "cpu resource utilization (percentage of request) above target" in kubectl("describe", "hpa"))
