"""Recovering container runs after a restart: from the runtime's records, or else from the pod's status."""

from __future__ import annotations

from contextlib import aclosing
from pathlib import Path
from typing import TYPE_CHECKING

from minikube.api import clock, pods
from minikube.api.streams import LogOptions
from minikube.kubelet import shutdown
from minikube.kubelet.context import LivePod
from minikube.kubelet.folders import Marker
from minikube.kubelet.plan import grace_seconds
from minikube.kubelet.state import TERMINATED, ContainerRun, Termination
from minikube.kubelet.status import LOST, container_statuses, runs_reported
from minikube.runtime import spec

if TYPE_CHECKING:
    from minikube.api.types.core import Container, Pod

LONGEST_MESSAGE = 4096
FALLBACK_LINES, FALLBACK_BYTES = 80, 2048


def annotations_for(pod: Pod, container: Container, run: ContainerRun, sandbox: spec.Sandbox) -> dict[str, str]:
    """Stored with the runtime's container, for `recover`. The keys are on disk, so they must not change."""
    values = {"image": run.image, "imageID": run.image_id, "restarts": run.restarts, "streak": run.back_off_step}
    values[shutdown.GRACE_PERIOD] = grace_seconds(pod)
    if pods.is_sidecar(container):
        values[shutdown.SIDECAR] = "true"
    return {name: str(value) for name, value in {**values, "sandbox": sandbox.created_at}.items()}


def message_file(live: LivePod, name: str, restarts: int) -> Path:
    return live.folder / f"{name}.{restarts}.message"


async def recover(live: LivePod, container: Container) -> list[ContainerRun]:
    """The runs of a container that are still known, the oldest first."""
    runtime, name = live.node.runtime, container["name"]
    sandbox = runtime.sandboxes().get(live.uid)
    status = next((s for s in container_statuses(live.pod) if s["name"] == name), None)
    reported = {run.restarts: run for run in (runs_reported(status, container) if status else ()) if run and run.id}
    runs = dict(reported)
    for run in reported.values():
        run.sandbox_lost = True
    for record in runtime.containers(live.uid).values():
        if record.name == name:
            annotations = record.annotations
            run = ContainerRun(
                record.id, annotations["image"], annotations["imageID"], record.started_at, int(annotations["restarts"])
            )
            run.back_off_step = int(annotations["streak"])
            run.sandbox_lost = not (sandbox and sandbox.alive and annotations["sandbox"] == str(sandbox.created_at))
            run.resources = live.state.allocated_to(container)
            if status and (known := reported.get(run.restarts)) and known.id == run.id:
                run.started, run.ready = known.started, known.ready
                run.resources = status.get("resources", run.resources)
            runs[run.restarts] = run
    for run in runs.values():
        run.termination = run.termination or await termination_of(live, container, run)
    return [runs[restarts] for restarts in sorted(runs)]


async def termination_of(live: LivePod, container: Container, run: ContainerRun) -> Termination | None:
    """None while it runs."""
    runtime = live.node.runtime
    record = runtime.containers(live.uid).get(run.id)
    if record is None:
        return Termination(137, clock.now(), *LOST)
    if (exit := record.exit) is None:
        return None
    message = exit.message or _tail(message_file(live, record.name, run.restarts))
    if not message and exit.code and container.get("terminationMessagePolicy") == "FallbackToLogsOnError":
        printed = b""
        async with aclosing(runtime.logs(run.id, LogOptions(tail_lines=FALLBACK_LINES))) as log:
            async for data in log:
                printed = (printed + data)[-FALLBACK_BYTES:]
        message = printed.decode(errors="replace")
    reason = TERMINATED if Marker.INTERRUPTED.path(live.folder, run.id).exists() else exit.reason
    if exit.code and Marker.OOM_KILLED.path(live.folder, run.id).exists():
        reason = "OOMKilled"
    return Termination(exit.code, exit.finished_at, reason, message)


def _tail(path: Path) -> str:
    try:
        with path.open("rb") as file:
            file.seek(max(path.stat().st_size - LONGEST_MESSAGE, 0))
            return file.read(LONGEST_MESSAGE).decode(errors="replace")
    except FileNotFoundError:
        return ""
