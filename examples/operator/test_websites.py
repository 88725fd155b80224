"""Tests of the operator, on a real cluster: pytest examples/operator"""

import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from minikube.testing import MkubeError

HERE = Path(__file__).parent
CODE = [HERE / "websites.py", HERE / "webhooks.py"]


@contextmanager
def on_the_machine(cluster):
    """It finds the cluster by KUBECONFIG, which the fixture has set, and watches only this test's namespace."""
    kopf = [sys.executable, "-m", "kopf", "run", "--standalone", "--namespace", cluster.namespace]
    with subprocess.Popen([*kopf, *CODE]) as process:
        try:
            yield
        finally:
            process.kill()


@contextmanager
def in_a_pod(cluster):
    code = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "websites"}}
    manifests = (HERE / "deploy.yaml").read_text().replace("namespace: default", f"namespace: {cluster.namespace}")
    cluster.apply(code | {"data": {file.name: file.read_text() for file in CODE}}, manifests)
    cluster.wait("deployment/websites", timeout=60)
    yield


@pytest.fixture(autouse=True)
def operator(request, mkube_cluster):
    mkube_cluster.apply(HERE / "crd.yaml")
    mkube_cluster.wait("crd/websites.example.com")
    with getattr(request, "param", on_the_machine)(mkube_cluster):
        for kind in ("mutatingwebhookconfiguration", "validatingwebhookconfiguration"):
            mkube_cluster.wait(f"{kind}/websites.example.com", lambda found: found["webhooks"][0]["rules"])
        yield


def website(**spec):
    return {"apiVersion": "example.com/v1", "kind": "Website", "metadata": {"name": "hello"}, "spec": spec}


def test_a_website_serves_its_text(mkube_cluster):
    mkube_cluster.apply(website(text="Hello"))

    site = mkube_cluster.wait("website/hello", lambda site: site["status"]["readyReplicas"] and site["status"]["url"])

    curl = ["curl", "-sS", "--retry", "3", "--retry-connrefused", site["status"]["url"]]
    assert mkube_cluster.run("shell", "--", *curl) == "Hello\n"


def test_a_website_scales_and_takes_its_deployment_with_it(mkube_cluster):
    mkube_cluster.apply(website(text="Hello"))
    mkube_cluster.wait("deployment/hello")

    mkube_cluster.apply(website(text="Hello", replicas=2))
    mkube_cluster.wait("website/hello", lambda site: site["status"]["readyReplicas"] == 2)

    mkube_cluster.delete("website/hello")
    mkube_cluster.wait_deleted("deployment/hello")


@pytest.mark.parametrize("operator", [on_the_machine, in_a_pod], indirect=True)
def test_websites_are_defaulted_and_checked(mkube_cluster):
    taken = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "hello"}, "spec": {"ports": [{"port": 80}]}}
    mkube_cluster.apply(taken)
    with pytest.raises(MkubeError, match="denied the request: the Service hello already exists"):
        mkube_cluster.apply(website())
    mkube_cluster.delete("service/hello")

    (site,) = mkube_cluster.apply(website())

    assert site["spec"] == {"text": "Welcome to hello", "replicas": 1}
    mkube_cluster.wait("deployment/hello")
    with pytest.raises(MkubeError, match="add at most five replicas at a time"):
        mkube_cluster.patch("website/hello", {"spec": {"replicas": 7}})
