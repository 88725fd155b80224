"""top, events, api-resources and version."""

from collections.abc import Iterable
from contextlib import suppress

import click

from minikube import __version__
from minikube.api import quantity
from minikube.api.errors import Expired
from minikube.api.kinds.columns import since
from minikube.api.resource import Object
from minikube.api.resources import EVENTS, NODE_METRICS, NODES, POD_METRICS
from minikube.cli.kube import formats
from minikube.cli.kube.session import Command, Session, connected
from minikube.cli.kube.targets import Choice, Target, everywhere, get, with_kinds
from minikube.cli.options import words
from minikube.cli.output import Columns, print_columns

no_headers_option = click.option("--no-headers", is_flag=True, help="Leave out the columns' titles.")

Measured = tuple[list[str], int, int]  # What it is, its millicores and its bytes.


class Plurals(click.Group):
    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return super().get_command(ctx, {"po": "pod", "no": "node"}.get(cmd_name, cmd_name.removesuffix("s")))


@click.group(cls=Plurals)
def top() -> None:
    """Show the CPU and memory that pods and nodes use."""


def measuring(command: Command) -> Command:
    command = click.option("--sort-by", type=click.Choice(["cpu", "memory"]), help="The largest first.")(command)
    command = click.option("-l", "--selector", "labels", default="", help="Only those with these labels.")(command)
    return click.argument("name", default="")(no_headers_option(connected(command)))


@top.command()
@measuring
@everywhere
@click.option("--containers", is_flag=True, help="A row for each container.")
def pod(
    session: Session,
    name: str,
    labels: str,
    sort_by: str | None,
    no_headers: bool,
    all_namespaces: bool,
    containers: bool,
) -> None:
    """Of pods."""
    measured: list[Measured] = []
    for each in get(session, Target(POD_METRICS, "" if all_namespaces else session.namespace, name, labels)):
        place = [each["metadata"]["namespace"]] * all_namespaces + [each["metadata"]["name"]]
        parts = [([c["name"]], [c]) for c in each["containers"]] if containers else [([], each["containers"])]
        measured += [_measure(place + title, (c["usage"] for c in members)) for title, members in parts]
    titles = ["NAMESPACE"] * all_namespaces + ["POD"] * containers + ["NAME", "CPU(cores)", "MEMORY(bytes)"]
    rows = [[*what, f"{cpu}m", f"{memory >> 20}Mi"] for what, cpu, memory in _ordered(measured, sort_by)]
    _print_or_say_none(session, titles, rows, no_headers, all_namespaces)


@top.command()
@measuring
def node(session: Session, name: str, labels: str, sort_by: str | None, no_headers: bool) -> None:
    """Of nodes."""
    rooms = {each["metadata"]["name"]: each["status"].get("allocatable") for each in get(session, Target(NODES, ""))}
    found = get(session, Target(NODE_METRICS, "", name, labels))
    rows = []
    for what, cpu, memory in _ordered(
        [_measure([each["metadata"]["name"]], [each["usage"]]) for each in found], sort_by
    ):
        _, all_cpu, all_memory = _measure(what, [rooms.get(what[0]) or {}])
        shares = [
            f"{100 * used // room}%" if room else "<unknown>" for used, room in ((cpu, all_cpu), (memory, all_memory))
        ]
        rows.append([*what, f"{cpu}m", shares[0], f"{memory >> 20}Mi", shares[1]])
    _print_or_say_none(session, ["NAME", "CPU(cores)", "CPU(%)", "MEMORY(bytes)", "MEMORY(%)"], rows, no_headers, True)


