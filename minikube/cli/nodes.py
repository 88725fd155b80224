"""The nodes of this machine, and their faults."""

from collections.abc import Callable
from dataclasses import asdict
from functools import wraps
from typing import Any

import click

from minikube.cli.options import cluster_name, parse_pairs, parse_taint
from minikube.cli.output import waiting
from minikube.cli.progress import ask_with_progress
from minikube.cluster import control
from minikube.cluster.config import NodeConfig
from minikube.cluster.folder import Folder

# Each command that takes just a name: its help, and the word that reports it.
CHANGES = {
    "remove": ("Stop a node's pods as `down` does, and delete the node.", "removed"),
    "stop": ("Cut a node's power: its pods are killed, and it turns NotReady.", "stopped"),
    "start": ("Switch a stopped node on again.", "started"),
    "partition": ("Cut a node off from the API and the other nodes. Its pods run on.", "partitioned"),
    "heal": ("End a node's partition.", "healed"),
}


@click.group()
def node() -> None:
    """Add, remove, stop, start, partition and heal nodes, live."""


def node_options(command: Callable[..., None]) -> Callable[..., None]:
    """The options that describe a node. The command gets them as `node_config`, and gives it its name."""

    @click.option("-l", "--label", "labels", multiple=True, metavar="KEY=VALUE", help="May be repeated.")
    @click.option("--taint", "taints", multiple=True, metavar="KEY[=VALUE]:EFFECT", help="May be repeated.")
    @click.option("--cpu", metavar="QUANTITY", help="The capacity that it reports. [default: the machine's]")
    @click.option("--memory", metavar="QUANTITY", help="The capacity that it reports. [default: the machine's]")
    @click.option("--fake", is_flag=True, help="Only pretend to run its pods.")
    @wraps(command)
    def with_node(
        labels: tuple[str, ...], taints: tuple[str, ...], cpu: str | None, memory: str | None, fake: bool, **rest: Any
    ) -> None:
        pairs = parse_pairs([text for each in labels for text in each.split(",")], "--label")
        listed = [parse_taint(text) for each in taints for text in each.split(",")]
        command(node_config=NodeConfig("", pairs, listed, cpu, memory, fake), **rest)

    return with_node


@node.command()
@cluster_name
@click.argument("name")
@node_options
def add(folder: Folder, name: str, node_config: NodeConfig) -> None:
    """Add a node, and return once it takes pods."""
    node_config.name = name
    control.ask(folder, "add_nodes", nodes=[asdict(node_config)])
    click.echo(f"node/{name} added")


def _complete_nodes(context: click.Context, parameter: click.Parameter, prefix: str) -> list[str]:
    from minikube.cli.kube.options import complete_names  # It loads the API client, which nothing else here needs.

    return complete_names("nodes")(context, parameter, prefix)


def _add_change(verb: str, summary: str, done: str) -> None:
    @node.command(verb, help=summary)
    @cluster_name
    @click.argument("name", shell_complete=_complete_nodes)
    def change(folder: Folder, name: str) -> None:
        if verb == "remove":
            ask_with_progress(folder, "remove_node", name)
        else:
            with waiting(f"{name} to be {done}"):
                control.ask(folder, f"{verb}_node", name=name)
        click.echo(f"node/{name} {done}")


for verb, (summary, done) in CHANGES.items():
    _add_change(verb, summary, done)
