"""The schema tree, written as OpenAPI components under the names that Kubernetes gives them."""

from functools import cache
from pathlib import Path

from minikube.api import yaml
from minikube.api.resource import Json
from minikube.api.schema import Schema, schema_of_kind
from minikube.api.schema.built_in import forms_of

GVK = "x-kubernetes-group-version-kind"
MACHINERY = "io.k8s.apimachinery.pkg"
PACKAGES = {
    "meta": f"{MACHINERY}.apis",
    "apiextensions": "io.k8s.apiextensions-apiserver.pkg.apis",
    "apiregistration": "io.k8s.kube-aggregator.pkg.apis",
}
TIME = {"type": "string", "format": "date-time"}
# By format: the scalars that are types of their own.
NAMED: dict[str, tuple[str, Json]] = {
    "quantity": (f"{MACHINERY}.api.resource.Quantity", {"oneOf": [{"type": "string"}, {"type": "number"}]}),
    "int-or-string": (
        f"{MACHINERY}.util.intstr.IntOrString",
        {"format": "int-or-string", "oneOf": [{"type": "integer"}, {"type": "string"}]},
    ),
    "date-time": (f"{MACHINERY}.apis.meta.v1.Time", TIME),
    "micro-time": (f"{MACHINERY}.apis.meta.v1.MicroTime", TIME),
    "raw": (f"{MACHINERY}.runtime.RawExtension", {"type": "object"}),
}


def gvk(api_version: str, kind: str) -> Json:
    group, _, version = api_version.rpartition("/")
    return {"group": group, "version": version, "kind": kind}


class Components:
    """Gathers every schema that one document refers to. Its methods return the reference."""

    def __init__(self) -> None:
        self.schemas: dict[str, Json] = {}

    def of_kind(self, schema: Schema, kind: Json) -> Json:
        if schema.source is None:
            name = self._struct(schema)
        else:
            name = ".".join([*reversed(kind["group"].split(".")), kind["version"], kind["kind"]])
            standard = {
                field: self._field("", field, schema.fields[field]) for field in ("apiVersion", "kind", "metadata")
            }
            self.schemas[name] = {**schema.source, "properties": {**schema.source.get("properties", {}), **standard}}
        self.schemas[name][GVK] = [kind]
        return _reference(name)

    def list_of(self, item: Json, kind: Json) -> Json:
        name, status = item["$ref"].rpartition("/")[2] + "List", schema_of_kind("v1", "Status")
        assert status is not None  # Its head is that of a list.
        head = {field: self._value(status.fields[field]) for field in ("apiVersion", "kind", "metadata")}
        self.schemas[name] = {
            "type": "object",
            "required": ["items"],
            "properties": {**head, "items": {"type": "array", "items": item}},
            GVK: [{**kind, "kind": kind["kind"] + "List"}],
        }
        return _reference(name)

    def _struct(self, schema: Schema) -> str:
        name = f"{PACKAGES.get(schema.name.partition('.')[0], 'io.k8s.api')}.{schema.name}"
        if name not in self.schemas:
            struct = schema.name.rpartition(".")[2]
            entry = self.schemas[name] = {}  # Holds its place, since it may contain itself.
            entry |= _present(
                {
                    "description": _descriptions().get(struct, {}).get("."),
                    "type": "object",
                    "required": [field for field, child in schema.fields.items() if child.required],
                    "properties": {field: self._field(struct, field, child) for field, child in schema.fields.items()},
                    "x-kubernetes-map-type": schema.atomic and "atomic",
                }
            )
        return name

    def _field(self, struct: str, name: str, schema: Schema) -> Json:
        value, texts = self._value(schema), _descriptions()
        if schema.enum:  # That of a list or a map is for its items.
            (value.get("items") or value.get("additionalProperties") or value)["enum"] = list(schema.enum)
        strategies = {"merge": schema.merges, "retainKeys": schema.retain_keys, "replace": schema.replaces}
        strategy = [each for each, applies in strategies.items() if applies]
        list_type = "map" if schema.keys else "set" if schema.is_set else "atomic"
        notes = {
            "description": texts.get(struct, {}).get(name) or texts["any"].get(name),
            "x-kubernetes-patch-strategy": ",".join(strategy),
            "x-kubernetes-patch-merge-key": schema.merge_key,
            "x-kubernetes-list-type": schema.type == "array" and list_type,
            "x-kubernetes-list-map-keys": list(schema.keys),
            "x-kubernetes-map-type": schema.type == "object" and schema.atomic and "atomic",
        }
        default = {} if schema.default is None else {"default": schema.default}
        # Whatever stands beside a `$ref` is ignored.
        return {**({"allOf": [value]} if "$ref" in value else value), **_present(notes), **default}

    def _value(self, schema: Schema) -> Json:
        if schema.name:
            return _reference(self._struct(schema))
        if schema.format in NAMED:
            name, definition = NAMED[schema.format]
            self.schemas[name] = {"description": _descriptions()[name.rpartition(".")[2]]["."], **definition}
            return _reference(name)
        if schema.format.startswith("schema-or-"):
            return {"oneOf": [self._value(form) for form in forms_of(schema).values()]}
        if schema.items:
            return {
                "type": schema.type,
                "items" if schema.type == "array" else "additionalProperties": self._value(schema.items),
            }
        if schema.type == "any":
            return {"x-kubernetes-preserve-unknown-fields": True}
        return _present({"type": schema.type, "format": schema.format})


def _reference(name: str) -> Json:
    return {"$ref": f"#/components/schemas/{name}"}


def _present(notes: Json) -> Json:
    return {name: value for name, value in notes.items() if value}


@cache
def _descriptions() -> dict[str, dict[str, str]]:
    return dict(yaml.load(Path(__file__).with_name("descriptions.yaml").read_bytes()).documents[0])
