"""apply."""

from collections.abc import Iterator, Sequence

import click

from minikube.api.resource import Object
from minikube.cli.kube import formats
from minikube.cli.kube.options import file_options, with_session
from minikube.cli.kube.session import ApiSession
from minikube.cli.kube.targets import ObjectRef, Selection, get_if_present, namespace_for
from minikube.cli.kube.writing import DEFAULT_MANAGER, ObjectWriter, with_writer
from minikube.client.wire import check_name
from minikube.cluster.folder import Folder

Applied = tuple[Object, str]  # The resulting object, and whether it was created, configured or unchanged.


@click.command()
@file_options
@click.option("--server-side", is_flag=True, help="Let the server merge, and track who owns each field.")
@click.option("--force-conflicts", is_flag=True, help="With --server-side, take fields from their other owners.")
@with_session
@with_writer
def apply(writer: ObjectWriter, selection: Selection, server_side: bool, force_conflicts: bool) -> None:
    """Create or update objects from manifests. Unless all are valid, none is written."""
    if force_conflicts and not server_side:
        raise click.UsageError("--force-conflicts only works with --server-side")
    applied = _server_side(writer, selection, force_conflicts) if server_side else apply_all(writer, selection)
    if writer.output:
        formats.show(writer.output, [formats.without_managed_fields(obj) for obj, _ in applied])
        return
    for obj, outcome in applied:
        writer.report(obj, outcome)


def apply_files(folder: Folder, files: Sequence[str]) -> None:
    writer = ObjectWriter(ApiSession.on(folder))
    for obj, outcome in apply_all(writer, Selection(files=files)):
        writer.report(obj, outcome)


def apply_all(writer: ObjectWriter, selection: Selection) -> Iterator[Applied]:
    session = writer.session
    if session.rest.config.socket:
        yield from _apply_as_batch(writer, selection.read())
        return
    for target, manifest in selection.manifests(session):  # It may be Kubernetes, which has no /apply.
        with session.continue_on_error():
            yield _apply_one(writer, target, manifest)


def _apply_as_batch(writer: ObjectWriter, manifests: Sequence[Object]) -> list[Applied]:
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
        del query["fieldManager"]  # The server then uses kubectl's name, so that both tools own the same fields.
    reply = session.rest.call("POST", "/apply", {"apiVersion": "v1", "kind": "List", "items": manifests}, query)
    return [(result["object"], result["result"]) for result in reply["results"]]


def _apply_one(writer: ObjectWriter, target: ObjectRef, manifest: Object) -> Applied:
    from minikube.api.patch import three_way_patch, with_last_applied
    from minikube.api.schema import schema_of_kind

    live = get_if_present(writer.session, target) if target.name else None
    if live is None:
        return writer.create(target, with_last_applied(manifest)), "created"
    schema = schema_of_kind(manifest["apiVersion"], manifest["kind"])
    if patch := three_way_patch(schema, live, manifest):
        return writer.patch(target, patch, "strategic" if schema else "merge"), "configured"
    return live, "unchanged"


def _server_side(writer: ObjectWriter, selection: Selection, force: bool) -> Iterator[Applied]:
    for target, manifest in selection.manifests(writer.session):
        check_name(target.name)
        with writer.session.continue_on_error():
            yield writer.patch(target, manifest, "apply", force=force), "serverside-applied"
