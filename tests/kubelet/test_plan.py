import math

import pytest

from minikube.kubelet.plan import DEADLINE_EXCEEDED, back_off_seconds, next_back_off_step, plan
from minikube.kubelet.state import ContainerRun, KillReason, PodState, Termination, WaitingReason
from minikube.kubelet.status import pod_status, runs_reported
from tests.support.pods import conditions, container
from tests.support.pods import pod as manifest

NOW = 1000
INIT, SIDECAR = container(name="init"), container(name="side", restartPolicy="Always")


def pod(*containers, metadata=None, **spec):
    return manifest("web", *containers, metadata={"namespace": "shop", "uid": "u", **(metadata or {})}, **spec)


def running(**fields):
    return ContainerRun("id", "busybox", "sha256:1", NOW - 5, **{"started": True, "ready": True, **fields})


def exited(code, **fields):
    return running(termination=Termination(code, NOW, "Error" if code else "Completed"), **fields)


def state(has_sandbox=True, **runs):
    result = PodState(NOW - 10, "10.0.0.1", "10.0.0.2", has_sandbox)
    for name, run in runs.items():
        result.containers[name].run = run
    return result


def starts(pod, state, now=NOW):
    return (plan(pod, state, now).start or {}).get("name")


def test_the_sandbox_comes_first():
    steps = plan(pod(), state(has_sandbox=False), NOW)

    assert steps.make_sandbox and steps.start is None


@pytest.mark.parametrize(
    ("runs", "expected"),
    [
        ({}, "init"),
        ({"init": running()}, None),
        ({"init": exited(1)}, "init"),
        ({"init": exited(0)}, "side"),
        ({"init": exited(0), "side": running(started=False)}, None),
        ({"init": exited(0), "side": running()}, "main"),
        ({"init": exited(0), "side": exited(0), "main": running()}, "side"),
        ({"init": exited(0), "side": exited(1, back_off_step=1), "main": exited(1)}, "main"),
        ({name: exited(0, sandbox_lost=True) for name in ("init", "side", "main")}, "init"),
    ],
)
def test_init_containers_and_sidecars_gate_what_follows(runs, expected):
    assert starts(pod(initContainers=[INIT, SIDECAR]), state(**runs)) == expected


@pytest.mark.parametrize(
    ("policy", "code", "restarts"),
    [("Always", 0, True), ("OnFailure", 1, True), ("OnFailure", 0, False), ("Never", 1, False)],
)
def test_the_restart_policy_decides_between_a_restart_and_the_end(policy, code, restarts):
    steps = plan(pod(restartPolicy=policy), state(main=exited(code)), NOW)

    assert (steps.start is not None, steps.finish) == (restarts, not restarts)


def test_a_container_stopped_by_its_probe_restarts_even_if_it_exits_cleanly():
    run = exited(0, kill_reason=KillReason("failed liveness probe", restart=True))

    assert starts(pod(restartPolicy="OnFailure"), state(main=run)) == "main"


def test_the_back_off_doubles_to_five_minutes_and_a_long_run_clears_it():
    run, delays = exited(1), []
    for _ in range(8):
        delays.append(back_off_seconds(container(), run))
        run = exited(1, back_off_step=next_back_off_step(container(), run))

    assert delays == [0, 10, 20, 40, 80, 160, 300, 300]
    run.started_at = NOW - 601
    assert (back_off_seconds(container(), run), next_back_off_step(container(), run)) == (0, 1)


def test_a_container_in_back_off_says_so_and_sets_when_to_wake():
    crashed = state(main=exited(1, back_off_step=4, restarts=4))

    assert (starts(pod(), crashed), plan(pod(), crashed, NOW).wake_at) == (None, NOW + 80)
    assert starts(pod(), crashed, NOW + 80) == "main"
    status = pod_status(pod(), crashed)["containerStatuses"][0]
    assert status["state"]["waiting"]["message"] == "back-off 1m20s restarting failed container=main pod=web_shop(u)"
    assert status["lastState"]["terminated"]["exitCode"] == 1


def test_a_blocked_container_does_not_hold_up_the_next():
    blocked = state()
    blocked.containers["main"].waiting = WaitingReason("CreateContainerConfigError", "no such secret")

    steps = plan(pod(container(), container(name="next")), blocked, NOW)

    assert (steps.start["name"], steps.wake_at) == ("next", math.inf)


def test_deletion_stops_sidecars_last_and_in_reverse():
    sidecars = [SIDECAR, container(name="later", restartPolicy="Always")]
    deleted = pod(initContainers=sidecars, metadata={"deletionTimestamp": "x", "deletionGracePeriodSeconds": 7})

    steps = plan(deleted, state(side=running(), later=running(), main=running()), NOW)

    assert [(stop.name, stop.grace_seconds, list(stop.after)) for stop in steps.stop] == [
        ("main", 7, []),
        ("later", 7, ["main"]),
        ("side", 7, ["main", "later"]),
    ]


def test_a_pod_that_never_restarts_ends_with_its_sandbox():
    lost = state(has_sandbox=False, init=exited(0, sandbox_lost=True))

    assert plan(pod(initContainers=[INIT], restartPolicy="Never"), lost, NOW).finish


def test_the_phase_is_final_only_once_everything_has_stopped():
    overdue = state(main=exited(0))
    overdue.failure = DEADLINE_EXCEEDED
    assert pod_status(pod(), overdue)["phase"] == "Running"

    overdue.finished = True

    assert (pod_status(pod(), overdue)["phase"], pod_status(pod(), overdue)["reason"]) == ("Failed", "DeadlineExceeded")


def test_an_unready_sidecar_makes_the_pod_unready_but_leaves_it_initialized():
    status = pod_status(pod(initContainers=[SIDECAR]), state(side=exited(1, back_off_step=1), main=running()))

    assert conditions(status)["Ready"]["message"] == "containers with unready status: [side]"
    assert conditions(status)["Initialized"]["status"] == "True"


def test_a_status_is_stable_and_keeps_what_others_wrote():
    theirs = {"type": "DisruptionTarget", "status": "True"}
    first = pod_status(pod() | {"status": {"conditions": [theirs], "qosClass": "BestEffort"}}, state(main=running()))

    assert pod_status(pod() | {"status": first}, state(main=running())) == first
    assert theirs in first["conditions"] and first["qosClass"] == "BestEffort"


@pytest.mark.parametrize("run", [running(restarts=2, back_off_step=2), exited(3, restarts=2, back_off_step=2)])
def test_a_run_can_be_read_back_from_its_status(run):
    latest, _ = runs_reported(
        pod_status(pod(), state(main=run))["containerStatuses"][0], pod()["spec"]["containers"][0]
    )

    assert (latest.id, latest.restarts, latest.started_at, latest.termination) == (
        "id",
        2,
        run.started_at,
        run.termination,
    )


@pytest.mark.parametrize("finished", [False, True])
def test_a_finished_pod_shows_no_failure_before_its_success(finished):
    retried = state(main=exited(0, restarts=1))
    retried.containers["main"].previous, retried.finished = exited(1), finished

    status = pod_status(pod(restartPolicy="OnFailure"), retried)["containerStatuses"][0]

    assert (status["restartCount"], bool(status["lastState"])) == (1, not finished)
