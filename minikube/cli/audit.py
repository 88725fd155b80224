"""Who did what, and the least role that would let them."""

import json
import time
from collections.abc import Sequence

import click

from minikube.api import clock, yaml
from minikube.cli.kube.options import with_session
from minikube.cli.kube.session import ApiSession
from minikube.cli.output import Columns, print_data, warn
from minikube.client.audit import PATH, ROLES_PATH, Entry, Page

POLL_SECONDS = 0.25
HEADINGS = ["TIME", "USER", "VERB", "NAMESPACE", "OBJECT", "RESULT"]


@click.command()
@with_session
@click.option("-f", "--follow", is_flag=True, help="Go on showing requests as they come.")
@click.option("--denied", is_flag=True, help="Only what authentication, authorization or admission refused.")
@click.option("--user", metavar="NAME", help="Only this user, or this ServiceAccount of the namespace.")
@click.option("--as-role", is_flag=True, help="Print the least roles that cover what the user did, and their bindings.")
@click.option("-o", "--output", type=click.Choice(["json"]), help="One JSON object on each line.")
def audit(session: ApiSession, follow: bool, denied: bool, user: str | None, as_role: bool, output: str | None) -> None:
    """Show who did what, with what result.

    Example: mkube audit --user my-operator --as-role | mkube apply -f -
    """
    users = [user, f"system:serviceaccount:{session.namespace}:{user}"] if user else []
    if as_role:
        if not users:
            raise click.UsageError("--as-role needs --user: a user, or a ServiceAccount of the namespace")
        if follow or denied:
            raise click.UsageError("--as-role covers what has been allowed so far; leave out --follow and --denied")
        return _print_roles(session, users, output)
    columns, after = Columns(HEADINGS), 0
    while True:
        page = Page.from_json(session.rest.call("GET", PATH, query={"after": after, "denied": denied, "user": users}))
        if page.has_gap:
            warn("the record is bounded, and earlier requests have been dropped; --audit-policy-file keeps more")
        if output:
            print_data("".join(json.dumps(entry._asdict()) + "\n" for entry in page.entries))
        elif page.entries:
            columns.print([*map(_row, page.entries)])
        elif not follow:
            click.echo("No requests found.", err=True)
        if not follow:
            return None
        after = page.last if page.last >= after else 0  # The server has restarted.
        time.sleep(POLL_SECONDS)


def _print_roles(session: ApiSession, users: Sequence[str], output: str | None) -> None:
    reply = session.rest.call("GET", ROLES_PATH, query={"user": users})
    for warning in reply["warnings"]:
        warn(warning)
    if Page.from_json(session.rest.call("GET", PATH, query={"denied": True, "user": reply["user"]})).entries:
        warn("some of its requests were refused, and the roles do not cover those that RBAC refused; see --denied")
    if not reply["items"]:
        click.echo("It needs no role: it has used only what every user may.", err=True)
    elif output:
        print_data("".join(json.dumps(item) + "\n" for item in reply["items"]))
    else:
        print_data(f"# Covers the requests since {reply['since']}.\n" + "---\n".join(map(yaml.dump, reply["items"])))


def _row(entry: Entry) -> list[str]:
    user = f"{entry.impersonator} as {entry.user}" if entry.impersonator else entry.user or "<unknown>"
    resource = ".".join(filter(None, (entry.resource, entry.group)))
    subject = entry.path or "/".join(filter(None, (resource, entry.name, entry.subresource)))
    result = " ".join(filter(None, (str(entry.code), entry.reason, "(dry run)" * entry.dry_run)))
    result += f": {entry.denial}" if entry.denial else ""
    cells = [clock.timestamp(entry.time), user, entry.verb, entry.namespace, subject, result]
    # Anyone who can reach the server chooses some of this text. It must not forge a line or steer a terminal.
    return [cell if cell.isprintable() else repr(cell)[1:-1] for cell in cells]
