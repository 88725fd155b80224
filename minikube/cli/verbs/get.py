"""get."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import click

from minikube.api.resource import Object
from minikube.cli.kube import formats, tables
from minikube.cli.kube.options import choosing, connected
from minikube.cli.kube.session import Session
from minikube.cli.kube.tables import Layout
from minikube.cli.kube.targets import Choice, Target, say_none_found, with_kinds
from minikube.cli.kube.targets import get as get_objects
from minikube.cli.options import gathered, words
from minikube.cli.output import Columns, print_data


class Wishes(NamedTuple):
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
@choosing()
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
@connected
@gathered("wishes", Wishes)
def get(session: Session, choice: Choice, wishes: Wishes, raw: str | None, watch: bool) -> None:
    """Show objects, as a table or in full."""
    if raw:
        return _print_raw(session, raw)
    targets = choice.targets(session, bare_type=True)
    layout = Layout(
        wide=wishes.output == "wide",
        namespaces=choice.all_namespaces,
        kinds=wishes.show_kind or len({target.resource for target in targets}) > 1,
        show_labels=wishes.show_labels,
        label_columns=wishes.label_columns or (),
    )
    view = View(session, wishes, layout)
    if not (watch or wishes.watch_only):
        return view.show_tables(targets) if wishes.is_table else view.show_objects(targets)
    if len(targets) > 1:
        raise click.UsageError("you may watch only one type, or one object, at a time")
    if targets[0].name and not wishes.ignore_not_found:
        get_objects(session, targets[0])
    return view.follow_table(targets[0]) if wishes.is_table else view.follow_objects(targets[0])


class View(NamedTuple):
    session: Session
    wishes: Wishes
    layout: Layout

    def show_objects(self, targets: Sequence[Target]) -> None:
        found: list[Object] = []
        for target in targets:
            with self.session.going_on(ignore_not_found=self.wishes.ignore_not_found):
                found += get_objects(self.session, target)
        single = len(targets) == 1 and bool(targets[0].name)
        if found or not (single or self.wishes.ignore_not_found):
            shown = [self._trimmed(obj) for obj in self._sorted(found, lambda obj: obj)]
            formats.show(self.wishes.output, shown, single=single, headers=not self.wishes.no_headers)

    def show_tables(self, targets: Sequence[Target]) -> None:
        printed = False
        for _, of_one_type in groupby(targets, lambda target: target.resource):
            rows: list[Object] = []
            for target in of_one_type:
                with self.session.going_on(ignore_not_found=self.wishes.ignore_not_found):
                    table = self._table(target.path(), {} if target.name else target.selectors)
                    columns = table["columnDefinitions"]
                    rows += table.get("rows") or ()
            if rows:
                if printed and not self.wishes.no_headers:
                    click.echo()
                lines = [self.layout.line(target, columns, row) for row in self._sorted(rows, lambda r: r["object"])]
                Columns(None if self.wishes.no_headers else self.layout.heading(target, columns)).print(lines)
                printed = True
        if not (printed or self.session.failed or self.wishes.ignore_not_found):
            say_none_found(targets)

    def follow_table(self, target: Target) -> None:
        def marked(change: str, cells: list[str]) -> list[str]:
            return [change.ljust(len("MODIFIED")), *cells] if self.wishes.output_watch_events else cells

        first = self._table(target.collection, target.selectors)
        columns = first["columnDefinitions"]
        printer = Columns(None if self.wishes.no_headers else marked("EVENT", self.layout.heading(target, columns)))
        for change, table in self._changes(target, first, tables.ACCEPT):
            if rows := tables.as_table(table).get("rows"):
                printer.print([marked(change, self.layout.line(target, columns, row)) for row in rows])

    def follow_objects(self, target: Target) -> None:
        output, headers = self.wishes.output, not self.wishes.no_headers
        first = self.session.rest.call("GET", target.collection, query=target.selectors)
        for change, reply in self._changes(target, first, "application/json"):
            for obj in with_kinds(target, reply) if reply is first else [reply]:
                shown = self._trimmed(obj)
                if self.wishes.output_watch_events and output.startswith(("json", "yaml")):
                    shown = {"type": change, "object": shown}
                if output == "yaml" and not headers:
                    click.echo("---")
                formats.show(output, [shown], headers=headers)
                headers = False

    def _changes(self, target: Target, first: Object, accept: str) -> Iterator[tuple[str, Object]]:
        if not self.wishes.watch_only:
            yield "ADDED", first
        query = {**target.selectors, "resourceVersion": first["metadata"]["resourceVersion"]}
        yield from self.session.rest.watch(target.collection, query, accept=accept)

    def _trimmed(self, obj: Object) -> Object:
        hides_managers = self.wishes.output in ("json", "yaml") and not self.wishes.show_managed_fields
        return formats.without_managed_fields(obj) if hides_managers else obj

    def _table(self, path: str, query: Object) -> Object:
        query = {**query, "includeObject": "Object" if self.wishes.sort_by else None}
        return tables.as_table(self.session.rest.call("GET", path, query=query, accept=tables.ACCEPT))

    def _sorted(self, items: list[Object], object_of: Callable[[Object], Object]) -> list[Object]:
        if not (path := self.wishes.sort_by):
            return items
        return sorted(items, key=lambda item: [_rank(value) for value in formats.values_at(path, object_of(item))])


def _rank(value: Any) -> tuple[int, Any]:
    """Numbers and quantities by size, the rest as text."""
    from minikube.api import quantity

    try:
        return 0, quantity.parse(str(value))
    except ValueError:
        return 1, str(value)


def _print_raw(session: Session, url: str) -> None:
    from urllib.parse import parse_qs, unquote

    path, _, query = url.partition("?")
    for chunk in session.rest.stream(unquote(path), parse_qs(query)):
        print_data(chunk)
