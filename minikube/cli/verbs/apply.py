"""apply."""

from collections.abc import Sequence

import click

from minikube.api.errors import ApiError, Forbidden, NotFound
from minikube.api.resource import Object
from minikube.cli.kube.manifests import from_files
from minikube.cli.kube.session import Session, connected
from minikube.cli.kube.targets import Choice, Target, get_if_present, namespace_for
from minikube.cli.kube.writing import Writer, writing
from minikube.cluster.folder import Folder


@click.command()
@from_files
@click.option("-l", "--selector", "labels", default="", help="Only the objects that have these labels.")
@click.option("--server-side", is_flag=True, help="Let the server merge, and track who owns each field.")
@click.option("--force-conflicts", is_flag=True, help="With --server-side, take fields from their other owners.")
@connected
@writing
def apply(
    writer: Writer, files: Sequence[str], recursive: bool, labels: str, server_side: bool, force_conflicts: bool
) -> None:
    """Make objects agree with their manifests. Unless all are valid, none is written."""
    if force_conflicts and not server_side:
        raise click.UsageError("--force-conflicts only works with --server-side")
    choice = Choice((), files, recursive, labels)
    if server_side:
        for target, manifest in choice.manifests(writer.session):
            with writer.session.going_on():
                writer.report(writer.patch(target, manifest, "apply", force=force_conflicts), "serverside-applied")
    else:
        for obj, outcome in apply_all(writer, choice.read()):
            writer.report(obj, outcome)


def apply_files(folder: Folder, files: Sequence[str]) -> None:
    writer = Writer(Session.on(folder))
    for obj, outcome in apply_all(writer, Choice((), files).read()):
        writer.report(obj, outcome)


def apply_all(writer: Writer, manifests: Sequence[Object]) -> list[tuple[Object, str]]:
    """Each resulting object, and whether it was created, configured or unchanged."""
    session = writer.session
    is_chosen = session.chosen_namespace or not any((each.get("metadata") or {}).get("namespace") for each in manifests)
    query = writer.query | {"namespace": session.namespace if is_chosen else None, "fieldManager": None}
    for manifest in manifests:
        namespace_for(session, manifest)
    try:
        reply = session.rest.call("POST", "/apply", {"apiVersion": "v1", "kind": "List", "items": manifests}, query)
    except ApiError as error:
        if (
            session.rest.connection.socket
            or error.details.keys() - {"causes"}
            or not isinstance(error, NotFound | Forbidden)
        ):
            raise
        return [_apply_one(writer, manifest) for manifest in manifests]  # Kubernetes itself has no /apply.
    return [(result["object"], result["result"]) for result in reply["results"]]


def _apply_one(writer: Writer, manifest: Object) -> tuple[Object, str]:
    from minikube.api.patch import three_way_patch, with_last_applied
    from minikube.api.schema import schema_of_kind

    session = writer.session
    target = Target(
        session.resource_of(manifest), namespace_for(session, manifest), manifest["metadata"].get("name", "")
    )
    live = get_if_present(session, target) if target.name else None
    if live is None:
        return writer.create(target, with_last_applied(manifest)), "created"
    schema = schema_of_kind(manifest["apiVersion"], manifest["kind"])
    if patch := three_way_patch(schema, live, manifest):
        return writer.patch(target, patch, "strategic" if schema else "merge"), "configured"
    return live, "unchanged"
