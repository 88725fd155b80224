"""get."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import groupby
from typing import Any

import click

from minikube.api.errors import NotFound
from minikube.api.resource import Object
from minikube.cli.kube import formats, tables
from minikube.cli.kube.session import Session, connected
from minikube.cli.kube.tables import Layout
from minikube.cli.kube.targets import Choice, Target, choosing, with_kinds
from minikube.cli.kube.targets import get as get_objects
from minikube.cli.options import words
from minikube.cli.output import Columns, print_columns


@click.command()
@choosing()
@formats.output_option
@click.option("-w", "--watch", is_flag=True, help="Then show each change as it happens.")
@click.option("--watch-only", is_flag=True, help="Show only the changes.")
@click.option("--no-headers", is_flag=True, help="Leave out the columns' titles.")
@click.option("--show-labels", is_flag=True, help="Add a column of all labels.")
@click.option("-L", "--label-columns", multiple=True, callback=words, help="Add a column for each of these labels.")
@click.option("--show-kind", is_flag=True, help="Put the type before each name.")
@click.option("--sort-by", metavar="JSONPATH", help="Order by this field, like .metadata.creationTimestamp.")
@click.option("--ignore-not-found", is_flag=True, help="An object that is missing is no error.")
@click.option("--show-managed-fields", is_flag=True, help="Keep managedFields in JSON and YAML.")
@click.option("--raw", metavar="PATH", help="Print what the server answers at this path.")
@connected
def get(session: Session, choice: Choice, raw: str | None, watch: bool, **flags: Any) -> None:
    """Show objects, as a table or in full."""
    if raw:
        return _print_raw(session, raw)
    targets = choice.targets(session, bare_type=True)
    view = View(session, choice, targets, **flags)
    if not (watch or flags["watch_only"]):
        return view.show_tables() if view.is_table else view.show_objects()
    if len(targets) > 1:
        raise click.UsageError("you may watch only one type, or one object, at a time")
    return view.follow(targets[0])


class View:
    def __init__(self, session: Session, choice: Choice, targets: Sequence[Target], output: str, **flags: Any) -> None:
        self.is_table = output in ("", "wide")
        self._session = session
        self._targets = targets
        self._output = output
        self._flags = flags
        self._headers = not flags["no_headers"]
        self._layout = Layout(
            wide=output == "wide",
            namespaces=choice.all_namespaces,
            kinds=flags["show_kind"] or len({target.resource for target in targets}) > 1,
            show_labels=flags["show_labels"],
            label_columns=tuple(flags["label_columns"] or ()),
        )

    def show_objects(self) -> None:
        found: list[Object] = []
        for target in self._targets:
            with self._tolerating():
                found += get_objects(self._session, target)
        single = len(self._targets) == 1 and bool(self._targets[0].name)
        if found or not (single or self._flags["ignore_not_found"]):
            self._print_objects(self._sorted(found, lambda obj: obj), single=single)

    def show_tables(self) -> None:
        printed = False
        for _, group in groupby(self._targets, lambda target: target.resource):
            rows: list[Object] = []
            for target in group:
                with self._tolerating():
                    table = self._table(target, target.path(), {} if target.name else target.selectors)
                    columns = table["columnDefinitions"]
                    rows += table.get("rows") or ()
            if rows:
                click.echo("\n" * (printed and self._headers), nl=False)
                lines = [self._layout.line(target, columns, row) for row in self._sorted(rows, lambda r: r["object"])]
                print_columns([self._layout.heading(target, columns)] * self._headers + lines)
                printed = True
        if not (printed or self._session.failed or self._flags["ignore_not_found"]):
            namespace = next((target.namespace for target in self._targets if target.namespace), "")
            click.echo(f"No resources found in {namespace} namespace." if namespace else "No resources found", err=True)

    def follow(self, target: Target) -> None:
        if target.name and not self._flags["ignore_not_found"]:
            get_objects(self._session, target)
        rest, query = self._session.rest, target.selectors
        first = (
            self._table(target, target.collection, query)
            if self.is_table
            else rest.call("GET", target.collection, query=query)
        )
        show = self._row_printer(target, first["columnDefinitions"]) if self.is_table else self._object_printer(target)
        if not self._flags["watch_only"]:
            show(first)
        query = {**query, "resourceVersion": first["metadata"]["resourceVersion"]}
        for _, changed in rest.watch(target.collection, query, accept=tables.ACCEPT if self.is_table else "*/*"):
            show(changed)

    def _row_printer(self, target: Target, columns: list[Object]) -> Callable[[Object], None]:
        printer, heading = Columns(), [self._layout.heading(target, columns)] * self._headers

        def show(table: Object) -> None:
            if rows := tables.as_table(table).get("rows"):
                printer.print(heading + [self._layout.line(target, columns, row) for row in rows])
                heading.clear()

        return show

    def _object_printer(self, target: Target) -> Callable[[Object], None]:
        def show(reply: Object) -> None:
            for obj in with_kinds(target, reply) if reply["kind"] != target.resource.kind else [reply]:
                self._print_objects([obj], single=True)
                self._headers = False
                click.echo("---\n" * (self._output == "yaml"), nl=False)

        return show

    def _print_objects(self, objects: Sequence[Object], *, single: bool) -> None:
        if self._output in ("json", "yaml") and not self._flags["show_managed_fields"]:
            objects = list(map(formats.without_managed_fields, objects))
        formats.show(self._output, objects, single=single, headers=self._headers)

    def _table(self, target: Target, path: str, query: Object) -> Object:
        query = {**query, "includeObject": self._flags["sort_by"] and "Object"}
        return tables.as_table(self._session.rest.call("GET", path, query=query, accept=tables.ACCEPT))

    def _sorted(self, items: list[Object], object_of: Callable[[Object], Object]) -> list[Object]:
        if not (path := self._flags["sort_by"]):
            return items
        return sorted(items, key=lambda item: [_rank(value) for value in formats.values_at(path, object_of(item))])

    @contextmanager
    def _tolerating(self) -> Iterator[None]:
        with self._session.going_on(), suppress(*[NotFound] * self._flags["ignore_not_found"]):
            yield


def _rank(value: Any) -> tuple[int, Any]:
    """Numbers and quantities by size, the rest as text."""
    from minikube.api import quantity

    try:
        return 0, quantity.parse(value)
    except ValueError:
        return 1, str(value)


def _print_raw(session: Session, url: str) -> None:
    from urllib.parse import parse_qs, unquote

    path, _, query = url.partition("?")
    with session.rest.open("GET", unquote(path), query=parse_qs(query)) as response:
        while chunk := response.read1():
            click.echo(chunk, nl=False)
