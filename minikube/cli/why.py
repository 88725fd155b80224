"""The root cause of a problem, and its cure."""

import asyncio
from collections.abc import Sequence
from typing import Any

import click

from minikube import diagnose
from minikube.api.resource import Key
from minikube.api.resources import NAMESPACES
from minikube.cli.kube.session import Session, connected
from minikube.cli.kube.targets import Choice, Target, choosing
from minikube.client.http import HttpClient

STYLES: dict[str, dict[str, Any]] = {
    "object": {"bold": True},
    "cause": {"fg": "red", "bold": True},
    "evidence": {"dim": True},
    "cure": {"fg": "green", "bold": True},
}


@click.command()
@connected
@choosing()
def why(session: Session, choice: Choice) -> None:
    """Find the root cause of a problem, and its cure.

    With no object, everything that is unwell: in the whole cluster, or in the namespace that -n names.

    Example: mkube why deployment/web
    """
    if choice.words or choice.files or choice.labels or choice.fields:
        targets = [Target.of(target.resource, obj) for target, obj in choice.objects(session, bare_type=True)]
        asyncio.run(_explain(session, targets))
    else:
        asyncio.run(_survey(session, "" if choice.all_namespaces else session.chosen_namespace or ""))


async def _explain(session: Session, targets: Sequence[Target]) -> None:
    if not (targets or session.failed):
        click.echo("No resources found.", err=True)
    async with HttpClient(session.rest.connection) as client:
        for place, target in enumerate(targets):
            findings = await diagnose.why_object(client, target.resource, Key(target.namespace, target.name))
            well = f"Nothing is wrong with {target.resource.kind.lower()}/{target.name}."
            if place:
                click.echo()
            click.echo(diagnose.report(findings, _style) or well)


async def _survey(session: Session, namespace: str) -> None:
    # A cluster that is down, or a namespace that is misspelt, must not pass for a healthy one.
    session.rest.call("GET", NAMESPACES.path(name=namespace) if namespace else "/version")
    async with HttpClient(session.rest.connection) as client:
        findings = await diagnose.why(client, namespace)
    click.echo(diagnose.report(findings, _style) or f"Nothing is wrong in {namespace or 'the cluster'}.")


def _style(role: str, text: str) -> str:
    return click.style(text, **STYLES[role])
