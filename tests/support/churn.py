"""Pods made and deleted in waves, to leave nothing behind. `python -m tests.support.churn PODS` is the soak."""

import os
import sys
import time
from pathlib import Path

from benchmarks.processes import memory
from minikube.cli.kube.session import ApiSession
from minikube.cluster.folder import Folder
from minikube.store.watch_cache import HISTORY_SECONDS
from tests.support import machine
from tests.support.clusters import empty_cluster
from tests.support.waiting import until

NAMESPACES = "/api/v1/namespaces"
WAVE = 100
PATIENCE = 150
MEMORY_SLACK = 1.15  # Freed objects leave gaps in pages that others still use.

POD = {
    "containers": [
        {
            "name": "main",
            "image": "host",
            "command": ["sleep", "infinity"],
            "volumeMounts": [{"name": name, "mountPath": f"/{name}"} for name in ("disk", "memory")],
            "startupProbe": {"exec": {"command": ["true"]}, "timeoutSeconds": PATIENCE},
        }
    ],
    "volumes": [{"name": "disk", "emptyDir": {}}, {"name": "memory", "emptyDir": {"medium": "Memory"}}],
    "terminationGracePeriodSeconds": 0,
}


class Churn:
    def __init__(self, cluster):
        self.cluster = cluster
        self.rest = ApiSession.on(Folder.of(home=cluster.home)).rest
        self.daemon = cluster.status["pid"]
        self.rest.call("GET", NAMESPACES)  # Its connection is among the daemon's descriptors.
        nodes = len(cluster.status["nodes"])  # Each opens an inotify descriptor once the daemon is idle.
        until(lambda: sum("inotify" in each for each in self._open_files()) >= nodes)

    def wave(self, name, pods):
        """In a namespace of its own, which takes its Events with it."""
        self.rest.call("POST", NAMESPACES, {"metadata": {"name": name}})
        labels, deployments = {"app": "churn"}, f"/apis/apps/v1/namespaces/{name}/deployments"
        template = {"metadata": {"labels": labels}, "spec": POD}
        spec = {"replicas": pods, "selector": {"matchLabels": labels}, "template": template}
        self.rest.call("POST", deployments, {"metadata": {"name": "churn"}, "spec": spec})
        service = {"metadata": {"name": "churn"}, "spec": {"selector": labels, "ports": [{"port": 80}]}}
        self.rest.call("POST", f"{NAMESPACES}/{name}/services", service)
        until(lambda: self.rest.call("GET", f"{deployments}/churn")["status"]["readyReplicas"] == pods, within=PATIENCE)
        self.rest.call("DELETE", f"{NAMESPACES}/{name}")
        until(
            lambda: all(each["metadata"]["name"] != name for each in self.rest.call("GET", NAMESPACES)["items"]),
            within=PATIENCE,
        )

    def holdings(self):
        """How many of each thing the cluster has, as the kernel tells it."""
        try:
            return self._count(machine.processes_of(self.cluster))
        except OSError as error:
            raise AssertionError("a process is still ending") from error

    def _count(self, own):
        networks = {os.readlink(f"/proc/{pid}/ns/net"): pid for pid in own}
        # From its first use on, the daemon keeps one lock on the image `host`.
        holds_host_image = any("/images/trees/" in each for each in self._open_files())
        return {
            "processes": len(own),
            "descriptors": sum(len(os.listdir(f"/proc/{pid}/fd")) for pid in own) - holds_host_image,
            "mounts": len(machine.mounts_of(self.cluster, self.daemon)),
            "cgroups": len(machine.cgroups_of(self.cluster)),
            "links": sum(Path(f"/proc/{pid}/net/dev").read_text().count(":") for pid in networks.values()),
            "folders": sum(1 for _ in os.walk(f"/proc/{self.daemon}/root{self.cluster.folder}")),
        }

    def _open_files(self):
        return [os.path.realpath(fd) for fd in Path(f"/proc/{self.daemon}/fd").iterdir()]

    def settles_to(self, before):
        def check():
            now = self.holdings()
            assert all(now[name] <= before[name] for name in now), f"{before} has become {now}"

        until(check, within=PATIENCE)

    def memory(self):
        return memory(machine.processes_of(self.cluster))


def soak(cluster, pods):
    cluster.mkube("up", "--nodes", "2")
    churn = Churn(cluster)
    before = until(churn.holdings)
    print(f"before: {churn.memory():.1f} MiB, {before}", flush=True)
    churn.wave("warm-up", WAVE)  # Code that is loaded on first use is no leak.
    churn.settles_to(before)
    mebibytes = churn.memory()
    print(f"warm: {mebibytes:.1f} MiB", flush=True)
    for made in range(WAVE, pods + 1, WAVE):
        churn.wave(f"wave-{made}", WAVE)
        churn.settles_to(before)
        print(f"{made} pods: {churn.memory():.1f} MiB, and nothing else held", flush=True)
    print(f"waiting {HISTORY_SECONDS} s, for as long as watches may ask for these pods' history", flush=True)
    time.sleep(HISTORY_SECONDS + 15)
    print(f"after: {churn.memory():.1f} MiB, {churn.holdings()}")
    assert churn.memory() < mebibytes * MEMORY_SLACK


if __name__ == "__main__":
    cluster = empty_cluster()
    try:
        soak(cluster, int(sys.argv[1]))
    finally:
        cluster.remove()
