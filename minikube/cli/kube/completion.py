"""Completing types and names from the live cluster."""

import click

from minikube.api.errors import MkubeError
from minikube.api.resources import BUILT_IN
from minikube.cli.kube.session import Session
from minikube.cli.kube.targets import Target, get
from minikube.cluster.folder import Folder


def complete_objects(context: click.Context, begun: str) -> list[str]:
    word, slash, name = begun.partition("/")
    if slash:
        return [f"{word}/{each}" for each in names_of(context, word, name)]
    if earlier := context.params.get("words"):
        return names_of(context, earlier[0], begun)
    return sorted({resource.plural for resource in BUILT_IN if resource.plural.startswith(begun)})


def names_of(context: click.Context, word: str, begun: str) -> list[str]:
    try:
        folder = context.params.get("folder") or Folder.of(context.params.get("cluster"))
        session = Session.on(folder, context.params.get("namespace"))
        found = get(session, Target(session.resources(word)[0], session.namespace))
    except MkubeError:
        return []  # A completion has nowhere to show an error.
    return [name for obj in found if (name := obj["metadata"]["name"]).startswith(begun)]
