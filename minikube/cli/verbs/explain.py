"""explain: a type's fields, from the server's OpenAPI."""

import textwrap
from collections.abc import Iterator
from urllib.parse import urlsplit

import click

from minikube.api.errors import MkubeError
from minikube.api.resource import Object
from minikube.cli.kube.options import with_session
from minikube.cli.kube.session import ApiSession
from minikube.cli.spelling import suggestion


@click.command()
@click.argument("path", metavar="TYPE[.FIELD...]")
@click.option("--recursive", is_flag=True, help="Every field beneath it, without descriptions.")
@with_session
def explain(session: ApiSession, path: str, recursive: bool) -> None:
    """Describe a type or one of its fields, like pod.spec.containers."""
    word, *steps = path.rstrip(".").split(".")
    resource = session.resources(word)[0]
    place = session.rest.call("GET", "/openapi/v3")["paths"].get(resource.path().rpartition("/")[0].lstrip("/"))
    if place is None:
        raise MkubeError(f"the server publishes no schema for {resource.kind}")
    schemas = Schemas(session.rest.call("GET", urlsplit(place["serverRelativeURL"]).path)["components"]["schemas"])
    field = schemas.of_kind({"group": resource.group, "version": resource.version, "kind": resource.kind})
    for step in steps:
        known = schemas.element(field).get("properties", {})
        if step not in known:
            raise MkubeError(f'field "{step}" does not exist{suggestion(step, known)}')
        field = known[step]
    if resource.group:
        click.echo(f"GROUP:      {resource.group}")
    click.echo(f"KIND:       {resource.kind}\nVERSION:    {resource.version}\n")
    if steps:
        click.echo(f"FIELD: {steps[-1]} <{schemas.type_name(field)}>")
        click.echo("\n    ".join(["ENUM:", *map(str, field["enum"])]) + "\n" if "enum" in field else "\n")
    texts = dict.fromkeys(filter(None, (field.get("description"), schemas.element(field).get("description"))))
    click.echo("\n".join(["DESCRIPTION:", *map(_paragraph, texts or ["<empty>"]), "    "]))
    if schemas.element(field).get("properties"):
        click.echo("\n".join(["FIELDS:", *schemas.fields(field, recursive, ())]))
    click.echo()


class Schemas:
    def __init__(self, by_name: Object) -> None:
        self._by_name = by_name

    def of_kind(self, kind: Object) -> Object:
        for schema in self._by_name.values():
            if kind in schema.get("x-kubernetes-group-version-kind", ()):
                return dict(schema)
        raise MkubeError(f"the server publishes no schema for {kind['kind']}")

    def element(self, field: Object) -> Object:
        """The object behind references, lists and maps."""
        inner = self._by_name.get(_reference(field)) or field.get("items") or field.get("additionalProperties")
        return self.element(inner) if isinstance(inner, dict) else field

    def fields(self, field: Object, recursive: bool, above: tuple[int, ...]) -> Iterator[str]:
        schema, indent = self.element(field), "  " * (len(above) + 1)
        if id(schema) in above:  # A schema can hold schemas.
            return
        for name, member in sorted(schema.get("properties", {}).items()):
            mark = " -required-" if name in schema.get("required", ()) else ""
            yield f"{indent}{name}\t<{self.type_name(member)}>{mark}"
            if "enum" in member:
                yield f"{indent}enum: {', '.join(map(str, member['enum']))}"
            if recursive:
                yield from self.fields(member, recursive, (*above, id(schema)))
            else:
                yield _paragraph(member.get("description") or "<no description>") + "\n"

    def type_name(self, field: Object) -> str:
        if reference := _reference(field):
            scalar = self._by_name[reference].get("type", "object")
            return reference.rpartition(".")[2] if scalar == "object" else str(scalar)
        if "items" in field:
            return f"[]{self.type_name(field['items'])}"
        if isinstance(field.get("additionalProperties"), dict):
            return f"map[string]{self.type_name(field['additionalProperties'])}"
        return str(field.get("type", "object")).replace("object", "Object")


def _reference(field: Object) -> str:
    return str((field.get("allOf") or [field])[0].get("$ref", "")).rpartition("/")[2]


def _paragraph(text: str) -> str:
    wrapper = textwrap.TextWrapper(76, break_long_words=False, break_on_hyphens=False)
    return "\n".join(f"    {part}" for line in text.split("\n") for part in wrapper.wrap(line) or [""])
