"""A pod's logs, and which of them a reader most likely wants."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING

from minikube.api import pods
from minikube.api.meta import annotations_of
from minikube.api.resource import Key, Object
from minikube.api.well_known import DEFAULT_CONTAINER
from minikube.client.protocol import Client
from minikube.dashboard.naming import Row
from minikube.diagnose.terminal import plain

if TYPE_CHECKING:
    from minikube.api.types.core import Pod

LINES = 500
BYTES = 256 << 10
# The remarks on a container, the most telling first.
CRASHED, RESTARTED, INITIALIZING, NOT_READY, _ = REMARKS = ("crashed", "restarted", "initializing", "not ready", "")


def containers(pod: Pod) -> list[Row]:
    statuses = {status["name"]: status for status in pods.container_statuses(pod)}
    initial = {each["name"]: not pods.is_sidecar(each) for each in pod["spec"].get("initContainers", ())}
    names = (container["name"] for container in pods.containers(pod["spec"]))
    return [
        {"name": name, "isInit": name in initial, "remark": _remark(statuses.get(name, {}), initial.get(name, False))}
        for name in names
    ]


def _remark(status: Object, runs_once: bool) -> str:
    state, earlier = status.get("state", {}), status.get("lastState", {})
    end = (earlier if "waiting" in state else state).get("terminated")
    if end:
        return CRASHED if end.get("exitCode") else ""
    if status.get("restartCount"):
        return RESTARTED
    if "running" in state and (runs_once or not status.get("ready")):
        return INITIALIZING if runs_once else NOT_READY
    return ""


def most_telling(pod: Pod) -> str:
    usual = annotations_of(pod).get(DEFAULT_CONTAINER), pod["spec"]["containers"][0]["name"]

    def rank(container: Row) -> tuple[int, ...]:
        return REMARKS.index(container["remark"]), *(container["name"] != name for name in usual)

    return str(min(containers(pod), key=rank)["name"])


async def latest(client: Client, pod: Key, container: str, *, previous: bool) -> Row:
    printed = await client.logs(pod, container, tail=LINES + 1, previous=previous)
    lines = printed[-BYTES:].decode(errors="replace").removesuffix("\n").split("\n")
    return {"text": plain("\n".join(lines[-LINES:])), "isCut": len(lines) > LINES or len(printed) > BYTES}


async def whole(client: Client, pod: Key, container: str, *, previous: bool) -> str:
    printed = await client.logs(pod, container, previous=previous)
    return await asyncio.to_thread(plain, printed.decode(errors="replace"))
