"""Completing types and names from the live cluster."""

import click

from minikube.api.errors import MkubeError
from minikube.api.resources import BUILT_IN
from minikube.cli.kube.session import Session
from minikube.cli.kube.targets import Target, get
from minikube.cluster.folder import Folder


def complete_objects(context: click.Context, begun: str) -> list[str]:
    earlier = context.params.get("words") or ()
    if "/" in begun:
        word = begun.partition("/")[0]
        candidates = [f"{word}/{name}" for name in names_of(context, word)]
    elif earlier:
        candidates = names_of(context, earlier[0])
    else:
        candidates = sorted({resource.plural for resource in BUILT_IN})
    return [candidate for candidate in candidates if candidate.startswith(begun)]


def names_of(context: click.Context, word: str) -> list[str]:
    try:
        session = Session.on(Folder.of(context.params.get("cluster")), context.params.get("namespace"))
        return [obj["metadata"]["name"] for obj in get(session, Target(session.resources(word)[0], session.namespace))]
    except MkubeError:
        return []  # A completion has nowhere to show an error.
