"""A pod's class of service and the user and group that it runs as."""

import pytest

from tests.support.conformance import conformance
from tests.support.pods import Given, container, job, pod, sized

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
