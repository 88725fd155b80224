"""Reading runs back from what outlives the daemon: the runtime's records, and failing those the pod's status."""

from __future__ import annotations

from contextlib import aclosing
from pathlib import Path
from typing import TYPE_CHECKING

from minikube.api import clock, pods
from minikube.kubelet import shutdown
from minikube.kubelet.host import LivePod
from minikube.kubelet.plan import grace_seconds
from minikube.kubelet.state import TERMINATED, Ending, Run
from minikube.kubelet.status import LOST, container_statuses, runs_reported
from minikube.runtime import spec

if TYPE_CHECKING:
    from minikube.api.types.core import Container, Pod

LONGEST_MESSAGE = 4096
FALLBACK_LINES, FALLBACK_BYTES = 80, 2048


def annotations_for(pod: Pod, container: Container, run: Run, sandbox: spec.Sandbox) -> dict[str, str]:
    """What the runtime should remember of a run for us."""
    facts = {"image": run.image, "imageID": run.image_id, "restarts": run.restarts, "streak": run.streak}
    facts[shutdown.GRACE_PERIOD] = grace_seconds(pod)
    if pods.is_sidecar(container):
        facts[shutdown.SIDECAR] = "true"
    return {name: str(value) for name, value in {**facts, "sandbox": sandbox.created_at}.items()}


def message_file(live: LivePod, name: str, restarts: int) -> Path:
    return live.folder / f"{name}.{restarts}.message"


async def recover(live: LivePod, container: Container) -> list[Run]:
    """The runs of a container that anything is known of, the oldest first."""
    runtime, name = live.host.runtime, container["name"]
    sandbox = runtime.sandboxes().get(live.uid)
    status = next((s for s in container_statuses(live.pod) if s["name"] == name), None)
    reported = {run.restarts: run for run in (runs_reported(status) if status else ()) if run and run.id}
    runs = dict(reported)
    for run in reported.values():
        run.outlived = True
    for record in runtime.containers(live.uid).values():
        if record.name == name:
            notes = record.annotations
            run = Run(record.id, notes["image"], notes["imageID"], record.started_at, int(notes["restarts"]))
            run.streak = int(notes["streak"])
            run.outlived = not (sandbox and sandbox.alive and notes["sandbox"] == str(sandbox.created_at))
            if (known := reported.get(run.restarts)) and known.id == run.id:
                run.started, run.ready = known.started, known.ready
            runs[run.restarts] = run
    for run in runs.values():
        run.ending = run.ending or await ending_of(live, container, run)
    return [runs[restarts] for restarts in sorted(runs)]


async def ending_of(live: LivePod, container: Container, run: Run) -> Ending | None:
    """None while it runs."""
    runtime = live.host.runtime
    record = runtime.containers(live.uid).get(run.id)
    if record is None:
        return Ending(137, clock.now(), *LOST)
    if (exit := record.exit) is None:
        return None
    message = exit.message or _tail(message_file(live, record.name, run.restarts))
    if not message and exit.code and container.get("terminationMessagePolicy") == "FallbackToLogsOnError":
        printed = b""
        async with aclosing(runtime.logs(run.id, tail_lines=FALLBACK_LINES)) as log:
            async for data in log:
                printed = (printed + data)[-FALLBACK_BYTES:]
        message = printed.decode(errors="replace")
    reason = TERMINATED if shutdown.was_interrupted(live.folder, run.id) else exit.reason
    return Ending(exit.code, exit.finished_at, reason, message)


def _tail(path: Path) -> str:
    try:
        with path.open("rb") as file:
            file.seek(max(path.stat().st_size - LONGEST_MESSAGE, 0))
            return file.read(LONGEST_MESSAGE).decode(errors="replace")
    except FileNotFoundError:
        return ""
