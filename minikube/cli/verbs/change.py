"""Small changes to objects: scale, patch, label, annotate, taint and set image."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from minikube.api.errors import BadRequest, Conflict, MkubeError, NotFound
from minikube.api.resource import Object
from minikube.api.resources import NODES
from minikube.cli.kube.formats import without_managed_fields
from minikube.cli.kube.options import object_options, with_session
from minikube.cli.kube.targets import ObjectRef, Selection
from minikube.cli.kube.writing import ObjectWriter, with_writer
from minikube.cli.options import parse_taint
from minikube.cli.spelling import Verbs

TAINT_ATTEMPTS = 5

overwrite_option = click.option("--overwrite", is_flag=True, help="Replace a value that is already there.")


@click.command()
@object_options(all_namespaces=False)
@click.option("--replicas", type=click.IntRange(min=0), required=True, help="How many there should be.")
@click.option("--current-replicas", type=int, help="Only if there are this many now.")
@with_session
@with_writer
def scale(writer: ObjectWriter, selection: Selection, replicas: int, current_replicas: int | None) -> None:
    """Set a workload's number of replicas."""
    found = list(selection.objects(writer.session))
    if not (found or writer.session.failed):
        raise MkubeError("no objects passed to scale")
    for target, obj in found:
        change: dict[str, Any] = {"spec": {"replicas": replicas}}
        try:
            if current_replicas is not None:
                now = writer.session.rest.call("GET", target.path("scale"))
                if (count := now["spec"].get("replicas", 0)) != current_replicas:
                    raise MkubeError(f"Expected replicas to be {current_replicas}, was {count}")
                change["metadata"] = {"resourceVersion": now["metadata"]["resourceVersion"]}
            writer.patch(target, change, subresource="scale")
        except NotFound as error:
            raise MkubeError(f"{target} cannot be scaled; Deployments, ReplicaSets and StatefulSets can") from error
        writer.report({**obj, "spec": {**obj["spec"], "replicas": replicas}}, "scaled")


@click.command()
@object_options(all_namespaces=False)
@click.option("-p", "--patch", "text", help="The patch, as JSON or YAML.")
@click.option(
    "--patch-file", type=click.Path(exists=True, dir_okay=False, path_type=Path), help="A file that holds it."
)
@click.option(
    "--type", "how", type=click.Choice(["strategic", "merge", "json"]), default="strategic", show_default=True
)
@click.option("--subresource", default="", help="Patch this subresource, like status or scale.")
@with_session
@with_writer
def patch(
    writer: ObjectWriter, selection: Selection, text: str | None, patch_file: Path | None, how: str, subresource: str
) -> None:
    """Change some fields of an object."""
    from minikube.api import yaml

    if bool(text) == bool(patch_file):
        raise click.UsageError("give the patch with -p or with --patch-file")
    try:
        (change,) = yaml.load(patch_file.read_bytes() if patch_file else str(text).encode()).documents
    except (BadRequest, ValueError) as error:
        raise MkubeError(f"the patch is not one JSON or YAML document: {error}") from error
    for target, obj in selection.objects(writer.session):
        with writer.session.continue_on_error():
            patched = writer.patch(target, change, how, subresource)
            same = without_managed_fields(patched) == without_managed_fields(obj)
            writer.report(patched, "patched (no change)" if same else "patched")


def _metadata_command(name: str, field: str) -> click.Command:
    @click.command(name, help=f"Set {field} with KEY=VALUE, or remove them with KEY-.")
    @object_options()
    @overwrite_option
    @with_session
    @with_writer
    def command(writer: ObjectWriter, selection: Selection, overwrite: bool) -> None:
        selection, pairs = _split(selection, lambda word: "=" in word or word.endswith("-"), "KEY=VALUE or KEY-")
        wanted = {key: value for key, equals, value in (pair.partition("=") for pair in pairs) if equals}
        removed = [pair.removesuffix("-") for pair in pairs if "=" not in pair]
        for target, obj in selection.objects(writer.session):
            present = obj["metadata"].get(field) or {}
            for key, value in wanted.items():
                if not overwrite and present.get(key, value) != value:
                    raise MkubeError(f"'{key}' already has a value ({present[key]}), and --overwrite is false")
            with writer.session.continue_on_error():
                patched = writer.patch(target, {"metadata": {field: wanted | dict.fromkeys(removed)}})
                if field == "annotations":
                    writer.report(patched, "annotated")
                elif patched["metadata"].get(field, {}) == present:
                    writer.report(patched, "not labeled")
                else:
                    writer.report(patched, "labeled" if wanted else "unlabeled")

    return command


