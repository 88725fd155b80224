"""helm, with the example chart."""

import json

import pytest

from tests.support.clusters import EXAMPLES, program, run
from tests.support.waiting import until


@pytest.fixture
def helm(kubectl, tmp_path):
    env = {"KUBECONFIG": str(kubectl.kubeconfig), "HELM_NAMESPACE": kubectl.namespace, "HOME": str(tmp_path)}
    return lambda *arguments: run(program("helm"), *arguments, env=env)


def test_a_release_is_installed_tested_upgraded_rolled_back_and_uninstalled(helm, kubectl):
    def page():
        return kubectl("get", "--raw", f"/api/v1/namespaces/{kubectl.namespace}/services/hello:80/proxy/")

    helm("install", "hello", EXAMPLES / "chart", "--wait")
    assert kubectl.get("deployment/hello")["status"]["readyReplicas"] == 1
    assert kubectl("logs", "job/hello-prepare") == "preparing revision 1\n"
    assert "Succeeded" in helm("test", "hello")
    assert kubectl("logs", "hello-test") == "hello"

    helm("upgrade", "hello", EXAMPLES / "chart", "--set", "greeting=goodbye", "--wait")
    assert kubectl("logs", "job/hello-prepare") == "preparing revision 2\n"
    until(lambda: page() == "goodbye")

    helm("rollback", "hello", "--wait")
    until(lambda: page() == "hello")
    history = json.loads(helm("history", "hello", "-o", "json"))
    assert [revision["status"] for revision in history] == ["superseded", "superseded", "deployed"]

    helm("uninstall", "hello", "--wait")
    assert kubectl("get", "deployments,services,secrets", "-o", "name") == ""
