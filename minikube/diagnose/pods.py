"""Why a pod is unhealthy. The checks follow its lifecycle: a node, then volumes, then each container in turn."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from minikube.api import pods
from minikube.api.meta import condition_of, controller_of, is_deleting, is_true, labels_of
from minikube.api.resources import NODES
from minikube.api.wording import plural
from minikube.diagnose import confinement, containers, deletion, policies, references, scheduling
from minikube.diagnose.finding import Finding, listed
from minikube.diagnose.view import ClusterView, is_new

if TYPE_CHECKING:
    from minikube.api.types.core import Pod

FAILURES = {
    "DeadlineExceeded": "raise activeDeadlineSeconds",
    "Evicted": "raise that limit or write less",
    "OutOf": "lower resources.requests or drop nodeName",
}


async def examine(view: ClusterView, pod: Pod) -> list[Finding]:
    return await examine_all(view, [pod])


async def examine_all(view: ClusterView, group: Iterable[Pod]) -> list[Finding]:
    """One finding for each way in which pods of the group are unhealthy."""
    alike: dict[tuple[str, ...], list[Finding]] = {}
    for pod in group:
        if finding := await _cause(view, pod):
            own = finding if finding.chain else replace(finding, origin=_origin(pod))
            finding = own.via(pod, _state(pod))
            alike.setdefault(finding.root, []).append(finding)
            await asyncio.sleep(0)  # In the daemon, many unhealthy pods would block the API.
    findings = []
    for same in alike.values():
        first = min(same, key=lambda each: each.benign)
        findings.append(replace(first, chain=(first.chain[0]._replace(similar=len(same) - 1), *first.chain[1:])))
    return findings


async def _cause(view: ClusterView, pod: Pod) -> Finding | None:
    name = pod["spec"].get("nodeName")
    if name and not pods.is_finished(pod) and (is_deleting(pod) or not pods.is_ready(pod)):
        if (node := await view.named(NODES, name, pod)) is None:
            known = listed(each["metadata"]["name"] for each in await view.all(NODES))
            return Finding(f'its node "{name}" does not exist', f"drop spec.nodeName, or name one of: {known}")
        if down := scheduling.why_down(node):
            return down
    if is_deleting(pod):
        return await deletion.why_terminating(view, pod)
    if pods.phase(pod) == "Succeeded":
        return None
    if not name:
        return await scheduling.examine_unbound(view, pod)
    if blocked := not pods.is_finished(pod) and await policies.why_blocked(view, pod):
        return blocked
    if reason := pods.phase(pod) == "Failed" and pod["status"].get("reason"):
        fix = next((fix for prefix, fix in FAILURES.items() if reason.startswith(prefix)), "fix that")
        message = pod["status"].get("message", "")
        return Finding(f"{reason}: {message}", f"{confinement.fix_for(message) or fix}, and create the pod again")
    return await _failed_create(view, pod) or await _in_containers(view, pod) or await _around_containers(view, pod)


async def _failed_create(view: ClusterView, pod: Pod) -> Finding | None:
    """Asked before the containers, whose last states may date from before the node refused the pod."""
    if is_true(pod, "PodReadyToStartContainers"):
        return None
    message = await view.message(pod, "FailedCreatePodSandBox", "AppArmor", "SysctlForbidden")
    return Finding(message, fix) if (fix := confinement.fix_for(message)) else None


async def _in_containers(view: ClusterView, pod: Pod) -> Finding | None:
    declared = {container["name"]: container for container in pods.containers(pod["spec"])}
    findings = [
        await containers.examine(view, pod, declared[each["name"]], each) for each in pods.container_statuses(pod)
    ]
    # A container that has failed is more likely the cause than one which runs, and waits for it.
    runs = ("running" in each.get("state", {}) and not each["restartCount"] for each in pods.container_statuses(pod))
    ranked = [((finding.benign, running), finding) for finding, running in zip(findings, runs, strict=True) if finding]
    return min(ranked, key=lambda each: each[0])[1] if ranked else None


async def _around_containers(view: ClusterView, pod: Pod) -> Finding | None:
    ready = condition_of(pod, "Ready") or {}
    if ready.get("reason") == "ReadinessGatesNotReady":
        return Finding(ready.get("message", ""), "run the controller that sets that condition, or drop the gate")
    if pods.phase(pod) != "Pending":
        return None
    if problem := await view.message(pod, "FailedMount", "FailedCreatePodSandBox", "FailedSync"):
        fix = "correct the volume, or create what it names" if "volume" in problem else "the daemon's log has more"
        return await references.examine(view, pod, problem) or Finding(problem, fix)
    pulling = await view.message(pod, "Pulling")
    return Finding("it is still starting", "wait", (pulling,) if pulling else (), benign=is_new(pod))


def _state(pod: Pod) -> str:
    text = "Terminating" if is_deleting(pod) else pods.status_text(pod)
    restarts = sum(each["restartCount"] for each in pods.container_statuses(pod))
    state = f"is {text}" if text in ("Pending", "Running", "Terminating") else f"is in {text}"
    if text == "Running" and not pods.is_ready(pod):
        state += " but not ready"
    return f"{state}, after {restarts} {plural('restart', restarts)}" if restarts else state


def _origin(pod: Pod) -> str:
    if owner := controller_of(pod):
        return owner["uid"]
    programs = [{**container, "volumeMounts": None} for container in pods.containers(pod["spec"])]
    return repr((labels_of(pod), programs))