label = _metadata_command("label", "labels")
annotate = _metadata_command("annotate", "annotations")


@click.command()
@object_options(all_namespaces=False)
@overwrite_option
@with_session
@with_writer
def taint(writer: ObjectWriter, selection: Selection, overwrite: bool) -> None:
    """Taint nodes with KEY[=VALUE]:EFFECT, or remove a taint with KEY[:EFFECT]-."""
    selection, specs = _split(
        selection, lambda word: ":" in word or "=" in word or word.endswith("-"), "KEY=VALUE:EFFECT"
    )
    for target, node in selection.objects(writer.session):
        if target.resource != NODES:
            raise MkubeError(f"{target} cannot be tainted; only nodes can")
        removes = any(spec.endswith("-") for spec in specs)
        outcome = "untainted" if removes else "modified" if overwrite else "tainted"
        for attempts_left in reversed(range(TAINT_ATTEMPTS)):
            # The whole list is replaced, so without a version a taint that was added meanwhile would be lost.
            metadata = {"resourceVersion": node["metadata"]["resourceVersion"]}
            taints = _changed_taints(node, specs, overwrite)
            try:
                writer.report(writer.patch(target, {"metadata": metadata, "spec": {"taints": taints or None}}), outcome)
                break
            except Conflict:
                if not attempts_left:
                    raise
                node = writer.session.rest.call("GET", target.path())


def _changed_taints(node: Object, specs: Sequence[str], overwrite: bool) -> list[Object]:
    taints: list[Object] = node["spec"].get("taints", [])
    for spec in specs:
        removing = spec.endswith("-")
        text = spec.removesuffix("-")
        asked = parse_taint(f"{text}:" if removing and ":" not in text else text)
        others = [t for t in taints if t["key"] != asked["key"] or asked["effect"] not in ("", t["effect"])]
        if removing and others == taints:
            raise MkubeError(f'taint "{text}" not found')
        if not removing and others != taints and not overwrite:
            name = node["metadata"]["name"]
            raise MkubeError(f"node {name} already has that taint of {asked['key']}, and --overwrite is false")
        taints = others if removing else [asked, *others]
    return taints


@click.group("set", cls=Verbs)
def set_() -> None:
    """Change one feature of a workload."""


@set_.command()
@object_options(all_namespaces=False)
@with_session
@with_writer
def image(writer: ObjectWriter, selection: Selection) -> None:
    """Give containers another image, with CONTAINER=IMAGE; * means every container."""
    selection, pairs = _split(selection, lambda word: "=" in word, "CONTAINER=IMAGE")
    for target, obj in selection.objects(writer.session):
        path, spec = _pod_spec(target, obj)
        change = []
        for name, _, new_image in (pair.partition("=") for pair in pairs):
            places = {
                f"{path}/{field}/{number}": container["name"]
                for field in ("initContainers", "containers")
                for number, container in enumerate(spec.get(field, ()))
                if name in ("*", container["name"])
            }
            if not places:
                raise MkubeError(f'unable to find container named "{name}"')
            for place, found in places.items():  # The test fails if another container has taken that place meanwhile.
                change.append({"op": "test", "path": f"{place}/name", "value": found})
                change.append({"op": "add", "path": f"{place}/image", "value": new_image})
        patched = writer.patch(target, change, "json")
        if patched["spec"] != obj["spec"] or writer.output:
            writer.report(patched, "image updated")


def _pod_spec(target: ObjectRef, obj: Object) -> tuple[str, Object]:
    for steps in (["spec"], ["spec", "template", "spec"], ["spec", "jobTemplate", "spec", "template", "spec"]):
        spec = obj
        for step in steps:
            spec = spec.get(step) or {}
        if "containers" in spec:
            return "/" + "/".join(steps), spec
    raise MkubeError(f"{target} has no containers")


def _split(selection: Selection, is_change: Callable[[str], bool], form: str) -> tuple[Selection, Sequence[str]]:
    """The objects, and the words after them that say what to change."""
    changes = [word for word in selection.words if is_change(word)]
    if not changes:
        raise click.UsageError(f"say what to change, as {form}")
    return selection._replace(words=[word for word in selection.words if not is_change(word)]), changes
