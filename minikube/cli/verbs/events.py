"""events."""

import click

from minikube.api.events import last_seen
from minikube.api.resource import Object
from minikube.api.resources import EVENTS
from minikube.cli.kube import formats
from minikube.cli.kube.events import age
from minikube.cli.kube.options import all_namespaces_option, with_session
from minikube.cli.kube.session import ApiSession
from minikube.cli.kube.targets import ObjectRef, Selection, report_none_found
from minikube.cli.kube.watching import changes
from minikube.cli.options import words
from minikube.cli.output import Columns

TITLES = ["NAMESPACE", "LAST SEEN", "TYPE", "REASON", "OBJECT", "MESSAGE"]
TYPES = {"Normal", "Warning"}


@click.command()
@all_namespaces_option
@click.option("--for", "subject", metavar="TYPE/NAME", help="Only those about this object.")
@click.option("--types", multiple=True, callback=words, help="Normal, Warning or both.")
@click.option("-w", "--watch", is_flag=True, help="Then show each new one.")
@formats.output_option
@formats.no_headers_option
@with_session
def events(
    session: ApiSession,
    all_namespaces: bool,
    subject: str | None,
    types: list[str] | None,
    watch: bool,
    output: str,
    no_headers: bool,
) -> None:
    """Show events, the oldest first."""
    if not (wanted := {each.capitalize() for each in types or TYPES}) <= TYPES:
        raise click.BadParameter("an event is Normal or Warning", param_hint="--types")
    about = Selection([subject]).targets(session)[0] if subject else None
    fields = f"involvedObject.kind={about.resource.kind},involvedObject.name={about.name}" if about else ""
    target = ObjectRef(EVENTS, "" if all_namespaces else session.namespace, fields=fields)
    cells = slice(0 if all_namespaces else 1, None)
    columns = Columns(None if no_headers else TITLES[cells])
    for change, found in changes(session, target):
        shown = sorted((event for event in found if event.get("type") in wanted and change != "DELETED"), key=last_seen)
        if shown and output not in ("", "wide"):
            formats.show(output, [*map(formats.without_managed_fields, shown)], single=watch)
        elif shown:
            columns.print([_row(event)[cells] for event in shown])
        elif not watch:
            report_none_found([target], "events")
        if not watch:
            return


def _row(event: Object) -> list[str]:
    about, message = event["involvedObject"], event.get("message", "").strip().replace("\x1b", "^[")
    subject = f"{about.get('kind')}/{about.get('name')}"
    return [event["metadata"]["namespace"], age(event), event["type"], event.get("reason", ""), subject, message]
