"""A node's last word on the pods bound to it, which need not have passed a scheduler."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

from minikube.api import clock, pods, quantity
from minikube.api.meta import key_of
from minikube.api.resources import NODES
from minikube.client.backoff import backoff
from minikube.client.protocol import Client
from minikube.kubelet.state import Failure

if TYPE_CHECKING:
    from minikube.api.types.core import Node, Pod

# Those that touch only the pod's own namespaces, and that Kubernetes therefore allows by default.
SAFE_SYSCTLS = {"kernel.shm_rmid_forced"} | {
    f"net.ipv4.{name}"
    for name in (
        *("ip_local_port_range", "ip_local_reserved_ports", "ip_unprivileged_port_start", "ping_group_range"),
        *("tcp_fin_timeout", "tcp_keepalive_intvl", "tcp_keepalive_probes", "tcp_keepalive_time"),
        *("tcp_rmem", "tcp_syncookies", "tcp_wmem"),
    )
}
LONGEST_REJECTION_DELAY = 30


class Admission:
    def __init__(self) -> None:
        self._requests: dict[str, dict[str, int]] = {}  # By pod uid.
        self._ports: dict[str, list[pods.HostPort]] = {}
        self._used: Counter[str] = Counter()
        self._recent_rejections, self._last_rejected_at = 0, 0.0

    def observe(self, old: Pod | None, new: Pod | None) -> None:
        """Free a pod's room at the very change on which a scheduler does, and count those that began before us."""
        if new is not None and not pods.is_finished(new):
            if "startTime" in new.get("status", {}):
                self._take(new)
        elif old is not None:
            uid = old["metadata"]["uid"]
            self._used.subtract(self._requests.pop(uid, {}))
            self._ports.pop(uid, None)

    def _try(self, pod: Pod, node: Node) -> Failure | None:
        if pod["metadata"]["uid"] in self._requests:
            return None
        failure = _mismatch(pod, node) or self._lack(pod, node) or self._clash(pod)
        if failure is None:
            self._take(pod)
        return failure

    async def admit(self, pod: Pod, node: Node, client: Client) -> Failure | None:
        """Give the pod its room, or say why not. A refusal is final, so it never rests on a cached Node."""
        return self._try(pod, node) and self._try(pod, await client.get(NODES, key_of(node)))

    def rejection_delay(self) -> float:
        """How long to hold back the rejection of a pod whose controller will at once make another like it.

        Kubernetes' rate limits slow that loop down. Without them it would store hundreds of failed pods a second.
        """
        is_recent = clock.now() - self._last_rejected_at < 2 * LONGEST_REJECTION_DELAY
        self._recent_rejections = self._recent_rejections + 1 if is_recent else 1
        self._last_rejected_at = clock.now()
        return backoff(self._recent_rejections, first=0.01, longest=LONGEST_REJECTION_DELAY)

    def _take(self, pod: Pod) -> None:
        uid = pod["metadata"]["uid"]
        if uid not in self._requests:
            self._requests[uid] = _needs(pod)
            self._used.update(self._requests[uid])
            if ports := pods.host_ports(pod["spec"]):
                self._ports[uid] = ports

    def _lack(self, pod: Pod, node: Node) -> Failure | None:
        allocatable = node["status"].get("allocatable", {})
        for name, amount in _needs(pod).items():
            if amount == 0 or ("/" in name and name not in allocatable):  # The latter is some operator's business.
                continue
            used, capacity = self._used[name], quantity.milli(allocatable.get(name, "0"))
            if used + amount > capacity:
                unit = 1 if name == "cpu" else 1000
                figures = f"requested: {amount // unit}, used: {used // unit}, capacity: {capacity // unit}"
                return Failure(f"OutOf{name}", f"Node didn't have enough resource: {name}, {figures}")
        return None

    def _clash(self, pod: Pod) -> Failure | None:
        for port in pods.host_ports(pod["spec"]):
            if any(port.conflicts(taken) for ports in self._ports.values() for taken in ports):
                return _failed("NodePorts", "node(s) didn't have free ports for the requested pod ports")
        return None


def _needs(pod: Pod) -> dict[str, int]:
    return {"pods": 1000, **pods.requests(pod["spec"])}


def _mismatch(pod: Pod, node: Node) -> Failure | None:
    spec = pod["spec"]
    if spec.get("os", {}).get("name", "linux") != "linux":
        return Failure("PodOSNotSupported", "Failed to admit pod as the OS field doesn't match node OS")
    for sysctl in spec.get("securityContext", {}).get("sysctls", ()):
        if sysctl["name"].replace("/", ".") not in SAFE_SYSCTLS:
            return Failure("SysctlForbidden", f'forbidden sysctl: "{sysctl["name"]}" not allowlisted')
    if not pods.selects_node(spec, node):
        return _failed("NodeAffinity", "node(s) didn't match Pod's node affinity/selector")
    if pods.untolerated_taints(spec, node, ("NoExecute",)):
        return _failed("TaintToleration", "node(s) had taints that the pod didn't tolerate")
    return None


def _failed(predicate: str, why: str) -> Failure:
    return Failure(predicate, f"Predicate {predicate} failed: {why}")
