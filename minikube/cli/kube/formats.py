"""The -o forms that show objects themselves: json, yaml, name, jsonpath and custom columns."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
import orjson

from minikube.api.resource import Object
from minikube.cli.output import Columns, print_data
from minikube.cli.spelling import USE_KUBECTL

WITH_TEMPLATE = ("jsonpath", "jsonpath-as-json", "jsonpath-file", "custom-columns", "custom-columns-file")
FORMS = ("json", "yaml", "name", *WITH_TEMPLATE)


def _check_format(_context: click.Context, _option: click.Parameter, text: str) -> str:
    form, _, template = text.partition("=")
    if form.startswith(("go-template", "template")):
        raise click.BadParameter(f"mkube has jsonpath, but no {form}{USE_KUBECTL}")
    if form not in ("", "wide", *FORMS):
        raise click.BadParameter(f'"{form}" is not an output format; choose from wide, {", ".join(FORMS)}')
    if form in WITH_TEMPLATE and not template:
        raise click.BadParameter(f"{form} needs its template, as in {form}=...")
    return text


output_option = click.option(
    "-o",
    "--output",
    default="",
    metavar="FORMAT",
    callback=_check_format,
    help="json, yaml, name, wide, jsonpath=TEMPLATE or custom-columns=TITLE:PATH,...",
)


no_headers_option = click.option("--no-headers", is_flag=True, help="Leave out the columns' titles.")


def show(output: str, objects: Sequence[Object], *, single: bool = True, headers: bool = True) -> None:
    """Unless `single`, they are shown as a List even if there is just one."""
    form, _, template = output.partition("=")
    if form.endswith("-file"):
        form, template = form.removesuffix("-file"), Path(template).read_text("utf-8-sig", "replace")
        if form == "custom-columns":
            titles, paths = (line.split() for line in [*template.splitlines(), "", ""][:2])
            template = ",".join(map(":".join, zip(titles, paths, strict=False)))
    whole = objects[0] if single and len(objects) == 1 else _as_list(objects)
    match form:
        case "json":
            click.echo(as_json(whole))
        case "yaml":
            from minikube.api import yaml

            click.echo(yaml.dump(whole), nl=False)
        case "jsonpath":
            from minikube.api import jsonpath

            print_data(jsonpath.render(template, whole))
        case "jsonpath-as-json":
            click.echo(as_json(values_at(template, whole)))
        case "custom-columns":
            _show_columns(template, objects, headers)
        case _:
            for obj in objects:
                click.echo(name_of(obj))


def name_of(obj: Object) -> str:
    kind = ".".join(filter(None, (obj["kind"].lower(), obj["apiVersion"].rpartition("/")[0])))
    return f"{kind}/{(obj.get('metadata') or {}).get('name', '')}"


def as_json(value: Any) -> str:
    """With kubectl's indentation of four."""
    lines = orjson.dumps(value, option=orjson.OPT_INDENT_2 | orjson.OPT_SORT_KEYS).decode().split("\n")
    return "\n".join(" " * (len(line) - len(line.lstrip(" "))) + line for line in lines)


def values_at(path: str, obj: Object) -> list[Any]:
    """The path may be written with its braces and first dot, or without."""
    from minikube.api import jsonpath

    return jsonpath.find("." + path.removeprefix("{").removesuffix("}").removeprefix("."), obj)


def without_managed_fields(obj: Object) -> dict[str, Any]:
    metadata = obj.get("metadata") or {}
    return {**obj, "metadata": {name: value for name, value in metadata.items() if name != "managedFields"}}


def _as_list(objects: Sequence[Object]) -> Object:
    return {"apiVersion": "v1", "items": objects, "kind": "List", "metadata": {"resourceVersion": ""}}


def _show_columns(template: str, objects: Sequence[Object], headers: bool) -> None:
    from minikube.api.jsonpath import text

    columns = [column.partition(":") for column in template.split(",")]
    if not all(path for *_, path in columns):
        raise click.UsageError("write custom columns as TITLE:PATH,..., like NAME:.metadata.name")
    rows = [[",".join(map(text, values_at(path, obj))) or "<none>" for *_, path in columns] for obj in objects]
    Columns([title for title, *_ in columns] if headers else None).print(rows)
