"""Why a container does not start, keeps exiting, or is not ready."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from minikube.api import clock, pods
from minikube.api.meta import controller_of, key_of
from minikube.api.resources import PODS
from minikube.client.informer import by_controller_uid
from minikube.diagnose import confinement, images, references
from minikube.diagnose.finding import Finding, LogSource, command, listed
from minikube.diagnose.view import ClusterView, is_new, is_recent, last_seen, parse_time

if TYPE_CHECKING:
    from minikube.api.types.core import Container, ContainerStateTerminated, ContainerStatus, Pod, Probe

STARTING_REASONS = ("ContainerCreating", "PodInitializing")
STABLE_SECONDS = 600  # After a run this long, Kubernetes too forgets that a container ever crashed.
EXIT_CODES = {
    126: "a command that is not executable",
    127: "a command was not found",
    134: "it aborted",
    137: "it was killed",
    139: "a segmentation fault",
    143: "it was told to stop",
}
IF_SLOW = {
    "liveness": "; if it is only slow to start, give it a startupProbe",
    "startup": "; if it is only slow to start, wait, or raise failureThreshold",
}
# What to do when a container cannot start, by the runtime's words for why.
START_FIXES = {
    r'exec: "\S+ [^"]*"': "write command as a list, with the program and each argument as an item of its own",
    "memory limit": "raise resources.limits.memory; write mebibytes as Mi, since m means thousandths of a byte",
    "chdir": "correct workingDir",
    "exec": "correct its command, or use an image that has that program",
}


async def examine(view: ClusterView, pod: Pod, container: Container, status: ContainerStatus) -> Finding | None:
    state, last = status.get("state", {}), status.get("lastState", {}).get("terminated")
    if "running" in state:
        return await _running(view, pod, container, status)
    if terminated := state.get("terminated"):
        return await _ended(view, pod, container, terminated, previous=False)
    reason, message = state.get("waiting", {}).get("reason"), state.get("waiting", {}).get("message", "")
    if reason in STARTING_REASONS and "postStart" in message:
        fix = "make the hook end; if it leaves a program running, redirect that program's output"
        return Finding(f"the postStart hook of {_describe(pod, container)} has not ended", fix, benign=is_new(pod))
    if reason is None or reason in STARTING_REASONS:
        return None
    if reason in images.ERRORS:
        return await images.why_missing(view, pod, container, reason, message)
    if last and reason in ("CrashLoopBackOff", "RunContainerError"):
        return await _ended(view, pod, container, last, previous=True)
    fix = confinement.fix_for(message) or "correct that in the pod's spec"
    if "non-root" in message or "runAsNonRoot" in message:
        fix = "set securityContext.runAsUser to a number other than 0, or drop runAsNonRoot"
    missing = await references.examine(view, pod, message)
    return missing or Finding(f"{_describe(pod, container)} cannot be created: {message or reason}", fix)


async def _running(view: ClusterView, pod: Pod, container: Container, status: ContainerStatus) -> Finding | None:
    started = status["state"]["running"].get("startedAt")
    log = LogSource(key_of(pod), container["name"], previous=False)
    if killed := await _killed_by_probe(view, pod, container, parse_time(started)):
        return replace(killed, log=log)
    last = status.get("lastState", {}).get("terminated")
    if last and await _is_between_crashes(view, pod, status, last):
        return await _ended(view, pod, container, last, previous=True)
    if _is_init(pod, container):
        fix = "see from its log what it waits for; the other containers start after it"
        return Finding(f"{_describe(pod, container)} has not finished", fix, benign=is_recent(started), log=log)
    if status["ready"]:
        return None
    starting = not status.get("started", True) and "startupProbe" in container
    failing = await _failing_probe(view, pod, container, "startup" if starting else "readiness")
    delay = container.get("readinessProbe", {}).get("initialDelaySeconds")
    fix = f"wait; its readinessProbe has an initialDelaySeconds of {delay}" if delay else "wait for its probes"
    unready = Finding(f"{_describe(pod, container)} is not ready yet", fix, benign=is_recent(started))
    return replace(failing or unready, log=log)


async def _is_between_crashes(
    view: ClusterView, pod: Pod, status: ContainerStatus, last: ContainerStateTerminated
) -> bool:
    """A crashing container looks healthy after each restart, so it is trusted only once it outlasts its last run."""
    lasted = parse_time(last.get("finishedAt")) - parse_time(last.get("startedAt"))
    running = clock.now() - parse_time(status["state"]["running"].get("startedAt"))
    if lasted > STABLE_SECONDS or running > 2 * lasted + 5:
        return False
    # A restart with its node is no crash, and leaves neither of these events.
    backed_off = await view.event(pod, "BackOff", container=status["name"], saying="restarting")
    killed = await view.event(pod, "Killing", container=status["name"], saying=" probe")
    return bool(backed_off or killed) or last.get("reason") == "OOMKilled"


async def _ended(
    view: ClusterView, pod: Pod, container: Container, terminated: ContainerStateTerminated, *, previous: bool
) -> Finding | None:
    described, code, reason = _describe(pod, container), terminated["exitCode"], terminated.get("reason")
    since, log = parse_time(terminated.get("startedAt")), LogSource(key_of(pod), container["name"], previous)
    if reason == "StartError":
        message = terminated.get("message", "")
        fix = next((fix for rule, fix in START_FIXES.items() if re.search(rule, message)), "correct that in its spec")
        return Finding(f"{described} cannot start: {message}", fix)
    if reason == "OOMKilled":
        limit = container.get("resources", {}).get("limits", {}).get("memory")
        how = f"it went over its memory limit of {limit}" if limit else "the machine ran out of memory"
        fix = "raise resources.limits.memory, or make the program use less"
        return Finding(f"{described} was OOMKilled (exit code {code}): {how}", fix, log=log)
    if killed := await _killed_by_probe(view, pod, container, since):
        return replace(killed, log=log)
    hook = await view.event(pod, "FailedPostStartHook", container=container["name"])
    if hook and last_seen(hook) >= since:
        return Finding(f"the postStart hook of {described} fails, so it is killed", "correct lifecycle.postStart")
    if code == 0:
        if _is_init(pod, container) or pod["spec"].get("restartPolicy") != "Always":
            return None
        fix = "give it a command that stays in the foreground; work that is meant to end belongs in a Job"
        return Finding(f"{described} ends with exit code 0, and restartPolicy Always starts it again", fix, log=log)
    meaning = f" ({EXIT_CODES[code]})" if code in EXIT_CODES else ""
    logs = command(f"logs {key_of(pod).name} -c {container['name']}{' --previous' if previous else ''}", pod)
    termination_message = tuple(terminated.get("message", "").splitlines()[-3:])
    fix = f"fix the program or its settings; {logs} has its whole log"
    return Finding(f"{described} crashed with exit code {code}{meaning}", fix, termination_message, log=log)


async def _killed_by_probe(view: ClusterView, pod: Pod, container: Container, since: float) -> Finding | None:
    for kind in (kind for kind in ("liveness", "startup") if f"{kind}Probe" in container):
        killing = await view.event(pod, "Killing", container=container["name"], saying=f"failed {kind} probe")
        if killing and last_seen(killing) >= since and (failing := await _failing_probe(view, pod, container, kind)):
            return replace(failing, cause=f"{failing.cause}, so it is killed")
    return None


async def _failing_probe(view: ClusterView, pod: Pod, container: Container, kind: str) -> Finding | None:
    field = f"{kind}Probe"
    probes = {"startup": container.get("startupProbe"), "liveness": container.get("livenessProbe")}
    probe = probes.get(kind, container.get("readinessProbe"))
    event = await view.event(pod, "Unhealthy", container=container["name"], saying=f"{kind.title()} probe")
    if not (probe and event):
        return None
    problem = event.get("message", "").strip()
    if "refused" in problem.lower():
        fix = await _if_refused(view, pod, container, probe, field) + IF_SLOW.get(kind, "")
    elif re.search("timed out|deadline exceeded", problem):
        fix = f"find what makes it slow to answer, or raise {field}.timeoutSeconds"
    else:
        fix = f"correct {field}, or fix what it checks"
    return Finding(f"{_describe(pod, container)} fails its {kind} probe ({_describe_probe(probe)})", fix, (problem,))


async def _if_refused(view: ClusterView, pod: Pod, container: Container, probe: Probe, field: str) -> str:
    """The port is to blame only if the program is known to use another."""
    action = probe.get("httpGet") or probe.get("tcpSocket") or probe.get("grpc")
    number = pods.find_port(pod["spec"], action["port"]) if action else None
    if (listening := await _listening(view, pod)) is None:
        listening = {port["containerPort"]: True for port in container.get("ports", ())}
    if number and number in listening and not listening[number]:
        return "the program listens there only at localhost: have it listen on 0.0.0.0"
    if number and listening and number not in listening:
        return (
            f"nothing listens there, but on {listed(sorted(listening))}: correct the port of {field}, or the program's"
        )
    logs = command(f"logs {key_of(pod).name} -c {container['name']}", pod)
    return f"nothing listens there yet: see in its log what the program is doing; {logs} has all of it"


async def _listening(view: ClusterView, pod: Pod) -> Mapping[int, bool] | None:
    """One pod is asked for all those of its owner."""
    owner = controller_of(pod)
    siblings = await view.where(PODS, by_controller_uid, owner["uid"], key_of(pod).namespace) if owner else ()
    return await view.listeners(next((each for each in siblings if _runs_unready(each)), pod))


def _runs_unready(pod: Pod) -> bool:
    return pods.phase(pod) == "Running" and not pods.is_ready(pod)


def _describe_probe(probe: Probe) -> str:
    if "httpGet" in probe:
        return f"GET {probe['httpGet'].get('path', '/')} on port {probe['httpGet']['port']}"
    if "tcpSocket" in probe:
        return f"TCP port {probe['tcpSocket']['port']}"
    if "grpc" in probe:
        return f"gRPC on port {probe['grpc']['port']}"
    return " ".join(probe.get("exec", {}).get("command", ()))[:80]


def _is_init(pod: Pod, container: Container) -> bool:
    return container in pod["spec"].get("initContainers", ()) and not pods.is_sidecar(container)


def _describe(pod: Pod, container: Container) -> str:
    return f'{"init " if _is_init(pod, container) else ""}container "{container["name"]}"'
