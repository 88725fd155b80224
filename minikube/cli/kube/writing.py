"""What the verbs that write share: --dry-run, -o, and the line that reports the change."""

from functools import wraps
from typing import Any, NamedTuple

import click

from minikube.api.resource import Object
from minikube.cli.kube import formats
from minikube.cli.kube.session import ApiSession
from minikube.cli.kube.targets import ObjectRef
from minikube.cli.options import Command
from minikube.client.wire import PATCH_TYPES

DEFAULT_MANAGER = "mkube"
DRY_RUN_NOTES = {"none": "", "client": " (dry run)", "server": " (server dry run)"}
VALIDATIONS = {"strict": "Strict", "true": "Strict", "warn": "Warn", "ignore": "Ignore", "false": "Ignore"}


class ObjectWriter(NamedTuple):
    session: ApiSession
    dry_run: str = "none"
    output: str = ""
    manager: str = DEFAULT_MANAGER
    validate: str = "strict"

    @property
    def query(self) -> dict[str, Any]:
        dry_run = "All" if self.dry_run != "none" else None
        return {"dryRun": dry_run, "fieldManager": self.manager, "fieldValidation": VALIDATIONS[self.validate]}

    def create(self, target: ObjectRef, obj: Object) -> Object:
        if self.dry_run == "client":
            return obj
        created: Object = self.session.rest.call("POST", target.collection, obj, self.query)
        return created

    def patch(self, target: ObjectRef, patch: Any, how: str = "merge", subresource: str = "", **query: Any) -> Object:
        """A client-side dry run is the server's here too, since only the server can merge."""
        path, content_type = target.path(subresource), PATCH_TYPES[how]
        patched: Object = self.session.rest.call("PATCH", path, patch, self.query | query, content_type=content_type)
        return patched

    def delete_options(self, grace_seconds: int | None) -> dict[str, Any]:
        return {"gracePeriodSeconds": grace_seconds, "dryRun": None if self.dry_run == "none" else ["All"]}

    def report(self, obj: Object, outcome: str) -> None:
        if self.output:
            if self.output == "yaml" and self.session.has_reported:
                click.echo("---")
            self.session.has_reported = True
            formats.show(self.output, [formats.without_managed_fields(obj)])
        else:
            click.echo(f"{formats.name_of(obj)} {outcome}{DRY_RUN_NOTES[self.dry_run]}")


def with_writer(command: Command) -> Command:
    """Goes beneath `with_session`, and passes the command an `ObjectWriter` in place of the session."""

    @click.option(
        "--dry-run",
        type=click.Choice(list(DRY_RUN_NOTES)),
        default="none",
        is_flag=False,
        flag_value="client",
        help="Only show what would be written: as built here (client), or as the server would store it.",
    )
    @formats.output_option
    @click.option(
        "--field-manager", default=DEFAULT_MANAGER, metavar="NAME", help="Who is recorded as owning the fields."
    )
    @click.option(
        "--validate", type=click.Choice(list(VALIDATIONS)), default="strict", help="What to do about unknown fields."
    )
    @wraps(command)
    def wrapper(session: ApiSession, dry_run: str, output: str, field_manager: str, validate: str, **own: Any) -> None:
        command(ObjectWriter(session, dry_run, output, field_manager, validate), **own)

    return wrapper
