"""More than one machine: token and join."""

import asyncio
import socket

import click

from minikube.api.errors import MkubeError
from minikube.cli.lifecycle import cni_options, print_status
from minikube.cli.nodes import node_options
from minikube.cli.options import Duration, address, cluster_name, host_ports, registry_options, urls
from minikube.cluster import config, control, lifecycle
from minikube.cluster.config import NodeConfig
from minikube.cluster.folder import Folder

node_name = click.option("--node-name", default=lambda: socket.gethostname().lower(), help="[default: the host name]")


@click.group()
def token() -> None:
    """Tokens with which other machines join."""


@token.command()
@cluster_name
@click.option("--ttl", type=Duration(), default="1h", show_default=True, help="How long it may be used.")
def create(folder: Folder, ttl: float) -> None:
    """Print a command that makes another machine a node of this cluster."""
    from minikube.cluster.join import create_token

    server, settings = control.ask(folder, "status")["server"], config.load(folder)
    if settings is None or settings.joined:
        raise MkubeError("this machine is only a node; make tokens on one that runs the control plane")
    if settings.listen.startswith("127."):
        raise MkubeError(
            f"other machines cannot reach {server}; run {folder.command('down')}, "
            f"then {folder.command('up --listen ADDRESS')} with an address that they can"
        )
    click.echo(f"mkube join {server} --token {asyncio.run(create_token(folder, ttl))}")


@click.command()
@cluster_name
@click.argument("servers", metavar="URL...", nargs=-1, required=True, callback=urls)
@click.option(
    "--token", "secret", required=True, envvar="MKUBE_TOKEN", show_envvar=True, help="From `mkube token create`."
)
@node_name
@node_options
@click.option("--publish-address", metavar="ADDRESS", callback=address, default="127.0.0.1", help="As for `up`.")
@click.option("--egress/--no-egress", default=True, help="As for `up`.")
@host_ports
@registry_options
@click.option("--registry-login/--no-registry-login", default=False, help="As for `up`, with this machine's login.")
@cni_options
def join(
    folder: Folder, servers: list[str], secret: str, node_name: str, node_config: NodeConfig, **settings: object
) -> None:
    """Make this machine a node of another machine's cluster.

    Give every API server's URL if there are several. Afterwards `mkube down` and `mkube up` stop and resume the node.
    """
    from minikube.cluster.join import join as join_cluster

    node_config.name = node_name
    options = lifecycle.UpOptions(settings={name: value for name, value in settings.items() if value is not None})
    config.Config(**options.settings).cni_plugins()  # Before the cluster hears of this machine.
    join_cluster(folder, servers, secret, node_config, options)
    print_status(folder, f"has this machine as its node {node_name}")
