"""edit and diff: objects as text."""

import difflib
import os
import shlex
import subprocess
import tempfile
from pathlib import Path

import click

from minikube.api import yaml
from minikube.api.errors import BadRequest, MkubeError
from minikube.api.resource import Object
from minikube.api.well_known import LAST_APPLIED
from minikube.cli.kube.formats import as_json, without_managed_fields
from minikube.cli.kube.options import file_options, object_options, with_session
from minikube.cli.kube.session import ApiSession
from minikube.cli.kube.targets import ObjectRef, Selection, get, get_if_present
from minikube.cli.kube.writing import ObjectWriter
from minikube.cli.output import explain
from minikube.cli.verbs.apply import apply_all

DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}
DIFF_FAILED = 2


@click.command()
@object_options(all_namespaces=False)
@click.option("-o", "--output", type=click.Choice(["yaml", "json"]), default="yaml", help="The form to edit.")
@with_session
def edit(session: ApiSession, selection: Selection, output: str) -> None:
    """Change objects in $KUBE_EDITOR or $EDITOR."""
    writer = ObjectWriter(session)
    for target, stored in selection.objects(session, bare_type=True):
        original = without_managed_fields(stored)
        descriptor, name = tempfile.mkstemp(prefix="mkube-edit-", suffix=f".{output}")
        os.close(descriptor)
        (draft := Path(name)).write_text(yaml.dump(original) if output == "yaml" else as_json(original))
        try:
            edited = _edited(draft)
            if edited in (None, original):
                click.echo("Edit cancelled, no changes made.", err=True)
            else:
                # Only what was changed is sent, so others' changes in the meantime are kept.
                patch, current = _merge_patch(original, edited), get(session, target)[0]
                if current["metadata"]["uid"] != original["metadata"]["uid"] or _overwrites(patch, original, current):
                    raise MkubeError(f"what you edited in {target} was changed in the meantime; edit it again")
                writer.report(writer.patch(target, patch), "edited")
        except MkubeError as error:
            click.echo(f'{explain(error)}\nA copy of your changes has been stored to "{draft}"', err=True)
            session.failed = True
        else:
            draft.unlink()


@click.command()
@file_options
@with_session
def diff(session: ApiSession, selection: Selection) -> None:
    """Show what apply would change. Exits with 1 if anything, and with 2 on an error."""
    differs = False
    try:
        for merged, outcome in apply_all(ObjectWriter(session, dry_run="server"), selection):
            target = ObjectRef.of(session.resource_of(merged), merged)
            before, after = _comparable(None if outcome == "created" else get_if_present(session, target), merged)
            name = "/".join(filter(None, (merged["kind"], target.namespace, target.name)))
            for line in difflib.unified_diff(before, after, f"live/{name}", f"merged/{name}", lineterm=""):
                click.secho(line, fg=DIFF_COLOURS.get(line[0]))
                differs = True
    except MkubeError as error:
        click.echo(explain(error), err=True)
        session.failed = True
    click.get_current_context().exit(DIFF_FAILED if session.failed else int(differs))


def _edited(draft: Path) -> Object | None:
    editor = os.environ.get("KUBE_EDITOR") or os.environ.get("EDITOR") or ("vi" if os.isatty(0) else "")
    if not editor:
        raise MkubeError("there is no terminal for an editor; set KUBE_EDITOR to a program that needs none")
    if code := subprocess.call(f"{editor} {shlex.quote(str(draft))}", shell=True):
        raise MkubeError(f'the editor "{editor}" ended with code {code}')
    try:
        objects = yaml.objects(yaml.load(draft.read_bytes()).documents)
    except BadRequest as error:
        raise MkubeError(f"the edited text cannot be read: {error}") from error
    if len(objects) > 1:
        raise MkubeError("the edited text holds several objects; use `mkube apply` for that")
    return objects[0] if objects else None


def _merge_patch(old: object, new: object) -> object:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    changed = {name: _merge_patch(old.get(name), value) for name, value in new.items() if old.get(name) != value}
    return dict.fromkeys(old.keys() - new.keys()) | changed


def _overwrites(patch: object, old: object, current: object) -> bool:
    """Whether the patch would undo a change made since `old`. A merge patch replaces a list whole."""
    if isinstance(patch, dict) and isinstance(current, dict):
        before = old if isinstance(old, dict) else {}
        return any(_overwrites(value, before.get(name), current.get(name)) for name, value in patch.items())
    return current not in (old, patch)


def _comparable(live: Object | None, merged: Object) -> list[list[str]]:
    """Both as lines, without bookkeeping and without a Secret's values."""
    sides = [without_managed_fields(side) if side else None for side in (live, merged)]
    for side, mask in zip(sides, ("*** (before)", "*** (after)"), strict=True):
        if side is None:
            continue
        metadata = side["metadata"]
        metadata.pop("resourceVersion", None)
        annotations = {name: text for name, text in metadata.pop("annotations", {}).items() if name != LAST_APPLIED}
        if annotations:
            metadata["annotations"] = annotations
        if side["kind"] == "Secret" and "data" in side:
            old, new = (live or {}).get("data", {}), merged.get("data", {})
            side["data"] = {name: "***" if old.get(name) == new.get(name) else mask for name in side["data"]}
    return [yaml.dump(side).splitlines() if side else [] for side in sides]
