from pathlib import Path

import pytest

from tests.support.commands import Mkube
from tests.support.waiting import until


@pytest.fixture(scope="session")
def any_mkube(cluster):
    return Mkube(cluster.env)


@pytest.fixture
def mkube(any_mkube, namespace):
    return any_mkube.within(namespace)


@pytest.fixture
def module_mkube(any_mkube, module_kubectl):
    return any_mkube.within(module_kubectl.namespace)


@pytest.fixture
def offline(tmp_path):
    """With no cluster at all."""
    return Mkube({"MKUBE_HOME": str(tmp_path)})


@pytest.fixture(scope="package")
def zoo(admin):
    """kubectl in a namespace that has one of everything, at rest. Tests only read it."""
    kubectl = admin.within("test-cli-zoo")
    admin("create", "namespace", kubectl.namespace)
    until(lambda: kubectl("get", "serviceaccount", "default"))
    kubectl("apply", "-f", Path(__file__).with_name("zoo.yaml"))
    kubectl("wait", "job/once", "--for=condition=Complete", "--timeout=90s")
    kubectl("wait", "pod/full", "--for=condition=Ready", "--timeout=90s")
    for workload in ("deployment/web", "statefulset/db", "daemonset/agent"):
        kubectl("rollout", "status", workload, "--timeout=90s")
    yield kubectl
    admin("delete", "namespace", kubectl.namespace)


@pytest.fixture
def zoo_mkube(any_mkube, zoo):
    return any_mkube.within(zoo.namespace)
