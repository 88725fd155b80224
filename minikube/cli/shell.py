"""A program of this machine, inside the cluster's network."""

import os

import click

from minikube.api.address_plan import AddressPlan
from minikube.api.errors import MkubeError
from minikube.cli.options import cluster_name
from minikube.cluster import config, control
from minikube.cluster.folder import Folder
from minikube.network.addresses import resolv_conf
from minikube.runtime.machine import exec_in_network


def require_network(folder: Folder) -> AddressPlan:
    control.ask(folder, "status")
    if (settings := config.load(folder) or config.Config()).control_plane_only:
        raise MkubeError("this cluster was started with --control-plane-only, so it has no network to enter")
    return settings.addresses


@click.command(context_settings={"allow_interspersed_args": False})
@cluster_name
@click.option("-n", "--namespace", default="default", help="Where short Service names are looked up.")
@click.argument("command", nargs=-1, type=click.UNPROCESSED)
def shell(folder: Folder, namespace: str, command: tuple[str, ...]) -> None:
    """Run a local program, or your shell, inside the cluster's network with its DNS.

    Example: mkube shell -- curl http://web.default/
    """
    resolver = resolv_conf(require_network(folder).dns_server, namespace)
    exec_in_network(folder.runtime, list(command or [os.environ.get("SHELL", "/bin/sh")]), resolver)
