"""wait."""

import re
import time
from collections.abc import Callable

import click

from minikube.api import jsonpath, readiness
from minikube.api.errors import MkubeError
from minikube.api.resource import Object
from minikube.cli.kube.formats import values_at
from minikube.cli.kube.options import object_options, with_session
from minikube.cli.kube.session import ApiSession
from minikube.cli.kube.targets import ObjectRef, Selection, fetch, get_if_present
from minikube.cli.kube.watching import deadline, states
from minikube.cli.options import Duration
from minikube.cli.output import waiting

Predicate = Callable[[Object], bool]
FORMS = "create, delete, condition=TYPE[=STATUS] or jsonpath={PATH}[=VALUE]"
LOOK_ONCE_SECONDS = 1
WEEK_SECONDS = 7 * 24 * 3600


@click.command()
@object_options()
@click.option("--for", "wanted", required=True, metavar="WHAT", help=f"One of {FORMS}.")
@click.option("--timeout", type=Duration(), default="30s", show_default=True, help="0 looks once; below 0 is a week.")
@with_session
def wait(session: ApiSession, selection: Selection, wanted: str, timeout: float) -> None:
    """Wait until objects meet a condition."""
    holds, targets = _predicate(wanted), selection.targets(session)
    if wanted == "delete":
        targets = [target for target in targets if not target.name or get_if_present(session, target)]
    if wanted != "create":
        targets = [target for target, _ in fetch(session, targets)]
        if not (targets or session.failed or wanted == "delete"):
            raise MkubeError("no matching resources found")
    end = time.monotonic() + (WEEK_SECONDS if timeout < 0 else timeout)
    for target in targets:
        timed_out = f"timed out waiting for the condition on {target.resource.plural}/{target.name}"
        with deadline(max(end - time.monotonic(), LOOK_ONCE_SECONDS), timed_out), waiting(f"{wanted} on {target}"):
            met = next(state for state in states(session, target) if (holds(state) if state else wanted == "delete"))
        click.echo(f"{ObjectRef.of(target.resource, met) if met else target} condition met")


def _predicate(wanted: str) -> Predicate:
    if wanted in ("create", "delete"):
        return lambda _: wanted == "create"
    if condition := re.fullmatch(r"condition=([^=]+)(?:=(.+))?", wanted, re.IGNORECASE):
        return lambda obj: readiness.has_condition(obj, condition[1], condition[2] or "true")
    if path := re.fullmatch(r"jsonpath=['\"]?(\{.+\}|[^=]+)['\"]?(?:=['\"]?(.*?)['\"]?)?", wanted):
        return lambda obj: any(path[2] in (None, jsonpath.text(value)) for value in values_at(path[1], obj))
    raise click.BadParameter(f'"{wanted}" is not understood; write {FORMS}', param_hint="--for")
