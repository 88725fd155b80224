"""Why a container does not start, keeps ending, or is not ready."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import TYPE_CHECKING

from minikube.api import clock, pods
from minikube.api.meta import key_of
from minikube.diagnose import confinement, references
from minikube.diagnose.finding import Finding, Log, command
from minikube.diagnose.scene import Scene, is_new, is_recent, last_seen, moment

if TYPE_CHECKING:
    from minikube.api.types.core import Container, ContainerStateTerminated, ContainerStatus, Pod, Probe

IMAGE_TROUBLE = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName")
NOT_ITS_TURN = ("ContainerCreating", "PodInitializing")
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
START_CURES = {
    r'exec: "\S+ [^"]*"': "write command as a list, with the program and each argument as an item of its own",
    "memory limit": "raise resources.limits.memory; write mebibytes as Mi, since m means thousandths of a byte",
    "chdir": "correct workingDir",
    "exec": "correct its command, or use an image that has that program",
}


async def examine(scene: Scene, pod: Pod, container: Container, status: ContainerStatus) -> Finding | None:
    state, last = status.get("state", {}), status.get("lastState", {}).get("terminated")
    if "running" in state:
        return await _running(scene, pod, container, status)
    if ending := state.get("terminated"):
        return await _ended(scene, pod, container, ending, previous=False)
    reason, message = state.get("waiting", {}).get("reason"), state.get("waiting", {}).get("message", "")
    if reason in NOT_ITS_TURN and "postStart" in message:
        cure = "make the hook end; if it leaves a program running, redirect that program's output"
        return Finding(f"the postStart hook of {_called(pod, container)} has not ended", cure, benign=is_new(pod))
    if reason is None or reason in NOT_ITS_TURN:
        return None
    if reason in IMAGE_TROUBLE:
        return await _no_image(scene, pod, container, reason, message)
    if last and reason in ("CrashLoopBackOff", "RunContainerError"):
        return await _ended(scene, pod, container, last, previous=True)
    cure = confinement.fix_for(message) or "correct that in the pod's spec"
    if "non-root" in message or "runAsNonRoot" in message:
        cure = "set securityContext.runAsUser to a number other than 0, or drop runAsNonRoot"
    missing = await references.examine(scene, pod, message)
    return missing or Finding(f"{_called(pod, container)} cannot be created: {message or reason}", cure)


async def _no_image(scene: Scene, pod: Pod, container: Container, reason: str, message: str) -> Finding:
    image, load = container["image"], "load it with `mkube image load FILE`"
    if reason == "InvalidImageName":
        return Finding(f'"{image}" is not a valid image name', "write it as name:tag, in lower case", (message,))
    if reason == "ErrImageNeverPull":
        cause = f'the image "{image}" is not on the machine, and imagePullPolicy is Never'
        return Finding(cause, f"{load}, or change the policy")
    evidence = [message.rpartition("ErrImagePull: ")[2], await scene.message(pod, "FailedToRetrieveImagePullSecret")]
    cure = f"check the name and the tag; a private image needs imagePullSecrets; or {load}"
    if "cannot reach" in evidence[0]:
        cure = f"check the registry's name, and this machine's way to it; or {load}"
    return Finding(f'the image "{image}" cannot be pulled', cure, tuple(filter(None, evidence)))


async def _running(scene: Scene, pod: Pod, container: Container, status: ContainerStatus) -> Finding | None:
    started = status["state"]["running"].get("startedAt")
    log = Log(key_of(pod), container["name"], previous=False)
    if killed := await _killed_by_probe(scene, pod, container, moment(started)):
        return replace(killed, log=log)
    last = status.get("lastState", {}).get("terminated")
    if last and await _is_between_crashes(scene, pod, status, last):
        return await _ended(scene, pod, container, last, previous=True)
    if _is_init(pod, container):
        cure = "see from its log what it waits for; the other containers start after it"
        return Finding(f"{_called(pod, container)} has not finished", cure, benign=is_recent(started), log=log)
    if status["ready"]:
        return None
    starting = not status.get("started", True) and "startupProbe" in container
    failing = await _failing_probe(scene, pod, container, "startup" if starting else "readiness")
    delay = container.get("readinessProbe", {}).get("initialDelaySeconds")
    cure = f"wait; its readinessProbe has an initialDelaySeconds of {delay}" if delay else "wait for its probes"
    unready = Finding(f"{_called(pod, container)} is not ready yet", cure, benign=is_recent(started))
    return replace(failing or unready, log=log)


async def _is_between_crashes(scene: Scene, pod: Pod, status: ContainerStatus, last: ContainerStateTerminated) -> bool:
    """A crashing container looks well for a while after each restart. It is trusted once it outlasts its last run."""
    lasted = moment(last.get("finishedAt")) - moment(last.get("startedAt"))
    running = clock.now() - moment(status["state"]["running"].get("startedAt"))
    if lasted > STABLE_SECONDS or running > 2 * lasted + 5:
        return False
    # A restart with its node is no crash, and leaves neither of these events.
    backed_off = await scene.event(pod, "BackOff", container=status["name"], saying="restarting")
    killed = await scene.event(pod, "Killing", container=status["name"], saying=" probe")
    return bool(backed_off or killed) or last.get("reason") == "OOMKilled"


async def _ended(
    scene: Scene, pod: Pod, container: Container, ending: ContainerStateTerminated, *, previous: bool
) -> Finding | None:
    called, code, reason = _called(pod, container), ending["exitCode"], ending.get("reason")
    since, log = moment(ending.get("startedAt")), Log(key_of(pod), container["name"], previous)
    if reason == "StartError":
        message = ending.get("message", "")
        cure = next(
            (cure for rule, cure in START_CURES.items() if re.search(rule, message)), "correct that in its spec"
        )
        return Finding(f"{called} cannot start: {message}", cure)
    if reason == "OOMKilled":
        limit = container.get("resources", {}).get("limits", {}).get("memory")
        how = f"it went over its memory limit of {limit}" if limit else "the machine ran out of memory"
        cure = "raise resources.limits.memory, or make the program use less"
        return Finding(f"{called} was OOMKilled (exit code {code}): {how}", cure, log=log)
    if killed := await _killed_by_probe(scene, pod, container, since):
        return replace(killed, log=log)
    hook = await scene.event(pod, "FailedPostStartHook", container=container["name"])
    if hook and last_seen(hook) >= since:
        return Finding(f"the postStart hook of {called} fails, so it is killed", "correct lifecycle.postStart")
    if code == 0:
        if _is_init(pod, container) or pod["spec"].get("restartPolicy") != "Always":
            return None
        cure = "give it a command that stays in the foreground; work that is meant to end belongs in a Job"
        return Finding(f"{called} ends with exit code 0, and restartPolicy Always starts it again", cure, log=log)
    meaning = f" ({EXIT_CODES[code]})" if code in EXIT_CODES else ""
    logs = command(f"logs {key_of(pod).name} -c {container['name']}{' --previous' if previous else ''}", pod)
    last_words = tuple(ending.get("message", "").splitlines()[-3:])
    cure = f"mend the program or its settings; {logs} has its whole log"
    return Finding(f"{called} crashed with exit code {code}{meaning}", cure, last_words, log=log)


async def _killed_by_probe(scene: Scene, pod: Pod, container: Container, since: float) -> Finding | None:
    for kind in (kind for kind in ("liveness", "startup") if f"{kind}Probe" in container):
        killing = await scene.event(pod, "Killing", container=container["name"], saying=f"failed {kind} probe")
        if killing and last_seen(killing) >= since and (failing := await _failing_probe(scene, pod, container, kind)):
            return replace(failing, cause=f"{failing.cause}, so it is killed")
    return None


async def _failing_probe(scene: Scene, pod: Pod, container: Container, kind: str) -> Finding | None:
    field = f"{kind}Probe"
    probes = {"startup": container.get("startupProbe"), "liveness": container.get("livenessProbe")}
    probe = probes.get(kind, container.get("readinessProbe"))
    event = await scene.event(pod, "Unhealthy", container=container["name"], saying=f"{kind.title()} probe")
    if not (probe and event):
        return None
    complaint = event.get("message", "").strip()
    if "refused" in complaint.lower():
        cure = f"nothing listens there: correct the port of {field}, or have the program listen on it, on 0.0.0.0"
        cure += IF_SLOW.get(kind, "")
    elif re.search("timed out|deadline exceeded", complaint):
        cure = f"find what makes it slow to answer, or raise {field}.timeoutSeconds"
    else:
        cure = f"correct {field}, or mend what it checks"
    return Finding(f"{_called(pod, container)} fails its {kind} probe ({_described(probe)})", cure, (complaint,))


def _described(probe: Probe) -> str:
    if "httpGet" in probe:
        return f"GET {probe['httpGet'].get('path', '/')} on port {probe['httpGet']['port']}"
    if "tcpSocket" in probe:
        return f"TCP port {probe['tcpSocket']['port']}"
    if "grpc" in probe:
        return f"gRPC on port {probe['grpc']['port']}"
    return " ".join(probe.get("exec", {}).get("command", ()))[:80]


def _is_init(pod: Pod, container: Container) -> bool:
    return container in pod["spec"].get("initContainers", ()) and not pods.is_sidecar(container)


def _called(pod: Pod, container: Container) -> str:
    return f'{"init " if _is_init(pod, container) else ""}container "{container["name"]}"'
