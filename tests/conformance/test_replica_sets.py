"""ReplicaSets and ReplicationControllers: the pods that they make, adopt and let go."""

import pytest

from minikube.api.meta import condition_of, controller_of
from tests.support.agents import agent, start_agents
from tests.support.apps_api import idle, replicated
from tests.support.conformance import conformance
from tests.support.pods import field, pod, thing
from tests.support.waiting import until


@pytest.mark.parametrize(
    "kind",
    [
        pytest.param("ReplicaSet", marks=conformance("Replica Set, run basic image")),
        pytest.param("ReplicationController", marks=conformance("Replication Controller, run basic image")),
    ],
)
def test_each_replica_answers_with_its_own_name_over_http_tcp_and_udp(apps, kind):
    spec = agent("replica")["spec"]
    spec["containers"][0]["env"] = [field("POD", "metadata.name")]
    apps.create(replicated(kind, replicas=2, template=idle() | {"spec": spec}))
    client = start_agents(apps.rest, agent("client"))["client"]

    def answers(name, address):
        until(lambda: apps.rest.get(f"pods/{name}:8080/proxy/")["pod"] == name)
        until(lambda: client.call(address, 8080, "TCP") == client.call(address, 8080, "UDP") == (name, 8080))

    for name, replica in apps.ready(2, labelSelector="app=web").items():
        answers(name, replica["status"]["podIP"])


@pytest.mark.parametrize(
    "kind",
    [
        pytest.param("ReplicaSet", marks=conformance("Replica Set, adopt matching pods and release non matching pods")),
        pytest.param(
            "ReplicationController",
            marks=[
                conformance("Replication Controller, adopt matching pods"),
                conformance("Replication Controller, release pods"),
            ],
        ),
    ],
)
def test_a_matching_pod_is_adopted_and_let_go_when_its_label_changes(apps, kind):
    apps.create(pod("stray", metadata={"labels": {"app": "web"}}))
    apps.ready(1)

    web = apps.create(replicated(kind))

    apps.reports(web, readyReplicas=1)
    assert list(apps.pods()) == ["stray"]
    owner = {"apiVersion": web["apiVersion"], "kind": kind, "name": "web", "uid": web["metadata"]["uid"]}
    assert controller_of(apps.pod("stray")) == owner | {"controller": True, "blockOwnerDeletion": True}

    apps.rest.patch("pods/stray", {"metadata": {"labels": {"app": "other"}}})

    pods = apps.ready(2)
    assert "ownerReferences" not in pods.pop("stray")["metadata"]
    assert [controller_of(each)["uid"] for each in pods.values()] == [owner["uid"]]


@conformance("Replication Controller, check for issues like exceeding allocated quota")
def test_a_full_quota_shows_as_a_condition_until_the_replicas_fit(apps):
    quota = apps.create(thing("ResourceQuota", "two", spec={"hard": {"pods": "2"}}))
    until(lambda: apps.read(quota)["status"]["used"] == {"pods": "0"})

    web = apps.create(replicated("ReplicationController", replicas=3))

    failure = until(lambda: condition_of(apps.read(web), "ReplicaFailure") or False)
    assert (failure["status"], failure["reason"]) == ("True", "FailedCreate")
    assert "is forbidden: exceeded quota: two, requested: pods=1, used: pods=2, limited: pods=2" in failure["message"]
    apps.change(web, replicas=2)
    apps.reports(web, replicas=2, conditions=0)
