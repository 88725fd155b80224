"""intercept: serving a Service from a program of this machine."""

from __future__ import annotations

import os
import shutil
import socket
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from minikube.api import pods
from minikube.api.errors import MkubeError
from minikube.api.meta import annotations_of, key_of
from minikube.api.resource import Resource
from minikube.api.resources import NODES, SERVICES
from minikube.api.well_known import DEFAULT_CONTAINER
from minikube.cli.kube.options import complete_names
from minikube.cli.kube.pods import pods_of
from minikube.cli.kube.session import ApiSession
from minikube.cli.kube.targets import ObjectRef, Selection, get, get_if_present
from minikube.cli.options import cluster_name
from minikube.cli.shell import require_network
from minikube.cluster.folder import Folder
from minikube.cluster.pod_namespaces import netns_of
from minikube.cluster.sockets import listen_tcp

if TYPE_CHECKING:
    from minikube.api.types.core import Container, Pod, Service

OWN_VARIABLES = ("PATH", "HOME")


@click.command()
@cluster_name
@click.option("-n", "--namespace", metavar="NAME", help="The Service's. [default: $MKUBE_NAMESPACE, or default]")
@click.option("-c", "--container", metavar="NAME", help="Whose variables to use. [default: the one that has the port]")
@click.option(
    "-p",
    "--publish",
    multiple=True,
    type=click.IntRange(1, 65535),
    metavar="PORT",
    help="Open this TCP port of the program at the machine's 127.0.0.1, as for a debugger; repeatable.",
)
@click.argument("word", metavar="service/NAME", shell_complete=complete_names("services"))
@click.argument("command", metavar="-- COMMAND...", nargs=-1, required=True, type=click.UNPROCESSED)
def intercept(
    folder: Folder,
    namespace: str | None,
    container: str | None,
    publish: Sequence[int],
    word: str,
    command: Sequence[str],
) -> None:
    """Serve a Service from a local program, until that ends.

    The program listens on the targetPort, and has a pod's variables, token and DNS.

    Example: mkube intercept service/shop -- python -m pdb app.py
    """
    from minikube.cluster.intercept import launch
    from minikube.cluster.intercept.companion import ACCOUNT_FOLDER, Intercept
    from minikube.controllers.endpoints.members import ports_of

    addresses = require_network(folder)
    if not shutil.which(command[0]):
        raise MkubeError(f"cannot run {command[0]}: there is no such program on this machine, or it is not executable")
    session = ApiSession.on(folder, namespace)
    target, service = _find_service(session, word)
    pod = _choose_pod(session, folder, target, service)
    if not (ports := ports_of(service, pod)):
        raise MkubeError(f"{target} leads to no port of its pods; `mkube why {target}` says why")
    chosen = _choose_container(pod, container, {port["port"] for port in ports})
    has_token = any(mount["mountPath"] == str(ACCOUNT_FOLDER) for mount in chosen.get("volumeMounts", ()))
    published: dict[socket.socket, int] = {listen_tcp("127.0.0.1", port): port for port in dict.fromkeys(publish)}

    def announce() -> None:
        listed = ", ".join(dict.fromkeys(f"{port['port']}/{port['protocol']}" for port in ports))
        source = f"pod/{pod['metadata']['name']} ({chosen['name']})"
        click.echo(f"{target} goes to {os.path.basename(command[0])} on {listed}, which runs as {source}", err=True)

    variables = _variables(session, folder, pod, chosen)
    launch.run(Intercept(folder, addresses, key_of(service), pod, has_token, published), command, variables, announce)


def _find_service(session: ApiSession, word: str) -> tuple[ObjectRef, Any]:
    target = Selection([word] if "/" in word else ["services", word]).targets(session)[0]
    if target.resource != SERVICES:
        raise MkubeError(f"{target} is not a Service; name the Service in front of it, as service/NAME")
    if (service := get_if_present(session, target)) is None:
        raise MkubeError(
            f'{target} not found in the namespace "{target.namespace}"; `mkube get services -A` lists them'
        )
    if service["spec"].get("type") == "ExternalName" or not service["spec"].get("selector"):
        raise MkubeError(f"{target} has no selector, so it has no pods for the program to stand in for; give it one")
    return target, service


def _choose_pod(session: ApiSession, folder: Folder, target: ObjectRef, service: Service) -> Pod:
    """The newest of the healthiest. It needs a network, but none of its containers has to run."""
    selected: list[Any] = get(session, pods_of(target, service))
    if not (active := list(filter(pods.is_active, selected))):
        raise MkubeError(
            f"{target} has no pods, and the program needs one to stand in for; `mkube why {target}` says why"
        )
    if not (started := [pod for pod in active if pod["status"].get("podIP") and netns_of(folder, pod)]):
        raise MkubeError(f"no pod of {target} has started on a real node of this machine; see `mkube get pods -o wide`")
    newest: Pod = max(started, key=lambda pod: (pods.is_ready(pod), pod["metadata"]["creationTimestamp"]))
    return newest


def _choose_container(pod: Pod, asked: str | None, ports: set[int]) -> Container:
    containers = {
        each["name"]: each for each in (*pod["spec"]["containers"], *pods.containers_and_sidecars(pod["spec"]))
    }
    if asked and asked not in containers:
        raise MkubeError(
            f'pod/{pod["metadata"]["name"]} has no container "{asked}"; choose from {", ".join(containers)}'
        )
    declaring = [
        name for name, each in containers.items() if ports & {p["containerPort"] for p in each.get("ports", ())}
    ]
    preferred = (asked, *declaring, annotations_of(pod).get(DEFAULT_CONTAINER), *containers)
    return next(containers[name] for name in preferred if name in containers)


def _variables(session: ApiSession, folder: Folder, pod: Pod, container: Container) -> dict[str, str]:
    """As the kubelet would make them now, so that the container need not be running."""
    from minikube.images.store import ImageStore
    from minikube.kubelet import environment, etc_files
    from minikube.kubelet.downward import DownwardApi

    def lookup(resource: Resource[Any], name: str) -> Any:
        return get_if_present(session, ObjectRef(resource, session.namespace, name))

    services: list[Any] = get(session, ObjectRef(SERVICES, "default", "kubernetes"))
    if pod["spec"].get("enableServiceLinks", True):
        services += get(session, ObjectRef(SERVICES, session.namespace))
    allocatable = get(session, ObjectRef(NODES, "", pod["spec"]["nodeName"]))[0]["status"]["allocatable"]
    downward_api = DownwardApi(pod, pod["status"]["podIP"], pod["status"].get("hostIP", ""), allocatable)
    image = ImageStore(folder.images).lookup(container["image"])
    # A path in the image, as in PYTHONPATH or JAVA_HOME, would mislead a program of this machine.
    of_image = {name: value for name, value in image.config.env.items() if value[:1] != "/"} if image else {}
    variables = {"HOSTNAME": etc_files.hostname(pod), **of_image}
    variables |= environment.variables(container, downward_api, services, lookup)
    return {name: value for name, value in variables.items() if name not in OWN_VARIABLES}
