"""get."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import click

from minikube.api.resource import Object
from minikube.cli.kube import formats, tables
from minikube.cli.kube.options import object_options, with_session
from minikube.cli.kube.session import ApiSession
from minikube.cli.kube.tables import Layout
from minikube.cli.kube.targets import ObjectRef, Selection, report_none_found, with_kinds
from minikube.cli.kube.targets import get as get_objects
from minikube.cli.options import gathered, words
from minikube.cli.output import Columns, print_data


class PrintFlags(NamedTuple):
    """How the user wants the objects shown."""

    output: str
    watch_only: bool
    output_watch_events: bool
    no_headers: bool
    show_labels: bool
    label_columns: list[str] | None
    show_kind: bool
    sort_by: str | None
    ignore_not_found: bool
    show_managed_fields: bool

    @property
    def is_table(self) -> bool:
        return self.output in ("", "wide")


@click.command()
@object_options()
@formats.output_option
@click.option("-w", "--watch", is_flag=True, help="Then show each change as it happens.")
@click.option("--watch-only", is_flag=True, help="Show only the changes.")
@click.option(
    "--output-watch-events", is_flag=True, help="Say of each change whether it is ADDED, MODIFIED or DELETED."
)
@formats.no_headers_option
@click.option("--show-labels", is_flag=True, help="Add a column of all labels.")
@click.option("-L", "--label-columns", multiple=True, callback=words, help="Add a column for each of these labels.")
@click.option("--show-kind", is_flag=True, help="Put the type before each name.")
@click.option("--sort-by", metavar="JSONPATH", help="Order by this field, like .metadata.creationTimestamp.")
@click.option("--ignore-not-found", is_flag=True, help="An object that is missing is no error.")
@click.option("--show-managed-fields", is_flag=True, help="Keep managedFields in JSON and YAML.")
@click.option("--raw", metavar="PATH", help="Print what the server answers at this path.")
@with_session
@gathered("flags", PrintFlags)
def get(session: ApiSession, selection: Selection, flags: PrintFlags, raw: str | None, watch: bool) -> None:
    """Show objects, as a table or in full."""
    if raw:
        return _print_raw(session, raw)
    targets = selection.targets(session, bare_type=True)
    layout = Layout(
        wide=flags.output == "wide",
        namespaces=selection.all_namespaces,
        kinds=flags.show_kind or len({target.resource for target in targets}) > 1,
        show_labels=flags.show_labels,
        label_columns=flags.label_columns or (),
    )
    printer = Printer(session, flags, layout)
    if not (watch or flags.watch_only):
        return printer.show_tables(targets) if flags.is_table else printer.show_objects(targets)
    if len(targets) > 1:
        raise click.UsageError("you may watch only one type, or one object, at a time")
    if targets[0].name and not flags.ignore_not_found:
        get_objects(session, targets[0])
    return printer.follow_table(targets[0]) if flags.is_table else printer.follow_objects(targets[0])


class Printer(NamedTuple):
    session: ApiSession
    flags: PrintFlags
    layout: Layout

    def show_objects(self, targets: Sequence[ObjectRef]) -> None:
        found: list[Object] = []
        for target in targets:
            with self.session.continue_on_error(ignore_not_found=self.flags.ignore_not_found):
                found += get_objects(self.session, target)
        single = len(targets) == 1 and bool(targets[0].name)
        if found or not (single or self.flags.ignore_not_found):
            shown = [self._for_output(obj) for obj in self._sorted(found, lambda obj: obj)]
            formats.show(self.flags.output, shown, single=single, headers=not self.flags.no_headers)

    def show_tables(self, targets: Sequence[ObjectRef]) -> None:
        printed = False
        for _, of_one_type in groupby(targets, lambda target: target.resource):
            rows: list[Object] = []
            for target in of_one_type:
                with self.session.continue_on_error(ignore_not_found=self.flags.ignore_not_found):
                    table = self._table(target.path(), {} if target.name else target.selectors)
                    columns = table["columnDefinitions"]
                    rows += table.get("rows") or ()
            if rows:
                if printed and not self.flags.no_headers:
                    click.echo()
                lines = [self.layout.line(target, columns, row) for row in self._sorted(rows, lambda r: r["object"])]
                Columns(None if self.flags.no_headers else self.layout.heading(target, columns)).print(lines)
                printed = True
        if not (printed or self.session.failed or self.flags.ignore_not_found):
            report_none_found(targets)

    def follow_table(self, target: ObjectRef) -> None:
        def marked(change: str, cells: list[str]) -> list[str]:
            return [change.ljust(len("MODIFIED")), *cells] if self.flags.output_watch_events else cells

        first = self._table(target.collection, target.selectors)
        columns = first["columnDefinitions"]
        output = Columns(None if self.flags.no_headers else marked("EVENT", self.layout.heading(target, columns)))
        for change, table in self._changes(target, first, tables.ACCEPT):
            if rows := tables.as_table(table).get("rows"):
                output.print([marked(change, self.layout.line(target, columns, row)) for row in rows])

    def follow_objects(self, target: ObjectRef) -> None:
        output, headers = self.flags.output, not self.flags.no_headers
        first = self.session.rest.call("GET", target.collection, query=target.selectors)
        for change, reply in self._changes(target, first, "application/json"):
            for obj in with_kinds(target, reply) if reply is first else [reply]:
                shown = self._for_output(obj)
                if self.flags.output_watch_events and output.startswith(("json", "yaml")):
                    shown = {"type": change, "object": shown}
                if output == "yaml" and not headers:
                    click.echo("---")
                formats.show(output, [shown], headers=headers)
                headers = False

    def _changes(self, target: ObjectRef, first: Object, accept: str) -> Iterator[tuple[str, Object]]:
        if not self.flags.watch_only:
            yield "ADDED", first
        query = {**target.selectors, "resourceVersion": first["metadata"]["resourceVersion"]}
        yield from self.session.rest.watch(target.collection, query, accept=accept)

    def _for_output(self, obj: Object) -> Object:
        hides_managers = self.flags.output in ("json", "yaml") and not self.flags.show_managed_fields
        return formats.without_managed_fields(obj) if hides_managers else obj

    def _table(self, path: str, query: Object) -> Object:
        query = {**query, "includeObject": "Object" if self.flags.sort_by else None}
        return tables.as_table(self.session.rest.call("GET", path, query=query, accept=tables.ACCEPT))

    def _sorted(self, items: list[Object], object_of: Callable[[Object], Object]) -> list[Object]:
        if not (path := self.flags.sort_by):
            return items
        return sorted(items, key=lambda item: [_rank(value) for value in formats.values_at(path, object_of(item))])


def _rank(value: Any) -> tuple[int, Any]:
    """Numbers and quantities by size, the rest as text."""
    from minikube.api import quantity

    try:
        return 0, quantity.parse(str(value))
    except ValueError:
        return 1, str(value)


def _print_raw(session: ApiSession, url: str) -> None:
    from urllib.parse import parse_qs, unquote

    path, _, query = url.partition("?")
    for chunk in session.rest.stream(unquote(path), parse_qs(query)):
        print_data(chunk)
