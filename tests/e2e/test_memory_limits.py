"""An ordinary user's memory limits hold, with a cgroup or without."""

import os

import pytest

from tests.support.clusters import MKUBE, empty_cluster
from tests.support.pods import Pods, container, job, pod
from tests.support.unprivileged import UID, as_user

LIMITED = {"image": "host", "resources": {"limits": {"memory": "64Mi"}}}


def holding(mebibytes, then=""):
    return f"python3 -c 'import os, time; data = b\"x\" * ({mebibytes} << 20); {then}time.sleep(600)'"


@pytest.fixture(params=[True, False], ids=["subordinate ids", "one id"])
def pods(request):
    cluster = empty_cluster((*as_user(subordinate_ids=request.param), *MKUBE))
    os.chown(cluster.home, UID, UID)
    try:
        cluster.mkube("up")
        yield Pods(cluster.kubectl)
    finally:
        cluster.remove()


def test_a_container_over_its_limit_is_killed_and_shared_pages_count_once(pods):
    pods.kubectl.apply(job("forks", holding(30, "os.fork(); os.fork(); "), **LIMITED))
    pods.ready("forks")
    other_user = {"securityContext": {"runAsUser": 1000}}
    pods.kubectl.apply(
        job("together", f"{holding(40)} & {holding(40)} & wait $!", **LIMITED, **other_user),
        pod("init", container(image="host"), initContainers=[container(holding(80), "init", **LIMITED)]),
    )

    assert pods.ended("together")["reason"] == "OOMKilled"
    restarted = pods.container("init", lambda status: status["lastState"], called="init")
    assert restarted["lastState"]["terminated"]["reason"] == "OOMKilled"
    assert pods.status("forks")["phase"] == "Running"
