"""top, api-resources and version."""

from collections.abc import Iterable
from typing import NamedTuple

import click

from minikube import __version__
from minikube.api import quantity
from minikube.api.errors import MkubeError
from minikube.api.resource import Object
from minikube.api.resources import NODE_METRICS, NODES, POD_METRICS, PODS
from minikube.cli.kube.formats import no_headers_option
from minikube.cli.kube.options import all_namespaces_option, selector_option, with_session
from minikube.cli.kube.session import ApiSession
from minikube.cli.kube.targets import ObjectRef, get, report_none_found
from minikube.cli.options import stacked
from minikube.cli.output import Columns
from minikube.cli.spelling import Verbs


class ResourceUsage(NamedTuple):
    names: list[str]
    cpu: int  # Millicores.
    memory: int  # Bytes.

    @classmethod
    def of(cls, names: list[str], parts: Iterable[Object]) -> "ResourceUsage":
        amounts = [(quantity.milli(part.get("cpu", 0)), quantity.value(part.get("memory", 0))) for part in parts]
        return cls(names, sum(cpu for cpu, _ in amounts), sum(memory for _, memory in amounts))


measuring = stacked(
    click.argument("name", default=""),
    selector_option,
    click.option("--sort-by", type=click.Choice(["cpu", "memory"]), help="The largest first."),
    no_headers_option,
    with_session,
)


@click.group(cls=Verbs, aliases={"pods": "pod", "po": "pod", "nodes": "node", "no": "node"})
def top() -> None:
    """Show the CPU and memory that pods and nodes use."""


@top.command()
@measuring
@all_namespaces_option
@click.option("--containers", is_flag=True, help="A row for each container.")
def pod(
    session: ApiSession,
    name: str,
    labels: str,
    sort_by: str | None,
    no_headers: bool,
    all_namespaces: bool,
    containers: bool,
) -> None:
    """Show the usage of pods."""
    target = ObjectRef(POD_METRICS, "" if all_namespaces else session.namespace, name, labels)
    usages = []
    for each in get(session, target):
        names = [each["metadata"]["namespace"], each["metadata"]["name"]]
        if containers:
            usages += [ResourceUsage.of([*names, part["name"]], [part["usage"]]) for part in each["containers"]]
        else:
            usages.append(ResourceUsage.of(names, (part["usage"] for part in each["containers"])))
    titles = ["NAMESPACE", *(["POD", "NAME"] if containers else ["NAME"]), "CPU(cores)", "MEMORY(bytes)"]
    rows = [[*used.names, f"{used.cpu}m", f"{used.memory >> 20}Mi"] for used in _ordered(usages, sort_by)]
    if not all_namespaces:
        titles, rows = titles[1:], [row[1:] for row in rows]
    if not rows and get(session, target._replace(resource=PODS, fields="status.phase=Running")):
        raise MkubeError("metrics are not available for these pods; if that lasts, `mkube doctor` says why")
    _print_report(target, None if no_headers else titles, rows)


@top.command()
@measuring
def node(session: ApiSession, name: str, labels: str, sort_by: str | None, no_headers: bool) -> None:
    """Show the usage of nodes."""
    rooms = {each["metadata"]["name"]: each["status"].get("allocatable") for each in get(session, ObjectRef(NODES, ""))}
    target = ObjectRef(NODE_METRICS, "", name, labels)
    usages = [ResourceUsage.of([each["metadata"]["name"]], [each["usage"]]) for each in get(session, target)]
    rows = []
    for names, cpu, memory in _ordered(usages, sort_by):
        room = ResourceUsage.of(names, [rooms.get(names[0]) or {}])
        rows.append([*names, f"{cpu}m", _share(cpu, room.cpu), f"{memory >> 20}Mi", _share(memory, room.memory)])
    _print_report(target, None if no_headers else ["NAME", "CPU(cores)", "CPU(%)", "MEMORY(bytes)", "MEMORY(%)"], rows)


@click.command("api-resources")
@click.option("--api-group", metavar="GROUP", help="Only the types of this group.")
@click.option("--namespaced", is_flag=True, default=None, help="Only namespaced types; or with =false, the others.")
@click.option("-o", "--output", type=click.Choice(["name"]), help="Only their names.")
@no_headers_option
@with_session
def api_resources(
    session: ApiSession, api_group: str | None, namespaced: bool | None, output: str | None, no_headers: bool
) -> None:
    """List the types that the cluster serves."""
    preferred = {entry.resource.name: entry.resource for entry in reversed(session.served)}
    chosen = [
        each
        for each in sorted(preferred.values(), key=lambda resource: (resource.group, resource.plural))
        if api_group in (None, each.group) and namespaced in (None, each.namespaced)
    ]
    if output:
        click.echo("".join(f"{each.name}\n" for each in chosen), nl=False)
        return
    rows = [
        [each.plural, ",".join(each.short_names), each.api_version, str(each.namespaced).lower(), each.kind]
        for each in chosen
    ]
    Columns(None if no_headers else ["NAME", "SHORTNAMES", "APIVERSION", "NAMESPACED", "KIND"]).print(rows)


@click.command()
@click.option("--client", "client_only", is_flag=True, help="Do not ask the server.")
@with_session
def version(session: ApiSession, client_only: bool) -> None:
    """Show mkube's version, and the Kubernetes version that the server implements."""
    click.echo(f"Client Version: mkube {__version__}")
    if not client_only:
        click.echo(f"Server Version: {session.rest.call('GET', '/version')['gitVersion']}")


def _ordered(usages: list[ResourceUsage], by: str | None) -> list[ResourceUsage]:
    return sorted(usages, key=lambda used: -getattr(used, by)) if by else sorted(usages)


def _share(used: int, room: int) -> str:
    return f"{100 * used // room}%" if room else "<unknown>"


def _print_report(target: ObjectRef, titles: list[str] | None, rows: list[list[str]]) -> None:
    if rows:
        Columns(titles).print(rows)
    else:
        report_none_found([target])
