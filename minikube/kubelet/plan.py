"""What to do next for a pod: the whole lifecycle as a pure function of its spec, its state and the time."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from minikube.api import pods
from minikube.api.meta import is_deleting
from minikube.client.backoff import backoff
from minikube.kubelet.state import TERMINATED, ContainerState, Failure, PodState, Run

if TYPE_CHECKING:
    from minikube.api.types.core import Container, Pod

Role = Literal["init", "sidecar", "ordinary", "ephemeral"]

FIRST_BACK_OFF, LONGEST_BACK_OFF = 10, 300
FORGIVEN_AFTER = 600  # A run this long clears the back-off.
DEADLINE_EXCEEDED = Failure("DeadlineExceeded", "Pod was active on the node longer than the specified deadline")
NODE_SHUTDOWN = Failure(TERMINATED, "Pod was terminated in response to imminent node shutdown.")


@dataclass(frozen=True, slots=True)
class Stop:
    name: str
    message: str
    grace_seconds: float
    after: Sequence[str] = ()  # Containers that should end before this one is signalled.


@dataclass(frozen=True, slots=True)
class Plan:
    make_sandbox: bool = False
    start: Container | None = None  # One at a time, so that a postStart hook holds back those that follow.
    stop: Sequence[Stop] = ()
    finish: bool = False  # Start nothing more, and give up the sandbox once nothing runs.
    wake_at: float = math.inf


def plan(pod: Pod, state: PodState, now: float) -> Plan:
    unwanted = state.withdrawn or is_deleting(pod) or pods.is_finished(pod)
    if unwanted or state.failure or has_run_its_course(pod, state):
        grace = min(grace_seconds(pod), state.failure.grace_seconds if state.failure else math.inf)
        return Plan(finish=True, stop=stops_in_order(pod, state, grace))
    if state.node_shutdown:
        return Plan(stop=stops_in_order(pod, state, grace_seconds(pod)))
    if not state.has_sandbox:  # Whatever outlived the last one must end first.
        survivors = stops_in_order(pod, state, grace_seconds(pod))
        return Plan(make_sandbox=not survivors, stop=survivors, wake_at=deadline(pod, state))
    due = [(_start_time(container, state.of(container)), container) for container in _wanted(pod, state)]
    return Plan(
        start=next((container for at, container in due if at <= now), None),
        stop=_sentenced(pod, state),
        wake_at=min([deadline(pod, state), *(at for at, _ in due if at > now)]),
    )


def deadline(pod: Pod, state: PodState) -> float:
    return state.started_at + pod["spec"].get("activeDeadlineSeconds", math.inf)


def grace_seconds(pod: Pod) -> int:
    return pod["metadata"].get("deletionGracePeriodSeconds", pod["spec"].get("terminationGracePeriodSeconds", 30))


def roles(pod: Pod) -> list[tuple[Role, Container]]:
    spec = pod["spec"]
    inits, ordinary = len(spec.get("initContainers", ())), len(spec["containers"])

    def role(place: int, container: Container) -> Role:
        if place < inits:
            return "sidecar" if pods.is_sidecar(container) else "init"
        return "ordinary" if place < inits + ordinary else "ephemeral"

    return [(role(place, container), container) for place, container in enumerate(pods.containers(spec))]


def will_restart(pod: Pod, role: Role, run: Run) -> bool:
    """Whether another run follows this one, which has ended."""
    policy = pod["spec"].get("restartPolicy", "Always")
    if role == "ephemeral":
        return False
    if role == "sidecar" or (run.sentence and run.sentence.restart):
        return True
    if role == "init":  # A new sandbox is initialised anew.
        return policy != "Never" and (run.outlived or not run.succeeded)
    return policy == "Always" or (policy == "OnFailure" and not run.succeeded)


def back_off_seconds(container: Container, run: Run) -> float:
    """The pause after a run: none after the first, then 10 s, doubling up to five minutes."""
    fresh_start = run.outlived or run.image != container["image"]
    if run.streak == 0 or fresh_start or (run.ending and run.ending.at - run.started_at > FORGIVEN_AFTER):
        return 0
    return backoff(run.streak, first=FIRST_BACK_OFF, longest=LONGEST_BACK_OFF)


def next_streak(container: Container, last: Run | None) -> int:
    if last is None:
        return 0
    return last.streak + 1 if back_off_seconds(container, last) else 1


def is_through(init_container: Container, run: Run | None) -> bool:
    """Whether an init container lets the next one start."""
    if run is None or run.outlived:
        return False
    return run.started and run.ending is None if pods.is_sidecar(init_container) else run.succeeded


def has_run_its_course(pod: Pod, state: PodState) -> bool:
    if pod["spec"].get("restartPolicy") == "Never":
        runs = [(role, run) for role, container in roles(pod) if (run := state.of(container).run)]
        if any(run.outlived or (role == "init" and run.ending and not run.succeeded) for role, run in runs):
            return True
    ordinary = [state.of(container).run for container in pod["spec"]["containers"]]
    return all(run and run.ending and not will_restart(pod, "ordinary", run) for run in ordinary)


def fails_by_shutdown(pod: Pod, state: PodState) -> bool:
    """Whether a shutdown stopped a container that does the pod's work and is never restarted."""
    runs = (state.of(container).run for role, container in roles(pod) if role in ("init", "ordinary"))
    return pod["spec"].get("restartPolicy") == "Never" and any(run and run.interrupted for run in runs)


def stops_in_order(pod: Pod, state: PodState, grace: float) -> list[Stop]:
    """Everything that runs. Sidecars go last, in the reverse of the order in which they came."""
    running = [(role, container["name"]) for role, container in roles(pod) if state.of(container).running]
    stops = [Stop(name, f"Stopping container {name}", grace) for role, name in running if role != "sidecar"]
    for name in reversed([name for role, name in running if role == "sidecar"]):
        stops.append(Stop(name, f"Stopping container {name}", grace, after=[stop.name for stop in stops]))
    return stops


def _wanted(pod: Pod, state: PodState) -> list[Container]:
    """The containers that should run and do not, in the order in which to start them."""
    everyone = [(role, container, state.of(container).run) for role, container in roles(pod)]
    # Whatever comes before a container that has run in this sandbox is through, even a sidecar that has since died.
    reached = max(
        (place for place, (role, _, run) in enumerate(everyone) if role != "ephemeral" and run and not run.outlived),
        default=0,
    )
    wanted, held_back = [], False
    for place, (role, container, run) in enumerate(everyone):
        if held_back and role != "ephemeral":
            continue
        passed = role == "init" and place < reached
        if not passed and (run is None or (run.ending and will_restart(pod, role, run))):
            wanted.append(container)
        if role in ("init", "sidecar") and place >= reached and not is_through(container, run):
            held_back = True
    return wanted


def _start_time(container: Container, state: ContainerState) -> float:
    if state.obstacle:
        return state.obstacle.retry_at
    if state.run and state.run.ending and (pause := back_off_seconds(container, state.run)):
        return state.run.ending.at + pause
    return 0


def _sentenced(pod: Pod, state: PodState) -> list[Stop]:
    stops = []
    for name, container in state.containers.items():
        if container.running and container.run and (sentence := container.run.sentence):
            grace = grace_seconds(pod) if sentence.grace_seconds is None else sentence.grace_seconds
            stops.append(Stop(name, sentence.message, grace))
    return stops
