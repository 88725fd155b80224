"""apply."""

from collections.abc import Iterator, Sequence

import click

from minikube.api.resource import Object
from minikube.cli.kube import formats
from minikube.cli.kube.options import choosing_files, connected
from minikube.cli.kube.session import Session
from minikube.cli.kube.targets import Choice, Target, get_if_present, namespace_for
from minikube.cli.kube.writing import DEFAULT_MANAGER, Writer, writing
from minikube.client.wire import check_name
from minikube.cluster.folder import Folder

Applied = tuple[Object, str]  # The resulting object, and whether it was created, configured or unchanged.


@click.command()
@choosing_files
@click.option("--server-side", is_flag=True, help="Let the server merge, and track who owns each field.")
@click.option("--force-conflicts", is_flag=True, help="With --server-side, take fields from their other owners.")
@connected
@writing
def apply(writer: Writer, choice: Choice, server_side: bool, force_conflicts: bool) -> None:
    """Make objects agree with their manifests. Unless all are valid, none is written."""
    if force_conflicts and not server_side:
        raise click.UsageError("--force-conflicts only works with --server-side")
    applied = _server_side(writer, choice, force_conflicts) if server_side else apply_all(writer, choice)
    if writer.output:
        formats.show(writer.output, [formats.without_managed_fields(obj) for obj, _ in applied])
        return
    for obj, outcome in applied:
        writer.report(obj, outcome)


def apply_files(folder: Folder, files: Sequence[str]) -> None:
    writer = Writer(Session.on(folder))
    for obj, outcome in apply_all(writer, Choice(files=files)):
        writer.report(obj, outcome)


def apply_all(writer: Writer, choice: Choice) -> Iterator[Applied]:
    session = writer.session
    if session.rest.config.socket:
        yield from _together(writer, choice.read())
        return
    for target, manifest in choice.manifests(session):  # Behind a kubeconfig may be Kubernetes, which has no /apply.
        with session.going_on():
            yield _alone(writer, target, manifest)


def _together(writer: Writer, manifests: Sequence[Object]) -> list[Applied]:
    session = writer.session
    query, namespaces = writer.query, [namespace_for(session, manifest) for manifest in manifests]
    if set(namespaces) == {session.namespace}:
        query["namespace"] = session.namespace
    elif session.namespace != "default":  # The server refuses a manifest that differs from the query.
        manifests = [
            {**manifest, "metadata": {**(manifest.get("metadata") or {}), "namespace": namespace}}
            for manifest, namespace in zip(manifests, namespaces, strict=True)
        ]
    if writer.manager == DEFAULT_MANAGER:
        del query["fieldManager"]  # The server then uses kubectl's name, so that the two can take turns.
    reply = session.rest.call("POST", "/apply", {"apiVersion": "v1", "kind": "List", "items": manifests}, query)
    return [(result["object"], result["result"]) for result in reply["results"]]


def _alone(writer: Writer, target: Target, manifest: Object) -> Applied:
    from minikube.api.patch import three_way_patch, with_last_applied
    from minikube.api.schema import schema_of_kind

    live = get_if_present(writer.session, target) if target.name else None
    if live is None:
        return writer.create(target, with_last_applied(manifest)), "created"
    schema = schema_of_kind(manifest["apiVersion"], manifest["kind"])
    if patch := three_way_patch(schema, live, manifest):
        return writer.patch(target, patch, "strategic" if schema else "merge"), "configured"
    return live, "unchanged"


def _server_side(writer: Writer, choice: Choice, force: bool) -> Iterator[Applied]:
    for target, manifest in choice.manifests(writer.session):
        check_name(target.name)
        with writer.session.going_on():
            yield writer.patch(target, manifest, "apply", force=force), "serverside-applied"
