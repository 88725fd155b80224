import pytest

from minikube.api import readiness

READY = {"type": "Ready", "status": "True"}
ALL_UP = {"replicas": 3, "readyReplicas": 3, "availableReplicas": 3, "updatedReplicas": 3}


def custom(status):
    return {"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"generation": 2}, "status": status}


def workload(kind, strategy=None, **status):
    return {
        "apiVersion": "apps/v1",
        "kind": kind,
        "metadata": {"name": "a", "generation": 2},
        "spec": {"replicas": 3} | ({"updateStrategy": strategy} if strategy else {}),
        "status": {"observedGeneration": 2, **ALL_UP, **status},
    }


def partitioned(partition, **status):
    return workload("StatefulSet", {"type": "RollingUpdate", "rollingUpdate": {"partition": partition}}, **status)


@pytest.mark.parametrize(
    ("status", "holds"),
    [
        ({"conditions": [{"type": "ready", "status": "true"}]}, True),
        ({"conditions": [READY], "observedGeneration": 1}, False),
        ({"conditions": [READY | {"observedGeneration": 2}], "observedGeneration": 1}, True),
        ({"conditions": [READY | {"observedGeneration": "2"}], "observedGeneration": 1}, False),
        ({"conditions": [READY], "observedGeneration": "1"}, True),
        ({"conditions": [READY | {"status": "False"}, READY]}, False),
        ({"conditions": ["Ready", {"type": "Ready", "status": True}]}, False),
        ({"conditions": {"Ready": "True"}}, False),
        ("Ready", False),
    ],
)
def test_a_condition_is_judged_as_kubectl_wait_does(status, holds):
    assert readiness.has_condition(custom(status), "Ready") == holds


@pytest.mark.parametrize(("observed", "ready"), [("1", False), ("2", True), ("5d8f7c", True)])
def test_readiness_reads_a_generation_that_is_written_as_a_string(observed, ready):
    assert readiness.is_ready(custom({"conditions": [READY], "observedGeneration": observed})) == ready


@pytest.mark.parametrize(
    ("obj", "message", "ready"),
    [
        (workload("Deployment"), "successfully rolled out", True),
        (workload("Deployment", observedGeneration=1), "spec update to be observed", False),
        (workload("Deployment", replicas=4), "1 old replicas are pending termination", False),
        (workload("Deployment", **dict.fromkeys(ALL_UP, 5)), "successfully rolled out", False),
        (workload("DaemonSet", desiredNumberScheduled=2, updatedNumberScheduled=2), "0 of 2 updated pods", False),
        (partitioned(1, updatedReplicas=1), "1 out of 2 new pods", False),
        (partitioned(2, updatedReplicas=1), "roll out complete: 1 new pods", True),
        (partitioned(9, updatedReplicas=0), "roll out complete: 0 new pods", True),
        (partitioned(0, availableReplicas=2), "roll out complete: 3 new pods", False),
        (workload("StatefulSet", {"type": "RollingUpdate"}, updateRevision="b"), "3 pods at revision b", False),
    ],
)
def test_a_workload_is_ready_once_it_is_rolled_out_and_has_exactly_its_pods(obj, message, ready):
    assert message in readiness.rollout_status(obj).message
    assert readiness.is_ready(obj) == ready
