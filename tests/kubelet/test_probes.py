"""When probes run and what follows from them, on virtual time, against a program whose health is scripted."""

import asyncio
from types import SimpleNamespace

import pytest

from minikube.api import clock
from minikube.kubelet import handlers
from minikube.kubelet.probes import Prober
from minikube.kubelet.state import ContainerRun, PodState
from tests.support.pods import command, container, pod

pytestmark = pytest.mark.looptime


@pytest.fixture
def probe(start, monkeypatch):
    """`healthy(seconds since the start)` scripts the program; None makes it hang. It `takes` seconds to start."""

    def probe(healthy, takes=0, **probes):
        run, warnings = ContainerRun("id", "busybox", "", clock.now()), []

        async def run_command(runtime, container_id, argv, seconds):
            await asyncio.sleep(takes)
            if (verdict := healthy(clock.now() - run.started_at)) is None:
                await asyncio.wait_for(asyncio.Event().wait(), seconds)
            if not verdict:
                raise handlers.Unhealthy("down")

        monkeypatch.setattr(handlers, "run_command", run_command)
        live = SimpleNamespace(
            pod=pod("web"),
            node=SimpleNamespace(runtime=None),
            state=PodState(0, ""),
            changed=lambda: None,
            warning=lambda reason, message, container: warnings.append(message),
        )
        probed = container(**{f"{kind}Probe": command("check") | fields for kind, fields in probes.items()})
        start(Prober(live, probed, run).follow())
        return run, warnings

    return probe


async def at(run, seconds):
    await asyncio.sleep(run.started_at + seconds - clock.now())
    return run


async def test_a_quick_program_is_ready_long_before_the_first_period_and_draws_no_warning(probe):
    run, warnings = probe(lambda age: age > 0.1, readiness={})

    assert (await at(run, 0.25)).ready and warnings == []


@pytest.mark.parametrize(("count", "takes", "most"), [(1, 0, 10), (200, 0.05, 200)])
async def test_eager_probing_yields_under_load(probe, count, takes, most):
    tries = []
    runs = [probe(lambda age: tries.append(age) or False, takes, readiness={})[0] for _ in range(count)]

    await at(runs[0], 9.9)

    assert count <= len(tries) <= most


async def test_the_time_that_a_busy_node_takes_to_start_a_command_is_not_the_probes(probe):
    run, warnings = probe(lambda age: True, takes=3, readiness={})

    assert (await at(run, 3.1)).ready and warnings == []


async def test_the_initial_delay_is_kept(probe):
    run, _ = probe(lambda age: True, readiness={"initialDelaySeconds": 5})

    assert not (await at(run, 4.9)).ready
    assert (await at(run, 5.1)).ready


async def test_readiness_changes_only_at_its_thresholds(probe):
    run, _ = probe(lambda age: age < 25, readiness={"successThreshold": 2, "failureThreshold": 3})

    assert [(await at(run, age)).ready for age in (9, 11, 49, 51)] == [False, True, True, False]


async def test_liveness_needs_failures_in_a_row(probe):
    run, _ = probe(lambda age: 25 < age < 35, liveness={"terminationGracePeriodSeconds": 4})

    assert (await at(run, 59)).kill_reason is None
    assert (await at(run, 61)).kill_reason.grace_seconds == 4


async def test_a_startup_probe_gets_its_whole_failure_threshold_and_holds_liveness_back(probe):
    run, warnings = probe(lambda age: False, startup={"failureThreshold": 6}, liveness={"failureThreshold": 1})

    assert (await at(run, 59)).kill_reason is None and not run.started
    assert (await at(run, 61)).kill_reason.message == "Container main failed startup probe, will be restarted"
    assert warnings == ["Startup probe failed: down"] * 6


async def test_a_probe_that_hangs_fails(probe):
    run, warnings = probe(lambda age: None, liveness={"failureThreshold": 1, "timeoutSeconds": 2})

    assert (await at(run, 13)).kill_reason
    assert warnings == ['Liveness probe failed: command timed out: "sh -c check" timed out after 2s']


async def test_a_container_that_is_stopping_is_not_killed(probe):
    run, warnings = probe(lambda age: False, liveness={"failureThreshold": 1})

    run.stopping = True

    assert (await at(run, 60)).kill_reason is None and warnings == []


async def test_why_a_hook_failed_is_logged(caplog):
    manifest = pod("web", metadata={"namespace": "default", "uid": "1"})
    live = SimpleNamespace(pod=manifest, node=SimpleNamespace(runtime=None), state=SimpleNamespace(ip=""))

    assert not await Prober(live, container(), None).call_hook({"httpGet": {"port": "absent"}})
    assert 'no port named "absent"' in caplog.text
