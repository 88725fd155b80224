"""Tests of the operator, on a real cluster: pytest examples/operator"""

import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.fixture(autouse=True)
def operator(mkube_cluster):
    """It finds the cluster by KUBECONFIG, which the fixture has set, and watches only this test's namespace."""
    mkube_cluster.apply(HERE / "crd.yaml")
    mkube_cluster.wait("crd/websites.example.com")
    kopf = [sys.executable, "-m", "kopf", "run", "--standalone", "--namespace", mkube_cluster.namespace]
    with subprocess.Popen([*kopf, HERE / "websites.py"]) as process:
        yield
        process.kill()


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
