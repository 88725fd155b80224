"""describe."""

import click

from minikube.api.errors import NotFound
from minikube.api.events import component_of, last_seen
from minikube.api.meta import uid_on_node
from minikube.api.resource import Object
from minikube.api.resources import EVENTS, NAMESPACES, NODES, SECRETS
from minikube.cli.kube import events
from minikube.cli.kube.descriptions import describer_for
from minikube.cli.kube.descriptions.layout import Lines, aligned, section, table
from minikube.cli.kube.options import object_options, with_session
from minikube.cli.kube.session import ApiSession
from minikube.cli.kube.targets import ObjectRef, Selection, get, report_none_found
from minikube.cli.options import on_by_default

EVENT_TITLES = ("Type", "Reason", "Age", "From", "Message")
EVENT_RULES = ("----", "------", "----", "----", "-------")


@click.command()
@object_options()
@on_by_default("--show-events", help="List each object's events beneath it.")
@with_session
def describe(session: ApiSession, selection: Selection, show_events: bool) -> None:
    """Show objects in detail, with their events. A name that matches none is taken as a prefix."""
    targets = selection.targets(session, bare_type=True)
    found: list[tuple[ObjectRef, Object]] = []
    for target in targets:
        with session.continue_on_error():
            found += [(ObjectRef.of(target.resource, obj), obj) for obj in _matching(session, target, selection)]
    for number, (target, obj) in enumerate(found):
        lines = ["", ""] if number else []
        lines += describer_for(target.resource.name)(session, obj)
        if show_events and target.resource not in (NAMESPACES, SECRETS):
            lines += _events(session, target, obj)
        click.echo(aligned(lines), nl=False)
    if not (found or session.failed):
        report_none_found(targets)


def _matching(session: ApiSession, target: ObjectRef, selection: Selection) -> list[Object]:
    try:
        return [*get(session, target)]
    except NotFound:
        candidates = [] if selection.files else get(session, target._replace(name=""))
        if begun := [obj for obj in candidates if obj["metadata"]["name"].startswith(target.name)]:
            return [*begun]
        raise


def _events(session: ApiSession, target: ObjectRef, obj: Object) -> Lines:
    about = {"name": target.name, "namespace": target.namespace, "kind": target.resource.kind}
    if target.resource != NODES:  # Kubelets write their node's name in place of its uid.
        about["uid"] = uid_on_node(obj)
    fields = ",".join(f"involvedObject.{name}={value}" for name, value in about.items())
    found = sorted(get(session, ObjectRef(EVENTS, target.namespace, fields=fields)), key=last_seen)
    rows = (
        [e.get("type", ""), e.get("reason", ""), events.age(e), component_of(e), e.get("message", "").strip()]
        for e in found
    )
    return section("Events", table(EVENT_TITLES, rows, EVENT_RULES))
