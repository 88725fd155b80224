"""The plugin as its users meet it: pytest is run on a test file outside this project."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack
from textwrap import dedent
from types import SimpleNamespace

import pytest

from minikube.cluster import config, control
from minikube.cluster.folder import Folder
from minikube.testing import Cluster
from tests.support import machine
from tests.support.clusters import EXAMPLES, run
from tests.support.waiting import until

PYTEST = (sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider")
POD = """
def pod(name, script):
    container = {"name": "main", "image": "host", "command": ["sh", "-c", script]}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": {"containers": [container]}}
"""


@pytest.fixture
def written(tmp_path, monkeypatch, home):
    monkeypatch.chdir(tmp_path)
    return lambda source: (tmp_path / "test_mine.py").write_text(POD + dedent(source))


def clusters_in(home):
    return sorted(path.name for path in home.home.glob("clusters/*"))


def test_it_costs_a_run_that_does_not_use_it_nothing(written):
    written("""
        import sys

        def test_modules():
            assert {name for name in sys.modules if "minikube" in name and "editable" not in name} == {
                "minikube", "minikube.testing", "minikube.testing.plugin"
            }
    """)

    assert "1 passed" in run(*PYTEST)


def test_each_test_has_a_namespace_of_its_own_under_xdist_beside_the_user_s_cluster(written, home):
    home.mkube("up", "--control-plane-only")
    written("""
        import pytest
        from kubernetes import client, config

        @pytest.mark.parametrize("again", range(4))
        def test_the_official_client(mkube_cluster, again):
            api = client.CoreV1Api(config.new_client_from_config(mkube_cluster.kubeconfig))
            namespace = config.list_kube_config_contexts(mkube_cluster.kubeconfig)[1]["context"]["namespace"]

            api.create_namespaced_pod(namespace, pod("same-name", "true"))

            assert namespace == mkube_cluster.namespace != "default"
            assert api.list_node().items == []
    """)

    assert "4 passed" in run(*PYTEST, "-n", "2", "--mkube-control-plane-only")
    assert clusters_in(home) == ["mkube"]
    assert home.status["running"]


def test_a_failure_comes_with_its_cause_and_the_logs_and_faults_end_with_their_test(written, home):
    written("""
        import subprocess, pytest

        pytestmark = pytest.mark.mkube(nodes=2)

        def test_fails(mkube_cluster):
            mkube_cluster.apply(pod("crasher", "echo no such $((6 * 7)) table; exit 3"))
            mkube_cluster.apply(pod("bystander", "echo saw $((6 * 9)); sleep 100"))
            mkube_cluster.wait("pod/crasher", lambda pod: pod["status"]["containerStatuses"][0]["restartCount"])
            mkube_cluster.wait("pod/bystander")
            mkube_cluster.wait("pod/crasher", "Succeeded", timeout=0.2)

        def test_faults(mkube_cluster):
            mkube_cluster.stop_node("node-1")
            mkube_cluster.partition_node("node-2")
            mkube_cluster.add_node("extra", labels={"zone": "b"})
            assert mkube_cluster.wait("node/extra")["metadata"]["labels"]["zone"] == "b"

        def test_afterwards(mkube_cluster):
            assert mkube_cluster.nodes == ["node-1", "node-2"]
            for node in mkube_cluster.nodes:
                manifest = pod(node, "sleep 100")
                manifest["spec"]["nodeName"] = node
                mkube_cluster.apply(manifest)
                mkube_cluster.wait(f"pod/{node}")
            assert subprocess.check_output(["kubectl", "get", "pods", "-o", "name"]) == b"pod/node-1\\npod/node-2\\n"
    """)

    shown = run(*PYTEST, check=False).stdout

    assert "1 failed, 2 passed" in shown, shown
    assert "pod/crasher did not become Succeeded within 0.2 s" in shown
    why, logs = shown.partition("- mkube why")[2].split("- mkube logs")
    assert "pod/crasher" in why and "code 3" in why
    assert "no such 42 table" in logs and "saw 54" in logs
    assert clusters_in(home) == []


@pytest.mark.parametrize("guard_dies_too", [False, True])
def test_a_killed_pytest_leaves_nothing_behind(written, home, guard_dies_too):
    written("""
        import time

        def test_hangs(mkube_cluster):
            mkube_cluster.apply(pod("idler", "sleep 100"))
            mkube_cluster.wait("pod/idler")
            print("running", flush=True)
            time.sleep(100)
    """)
    with (
        subprocess.Popen([*PYTEST, "-s"], stdout=subprocess.PIPE, start_new_session=True) as victim,
        ExitStack() as end,
    ):
        end.callback(os.killpg, victim.pid, signal.SIGKILL)
        assert victim.stdout.readline() == b"running\n"
        folder = Folder(home.home, *clusters_in(home))
        doomed = SimpleNamespace(home=home.home, folder=folder.path, id=config.load(folder).id)
        started = [pid for pid in machine.processes_of(doomed) if pid != os.getpid()]
        assert control.daemon_pid(folder) in started and machine.cgroups_of(doomed)
        if guard_dies_too:
            (guard,) = (pid for pid in started if "minikube.testing.lifetime" in machine.command_of(pid))
            os.kill(guard, signal.SIGKILL)

    if guard_dies_too:
        with Cluster(control_plane_only=True):
            pass

    until(lambda: clusters_in(home) == [] and not any(map(machine.is_alive, started)))
    assert machine.cgroups_of(doomed) == []


def test_the_example_operator_passes_its_tests(tmp_path, home):
    assert "4 passed" in run(*PYTEST, shutil.copytree(EXAMPLES / "operator", tmp_path / "operator"))
