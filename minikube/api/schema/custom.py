"""Compiles the `openAPIV3Schema` of a CustomResourceDefinition."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from minikube.api.schema.built_in import schema_of_struct
from minikube.api.schema.tree import Schema, Type

TYPES: dict[str, Type] = {name: name for name in ("object", "array", "string", "integer", "number", "boolean")}


def custom_schema(open_api: Mapping[str, Any]) -> Schema:
    return compile_part({**open_api, "type": "object"}, is_resource=True)


def compile_part(node: Mapping[str, Any], *, is_resource: bool = False) -> Schema:
    list_type = node.get("x-kubernetes-list-type", "atomic")
    int_or_string = node.get("x-kubernetes-int-or-string", False)
    schema = Schema(
        TYPES.get(node.get("type", ""), "any"),
        format="int-or-string" if int_or_string else "",
        fields={name: compile_part(child) for name, child in node.get("properties", {}).items()},
        default=node.get("default"),
        keys=tuple(node.get("x-kubernetes-list-map-keys", ())) if list_type == "map" else (),
        is_set=list_type == "set",
        nullable=node.get("nullable", False),
        preserves_unknown=node.get("x-kubernetes-preserve-unknown-fields", False),
        is_resource=is_resource or node.get("x-kubernetes-embedded-resource", False),
        source=node,
    )
    if schema.type == "array":
        schema.atomic = list_type == "atomic"
    else:
        schema.atomic = int_or_string or node.get("x-kubernetes-map-type") == "atomic"
    items = node.get("items" if schema.type == "array" else "additionalProperties")
    if isinstance(items, dict):
        schema.items = compile_part(items)
        schema.items.preserves_unknown |= schema.type == "array" and schema.preserves_unknown
    elif isinstance(items, bool):  # With `false` the fields are kept too, for validation to refuse.
        schema.items = compile_part({"nullable": True})
    if schema.is_resource:
        schema.fields.update(_resource_fields())
    return schema


@cache
def _resource_fields() -> dict[str, Schema]:
    from minikube.api.types.meta import ObjectMeta

    return {"apiVersion": Schema("string"), "kind": Schema("string"), "metadata": schema_of_struct(ObjectMeta)}
