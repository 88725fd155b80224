"""A new user's first minutes, with mkube installed outside the checkout."""

import json
import os
import signal
import subprocess
import sys
from collections import Counter

import pytest

from minikube.api.meta import is_true
from tests.support import machine
from tests.support.clusters import EXAMPLES, ROOT, empty_cluster, run
from tests.support.installing import install, sources
from tests.support.waiting import until


@pytest.fixture(params=["wheel", "git"])
def installed(request, tmp_path):
    """The mkube command of a fresh virtual environment."""
    source = sources(tmp_path / "source")
    if request.param == "wheel":
        run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, source)
        return install(next(tmp_path.glob("*.whl")), tmp_path / "venv")
    git = ("git", "-C", source, "-c", "user.name=mkube", "-c", "user.email=mkube@localhost")
    for step in (("init", "-q"), ("add", "."), ("commit", "-qm", "Release")):
        run(*git, *step)
    return install(f"git+file://{source}", tmp_path / "venv")


def web_pods(cluster):
    pods = json.loads(cluster.curl("/api/v1/namespaces/default/pods?labelSelector=app%3Dweb"))["items"]
    return {pod["metadata"]["name"]: pod for pod in pods}


def three_ready(cluster):
    pods = web_pods(cluster)
    assert len(pods) == 3 and all(is_true(pod, "Ready") for pod in pods.values())
    return pods


def restarts(pod):
    return {status["name"]: status["restartCount"] for status in pod["status"]["containerStatuses"]}


def kill_server_of(cluster, pod_name):
    for pid in machine.processes_of(cluster):
        with open(f"/proc/{pid}/environ", "rb") as environment:
            if f"HOSTNAME={pod_name}".encode() in environment.read() and machine.command_of(pid).startswith(
                "sh -c mkdir"
            ):
                return os.kill(pid, signal.SIGKILL)
    return pytest.fail(f"no server process in {pod_name}")


def test_from_nothing_to_an_app_and_back_to_nothing(installed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    links_before = machine.links()
    cluster = empty_cluster((installed,))
    try:
        cluster.mkube("up", "--nodes", "3")
        assert cluster.id

        watch = ["curl", "-sN", "--unix-socket", cluster.status["socket"], "http://mkube/api/v1/pods?watch=1"]
        with subprocess.Popen(watch, stdout=subprocess.PIPE) as watcher:
            report = cluster.curl("/apply", "--data-binary", f"@{EXAMPLES}/web.yaml")
            assert report.splitlines() == ["deployment.apps/web created", "service/web created"]
            events = map(json.loads, watcher.stdout)
            assert next(events)["type"] == "ADDED"
            assert next(event for event in events if is_true(event["object"], "Ready"))["type"] == "MODIFIED"
            watcher.kill()

        pods = until(lambda: three_ready(cluster))
        assert sorted(pod["spec"]["nodeName"] for pod in pods.values()) == ["node-1", "node-2", "node-3"]
        for name in pods:
            until(
                lambda name=name: f"localhost says: hello from {name}" in cluster.mkube("logs", name, "-c", "sidecar")
            )

        cluster.mkube("apply", "-f", EXAMPLES / "web-client.yaml")
        cluster.mkube("wait", "pod/web-client", "--for", "jsonpath={.status.phase}=Succeeded", "--timeout", "60s")
        answers = Counter(line.split()[2] for line in cluster.mkube("logs", "web-client").splitlines())
        assert answers.total() == 40
        assert answers.keys() == pods.keys()

        crashed, deleted, _ = pods
        kill_server_of(cluster, crashed)
        until(lambda: restarts(web_pods(cluster)[crashed]) == {"server": 1, "sidecar": 0})
        assert web_pods(cluster)[crashed]["status"]["podIP"] == pods[crashed]["status"]["podIP"]
        cluster.mkube("delete", "pod", deleted)
        assert deleted not in until(lambda: three_ready(cluster))

        started = machine.processes_of(cluster)
        assert started and machine.cgroups_of(cluster)
        cluster.mkube("down", "--purge")
        assert not any(map(machine.is_alive, started))
        assert machine.processes_of(cluster) == machine.cgroups_of(cluster) == machine.mounts_of(cluster) == []
        assert machine.links() == links_before
        assert list((cluster.home / "clusters").iterdir()) == []
    finally:
        cluster.remove()


def test_the_readme_s_main_command_shows_three_replicas_answering(new_cluster):
    cluster = new_cluster(up=False)

    shown = run(ROOT / "scripts/demo", env=cluster.env)

    tallies = [line.split() for line in shown.splitlines() if line.startswith(" ") and "hello from" in line]
    assert sum(int(tally[0]) for tally in tallies) == 40
    assert sorted(tally[-1] for tally in tallies) == ["node-1", "node-2", "node-3"]
