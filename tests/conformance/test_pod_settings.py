"""A pod's class of service, the user and group that it runs as, and its last word to another pod."""

import pytest

from tests.support.conformance import conformance
from tests.support.pods import IDLE, Given, command, container, job, pod, sized
from tests.support.waiting import until

given = Given()
IDS = {"runAsUser": 1001, "runAsGroup": 2002}


@pytest.fixture(scope="module")
def pods(module_kubectl):
    return given.start(module_kubectl)


@conformance("Pods, QOS")
def test_a_pod_whose_requests_are_its_limits_is_guaranteed_from_the_start(rest):
    created = rest.post("pods", pod("guaranteed", container(resources=sized("10m", "100Mi"))))

    assert created["status"]["qosClass"] == rest.get("pods/guaranteed")["status"]["qosClass"] == "Guaranteed"


@given(
    job("pod", "id -u; id -g", spec={"securityContext": IDS}),
    job("container", "id -u; id -g", spec={"securityContext": {"runAsUser": 1, "runAsGroup": 2}}, securityContext=IDS),
)
@pytest.mark.parametrize(
    "level",
    [
        pytest.param("pod", marks=conformance("Security Context, test RunAsGroup at pod level")),
        pytest.param("container", marks=conformance("Security Context, test RunAsGroup at container level")),
    ],
)
def test_a_container_runs_as_the_nearest_user_and_group_given(pods, level):
    assert pods.output(level) == ["1001", "2002"]


@conformance("Pods, prestop hook")
@given(pod("listener", container(f"mkdir /site; touch /site/up /site/goodbye; httpd -f -vv -p 8080 -h /site & {IDLE}")))
def test_a_pre_stop_hook_can_still_reach_another_pod(pods, rest):
    url = f"http://{pods.ready('listener')['podIP']}:8080"
    hook = {"preStop": command(f"wget -q -O - {url}/goodbye")}
    leaver = container(f"until wget -q -O - {url}/up; do sleep 1; done; {IDLE}", lifecycle=hook)
    rest.post("pods", pod("leaver", leaver, terminationGracePeriodSeconds=60))
    pods.ready("leaver")
    until(lambda: "url:/up" in pods.kubectl("logs", "listener"))
    assert "url:/goodbye" not in pods.kubectl("logs", "listener")

    rest.delete("pods/leaver")

    until(lambda: rest.get("pods/leaver", code=404), within=90)
    until(lambda: pods.kubectl("logs", "listener").count("url:/goodbye") == 1)
