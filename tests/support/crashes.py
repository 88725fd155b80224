"""Rounds of kill -9 under concurrent writers and rollouts. `python -m tests.support.crashes ROUNDS` is the soak."""

import os
import random
import signal
import sys
import threading
import time
from collections import Counter
from contextlib import suppress
from itertools import count
from pathlib import Path

from minikube.api.errors import MkubeError
from minikube.api.meta import is_true
from minikube.cli.kube.session import ApiSession
from minikube.cluster.folder import Folder
from tests.support import machine
from tests.support.clusters import empty_cluster
from tests.support.waiting import until

MAPS = "/api/v1/namespaces/default/configmaps"
PODS = "/api/v1/namespaces/default/pods"
DEPLOYMENTS = "/apis/apps/v1/namespaces/default/deployments"
MERGE = "application/merge-patch+json"
WRITERS = 3
KEYS_EACH = 5


def deployment(name, replicas):
    """Its processes can be told from the outside: each has its pod's uid in its environment."""
    uid = {"name": "CRASH_TEST_POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.uid"}}}
    container = {"name": "main", "image": "host", "command": ["sleep", "infinity"], "env": [uid]}
    template = {
        "metadata": {"labels": {"app": name}},
        "spec": {"containers": [container], "terminationGracePeriodSeconds": 0},
    }
    return {
        "metadata": {"name": name},
        "spec": {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template},
    }


class Trial:
    def __init__(self, cluster):
        self.cluster = cluster
        self.rest = ApiSession.on(Folder.of(home=cluster.home)).rest
        self.possible = {f"w{w}-{k}": {None} for w in range(WRITERS) for k in range(KEYS_EACH)}  # What each may hold.
        self.revisions = []  # Of every acknowledged write.
        self.serial = count()

    def begin(self):
        self.cluster.mkube("up", "--nodes", "2")
        for name in ("steady", "rolling"):
            self.rest.call("POST", DEPLOYMENTS, deployment(name, 3))
        self.steady = until(self.settled)["steady"]

    def round(self, seed):
        chance, earlier = random.Random(seed), len(self.revisions)
        jobs = [(self.write, number) for number in range(WRITERS)] + [(self.roll, None)]
        threads = [threading.Thread(target=job, args=(random.Random(chance.random()), who)) for job, who in jobs]
        daemon = self.cluster.status["pid"]
        for thread in threads:
            thread.start()
        time.sleep(chance.uniform(0.05, 0.8))
        os.kill(daemon, signal.SIGKILL)
        for thread in threads:
            thread.join()

        self.cluster.mkube("up")

        stored = {each["metadata"]["name"]: each["data"].get("value") for each in self.rest.call("GET", MAPS)["items"]}
        for name, possible in self.possible.items():
            assert stored.get(name) in possible, f"round {seed} lost a write to {name}"
            self.possible[name] = {stored.get(name)}
        assert len(set(self.revisions)) == len(self.revisions), f"round {seed} reused a revision"
        assert all(revision > max(self.revisions[:earlier], default=0) for revision in self.revisions[earlier:][:50])
        assert until(self.settled)["steady"] == self.steady, f"round {seed} restarted a running container"

    def write(self, chance, writer):
        """Until the daemon dies. The write that it dies in may or may not have happened."""
        with suppress(MkubeError, OSError):
            for _ in range(5000):
                name = f"w{writer}-{chance.randrange(KEYS_EACH)}"
                (old,) = self.possible[name]
                new = None if old and chance.random() < 0.2 else str(next(self.serial))
                self.possible[name] = {old, new}
                body = {"metadata": {"name": name}, "data": {"value": new}}
                if new is None:
                    self.rest.call("DELETE", f"{MAPS}/{name}")
                else:
                    written = (
                        self.rest.call("PUT", f"{MAPS}/{name}", body) if old else self.rest.call("POST", MAPS, body)
                    )
                    self.revisions.append(int(written["metadata"]["resourceVersion"]))
                self.possible[name] = {new}

    def roll(self, chance, _):
        with suppress(MkubeError, OSError):
            for _ in range(100):
                template = {"metadata": {"annotations": {"version": str(next(self.serial))}}}
                change = {"spec": {"replicas": chance.randint(1, 4), "template": template}}
                self.rest.call("PATCH", f"{DEPLOYMENTS}/rolling", change, content_type=MERGE)
                time.sleep(chance.uniform(0.05, 0.4))

    def settled(self):
        """Each app's processes, once there is just one container and one pause for each pod, and no other."""
        for each in self.rest.call("GET", DEPLOYMENTS)["items"]:
            status, wanted = each["status"], each["spec"]["replicas"]
            assert status["observedGeneration"] == each["metadata"]["generation"]
            assert status["replicas"] == status["updatedReplicas"] == status["readyReplicas"] == wanted
        pods = self.rest.call("GET", PODS)["items"]
        assert all(is_true(pod, "Ready") and "deletionTimestamp" not in pod["metadata"] for pod in pods)
        assert all(pod["status"]["containerStatuses"][0]["restartCount"] == 0 for pod in pods)
        apps = {pod["metadata"]["uid"]: pod["metadata"]["labels"]["app"] for pod in pods}
        own = machine.processes_of(self.cluster)
        containers = {pid: uid for pid in own if (uid := _pod_uid(pid))}
        assert Counter(containers.values()) == Counter(apps.keys())
        assert sum(machine.command_of(pid).endswith("pause") for pid in own) == len(pods)
        assert len({pod["status"]["podIP"] for pod in pods}) == len(pods)
        return {app: {pid for pid, uid in containers.items() if apps[uid] == app} for app in apps.values()}


def _pod_uid(pid):
    with suppress(OSError):
        variables = Path(f"/proc/{pid}/environ").read_text(errors="replace").split("\0")
        return dict(variable.partition("=")[::2] for variable in variables).get("CRASH_TEST_POD")
    return None


if __name__ == "__main__":
    trial = Trial(empty_cluster())
    try:
        trial.begin()
        for seed in range(int(sys.argv[1])):
            trial.round(seed)
            print(f"round {seed + 1}: none of {len(trial.revisions)} acknowledged writes lost", flush=True)
    except AssertionError:
        print(
            trial.cluster.mkube("get", "pods,deployments", "-o", "wide", check=False).stdout, trial.cluster.log[-3000:]
        )
        raise
    finally:
        trial.cluster.remove()
