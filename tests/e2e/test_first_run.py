"""A new user's first minutes, with mkube installed outside the checkout."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import pytest

from minikube.api.meta import is_true
from tests.support import machine
from tests.support.apps import answers, ready_pods
from tests.support.clusters import EXAMPLES, ROOT, empty_cluster, run
from tests.support.installing import install, sources
from tests.support.unprivileged import FIRST_SUBORDINATE_ID, UID, as_user
from tests.support.waiting import until

NGINX = """
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: site}
spec: {accessModes: [ReadWriteMany], resources: {requests: {storage: 1Mi}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: nginx}
spec:
  replicas: 3
  selector: {matchLabels: {app: nginx}}
  template:
    metadata: {labels: {app: nginx}}
    spec:
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: nginx}}}
      volumes: [{name: site, persistentVolumeClaim: {claimName: site}}]
      containers:
        - name: nginx
          image: nginx
          readinessProbe: {httpGet: {port: 80}, periodSeconds: 1}
          volumeMounts: [{name: site, mountPath: /usr/share/nginx/html/site}]
---
apiVersion: v1
kind: Service
metadata: {name: nginx}
spec: {selector: {app: nginx}, ports: [{port: 80}]}
"""


@pytest.fixture(scope="module")
def desk():
    """A folder that is the ordinary user's, and that root may use too."""
    with tempfile.TemporaryDirectory() as folder:
        os.chown(folder, UID, UID)
        yield Path(folder)


@pytest.fixture(scope="module")
def from_wheel(desk):
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", desk, sources(desk / "source"))
    return install(next(desk.glob("*.whl")), desk / "wheel-venv", as_user())


@pytest.fixture(scope="module")
def from_git(desk):
    source = sources(desk / "repository")
    git = ("git", "-C", source, "-c", "user.name=mkube", "-c", "user.email=mkube@localhost")
    for step in (("init", "-q"), ("add", "."), ("commit", "-qm", "Release")):
        run(*git, *step)
    return install(f"git+file://{source}", desk / "git-venv")


@pytest.fixture
def installed_cluster(request, desk, monkeypatch):
    """Not yet up, and driven by the mkube command of a fresh virtual environment."""
    origin, user = request.param
    monkeypatch.chdir(desk)
    cluster = empty_cluster((*user, request.getfixturevalue(origin)))
    if user:
        os.chown(cluster.home, UID, UID)
    yield cluster
    cluster.remove()


def installations(**cases):
    return pytest.mark.parametrize("installed_cluster", cases.values(), ids=cases, indirect=True)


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


@installations(
    root_from_git=("from_git", ()), user_without_subordinate_ids=("from_wheel", as_user(subordinate_ids=False))
)
def test_from_nothing_to_an_app_and_back_to_nothing(installed_cluster):
    cluster, links_before = installed_cluster, machine.links()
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
        until(lambda name=name: f"localhost says: hello from {name}" in cluster.mkube("logs", name, "-c", "sidecar"))

    cluster.mkube("apply", "-f", EXAMPLES / "web-client.yaml")
    cluster.mkube("wait", "pod/web-client", "--for", "jsonpath={.status.phase}=Succeeded", "--timeout", "60s")
    tally = Counter(line.split()[2] for line in cluster.mkube("logs", "web-client").splitlines())
    assert tally.total() == 40
    assert tally.keys() == pods.keys()

    crashed, deleted, _ = pods
    kill_server_of(cluster, crashed)
    until(lambda: restarts(web_pods(cluster)[crashed]) == {"server": 1, "sidecar": 0})
    assert web_pods(cluster)[crashed]["status"]["podIP"] == pods[crashed]["status"]["podIP"]
    cluster.mkube("delete", "pod", deleted)
    assert deleted not in until(lambda: three_ready(cluster))

    started = machine.processes_of(cluster)
    assert started and (machine.cgroups_of(cluster) or cluster.home.stat().st_uid == UID)
    cluster.mkube("down", "--purge")
    assert not any(map(machine.is_alive, started))
    assert machine.processes_of(cluster) == machine.cgroups_of(cluster) == machine.mounts_of(cluster) == []
    assert machine.links() == links_before
    assert list((cluster.home / "clusters").iterdir()) == []


@installations(user=("from_wheel", as_user()))
def test_without_root_nginx_switches_user_and_outlives_a_crash_and_a_snapshot(installed_cluster):
    cluster, nginx_id = installed_cluster, FIRST_SUBORDINATE_ID + 100

    def serves(text):
        until(lambda: ready_pods(cluster, "nginx", 3))
        return until(lambda: answers(cluster, "http://nginx/site/private/", 6) == [text] * 6)

    def write(text):
        page = "cd /usr/share/nginx/html/site; mkdir -pm 700 private; cd private"
        cluster.mkube("exec", "deploy/nginx", "--", "sh", "-c", f"{page}; echo {text} > index.html; chown -R nginx .")

    def workers():
        return {pid for pid in machine.processes_of(cluster) if machine.command_of(pid).startswith("nginx: worker")}

    cluster.load_images("nginx")
    cluster.mkube("up", "--nodes", "3", "-f", EXAMPLES / "web.yaml", "-", input=NGINX)
    pods = until(lambda: ready_pods(cluster, "nginx", 3))
    assert len({pod["spec"]["nodeName"] for pod in pods.values()}) == 3
    until(lambda: ready_pods(cluster, "web", 3) and answers(cluster, "http://web/", 1)[0] == "hello")
    write("first")
    serves("first")
    before = workers()
    assert [os.stat(f"/proc/{pid}").st_uid for pid in before] == [nginx_id] * 3

    os.kill(daemon := cluster.status["pid"], signal.SIGKILL)
    until(lambda: not machine.is_alive(daemon))
    cluster.mkube("up")
    serves("first")
    assert workers() == before

    cluster.mkube("snapshot", "save", "first")
    write("second")
    serves("second")
    cluster.mkube("snapshot", "restore", "first")
    serves("first")

    write("third")
    cluster.mkube("down")
    cluster.mkube("snapshot", "restore", "first")
    (private,) = cluster.folder.glob("volumes/*/private")
    assert (private.stat().st_uid, (private / "index.html").read_text()) == (nginx_id, "first\n")

    cluster.mkube("down", "--purge")
    assert machine.processes_of(cluster) == list((cluster.home / "clusters").iterdir()) == []


def test_the_readme_s_main_command_shows_three_replicas_answering(new_cluster):
    cluster = new_cluster(up=False)

    shown = run(ROOT / "scripts/demo", env=cluster.env)

    tallies = [line.split() for line in shown.splitlines() if line.startswith(" ") and "hello from" in line]
    assert sum(int(tally[0]) for tally in tallies) == 40
    assert sorted(tally[-1] for tally in tallies) == ["node-1", "node-2", "node-3"]