@click.command()
@everywhere
@click.option("--for", "subject", metavar="TYPE/NAME", help="Only those about this object.")
@click.option("--types", multiple=True, callback=words, help="Normal, Warning or both.")
@click.option("-w", "--watch", is_flag=True, help="Then show each new one.")
@formats.output_option
@no_headers_option
@connected
def events(
    session: Session,
    all_namespaces: bool,
    subject: str | None,
    types: list[str] | None,
    watch: bool,
    output: str,
    no_headers: bool,
) -> None:
    """Show events, the oldest first."""
    about = Choice([subject]).targets(session)[0] if subject else None
    fields = f"involvedObject.kind={about.resource.kind},involvedObject.name={about.name}" if about else ""
    target = Target(EVENTS, "" if all_namespaces else session.namespace, fields=fields)
    wanted = {each.capitalize() for each in types or ("Normal", "Warning")}
    heading = [["NAMESPACE"] * all_namespaces + ["LAST SEEN", "TYPE", "REASON", "OBJECT", "MESSAGE"]] * (not no_headers)
    columns = Columns()

    def show(found: Iterable[Object]) -> bool:
        shown = sorted((event for event in found if event.get("type") in wanted), key=last_seen)
        if output:
            formats.show(output, shown, single=watch)
        elif shown:
            columns.print(heading + [[e["metadata"]["namespace"]] * all_namespaces + _event_row(e) for e in shown])
            heading.clear()
        return bool(shown or output)

    listing = session.rest.call("GET", target.collection, query=target.selectors)
    if not show(with_kinds(target, listing)) and not watch:
        click.echo("No events found" + f" in {target.namespace} namespace" * (not all_namespaces) + ".", err=True)
    if watch:
        query = {**target.selectors, "resourceVersion": listing["metadata"]["resourceVersion"]}
        with suppress(Expired):
            for change, event in session.rest.watch(target.collection, query):
                if change != "DELETED":
                    show([event])


@click.command("api-resources")
@no_headers_option
@connected
def api_resources(session: Session, no_headers: bool) -> None:
    """List the types that the cluster serves."""
    preferred = {entry.resource.name: entry.resource for entry in reversed(session.served)}
    rows = [
        [each.plural, ",".join(each.short_names), each.api_version, str(each.namespaced).lower(), each.kind]
        for each in sorted(preferred.values(), key=lambda resource: (resource.group, resource.plural))
    ]
    print_columns([["NAME", "SHORTNAMES", "APIVERSION", "NAMESPACED", "KIND"]] * (not no_headers) + rows)


@click.command()
@click.option("--client", "client_only", is_flag=True, help="Do not ask the server.")
@connected
def version(session: Session, client_only: bool) -> None:
    """Show mkube's version, and the Kubernetes version that the server speaks."""
    click.echo(f"Client Version: mkube {__version__}")
    if not client_only:
        click.echo(f"Server Version: {session.rest.call('GET', '/version')['gitVersion']}")


def last_seen(event: Object) -> str:
    repeated = (event.get("series") or {}).get("lastObservedTime")
    return str(
        repeated or event.get("lastTimestamp") or event.get("eventTime") or event["metadata"]["creationTimestamp"]
    )


def event_age(event: Object) -> str:
    count = (event.get("series") or event).get("count", 1)
    first = event.get("eventTime") or event.get("firstTimestamp")
    return since(last_seen(event)) + (f" (x{count} over {since(first)})" if count > 1 else "")


def _event_row(event: Object) -> list[str]:
    about = event["involvedObject"]
    subject = f"{about.get('kind')}/{about.get('name')}"
    return [event_age(event), event["type"], event.get("reason", ""), subject, event.get("message", "").strip()]


def _measure(what: list[str], usages: Iterable[Object]) -> Measured:
    amounts = [(quantity.milli(usage.get("cpu", 0)), quantity.value(usage.get("memory", 0))) for usage in usages]
    return what, sum(cpu for cpu, _ in amounts), sum(memory for _, memory in amounts)


def _ordered(measured: list[Measured], by: str | None) -> list[Measured]:
    return sorted(measured, key=lambda row: -row[1] if by == "cpu" else -row[2]) if by else sorted(measured)


def _print_or_say_none(session: Session, titles: list[str], rows: list[list[str]], bare: bool, anywhere: bool) -> None:
    if rows:
        print_columns([titles] * (not bare) + rows)
    else:
        click.echo("No resources found" + f" in {session.namespace} namespace." * (not anywhere), err=True)
