"""Importing is most of the time that a start takes, so what a start does not need must stay out of it."""

import subprocess
import sys


def imported_by(*modules):
    script = f"import sys, {', '.join(modules)}; print(*sys.modules)"
    return subprocess.check_output([sys.executable, "-c", script], text=True).split()


def within(modules, *packages):
    return [name for name in modules if any(f"{name}.".startswith(f"{package}.") for package in packages)]


def test_up_imports_nothing_of_the_daemon():
    modules = imported_by("minikube.cli.main", "minikube.cli.lifecycle", "minikube.runtime.cgroups")

    assert within(modules, "asyncio", "yaml", "minikube.runtime.spec", "minikube.apiserver", "minikube.kubelet") == []


def test_the_common_verbs_import_no_schema():
    modules = imported_by(*(f"minikube.cli.verbs.{verb}" for verb in ("apply", "delete", "describe", "get", "logs")))

    assert within(modules, "asyncio", "yaml", "pydantic_core", "minikube.api.schema", "minikube.api.types") == []


def test_the_daemon_imports_no_feature_before_it_is_used():
    modules = imported_by("minikube.cluster.main", "minikube.cluster.daemon", "minikube.network.leader")

    controllers = ["autoscaler", "disruption", "quota", "storage.attachments", "storage.binder"]
    controllers += (f"workloads.{kind}" for kind in ("cron_job", "daemon_set", "job", "stateful_set"))
    assert within(modules, *(f"minikube.controllers.{name}" for name in controllers)) == []
    assert within(modules, "fastapi", "httpx", "minikube.api.cel", "minikube.builder", "minikube.store.etcd") == []
    assert within(modules, "minikube.network.ingress") == [
        "minikube.network.ingress",
        "minikube.network.ingress.listeners",
    ]
