"""Checks a CustomResourceDefinition's own schema, which must be "structural": every value has one declared type,
and `anyOf`, `allOf`, `oneOf` and `not` only validate it. Pruning, defaults and server-side apply depend on that."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import orjson

from minikube.api.errors import BadRequest, Cause
from minikube.api.schema import patterns
from minikube.api.schema.custom import compile_part
from minikube.api.schema.decoding import decode
from minikube.api.schema.validation import validate_custom
from minikube.api.validation.field import Field, Root

PRESERVE, EMBEDDED = "x-kubernetes-preserve-unknown-fields", "x-kubernetes-embedded-resource"
LIST_TYPE, LIST_KEYS, MAP_TYPE = "x-kubernetes-list-type", "x-kubernetes-list-map-keys", "x-kubernetes-map-type"
INT_OR_STRING, RULES = "x-kubernetes-int-or-string", "x-kubernetes-validations"
UNSUPPORTED = ("id", "$ref", "$schema", "additionalItems", "patternProperties", "definitions", "dependencies")
NOT_BESIDE_STATUS = ("allOf", "anyOf", "oneOf", "not", "enum", "default", "minProperties", "maxProperties", MAP_TYPE)
NOT_IN_VALUE_VALIDATION = {
    **dict.fromkeys(("type", "description", "title", LIST_KEYS, RULES), "empty"),
    **dict.fromkeys(("default", "additionalProperties", LIST_TYPE, MAP_TYPE), "undefined"),
    **dict.fromkeys(("nullable", PRESERVE, EMBEDDED, INT_OR_STRING), "false"),
}
EITHER_TYPE = [{"type": "integer"}, {"type": "string"}]


def check_structural(open_api: Mapping[str, Any], path: str, *, has_status: bool = False) -> list[Cause]:
    """Errors of a decoded `openAPIV3Schema` that lies at `path`. Each round relies on those before it."""
    root = Root(None)
    top = Field(open_api, root, path)
    nodes = list(_walk(top))
    for node in nodes:
        _check_keywords(node)
        _check_topology(node)
    if has_status and top.get("type", "object") != "object":
        top["type"].invalid(
            'only "object" is allowed as the type at the root of the schema if the status subresource is enabled'
        )
    if not any(node.present(*UNSUPPORTED) or isinstance(node.get("items"), list) for node in nodes):
        _check_root(top, has_status)
        _check_structure(top, "at the root")
        for choice in _value_validations(top):
            _check_declared(choice, top)
    if not root.causes:
        _check_defaults(root, top, is_top=True)
    return root.causes


def has_rules(open_api: Mapping[str, Any] | None) -> bool:
    """Whether a schema may have CEL rules. Searching its text is far quicker than walking it."""
    return f'"{RULES}":'.encode() in orjson.dumps(open_api)


def string_formats(open_api: Mapping[str, Any]) -> list[str]:
    nodes = _walk(Field(open_api))
    return sorted({node.get("format") for node in nodes if "format" in node and node.get("type") == "string"})


def _child_schemas(node: Field) -> Iterator[Field]:
    yield from (child for _, child in node["properties"].entries())
    yield from (child for child in node.present("items", "additionalProperties") if isinstance(child.value, dict))


def _value_validations(node: Field) -> Iterator[Field]:
    yield from (*node.each("allOf"), *node.each("anyOf"), *node.each("oneOf"), *node.present("not"))


def _walk(node: Field) -> Iterator[Field]:
    yield node
    for child in (*_child_schemas(node), *_value_validations(node)):
        yield from _walk(child)


def _check_keywords(node: Field) -> None:
    for keyword in node.present(*UNSUPPORTED):
        keyword.forbidden(f"{keyword.name} is not supported")
    node["type"].one_of("array", "boolean", "integer", "number", "object", "string")
    if node.get("type") == "null":
        node["type"].forbidden("type cannot be set to null, use nullable as an alternative")
    if isinstance(node.get("items"), list):
        node["items"].forbidden("items must be a schema object and not an array")
    if node.get("uniqueItems"):
        node["uniqueItems"].forbidden(
            "uniqueItems cannot be set to true since the runtime complexity becomes quadratic"
        )
    if node.get("properties") and node.get("additionalProperties", True) is not True:
        node["additionalProperties"].forbidden("additionalProperties and properties are mutual exclusive")
    if node.get(PRESERVE) is False:
        node[PRESERVE].invalid("must be true or undefined")
    try:
        patterns.check(node.get("pattern", ""))
    except ValueError as error:
        node["pattern"].invalid(f"must be a valid regular expression, but isn't: {error}")


def _check_topology(node: Field) -> None:
    node[MAP_TYPE].one_of("atomic", "granular")
    node[LIST_TYPE].one_of("atomic", "set", "map")
    for extension, type_ in ((MAP_TYPE, "object"), (LIST_TYPE, "array")):
        if extension in node:
            _must_be(node["type"], type_, f"must be {type_} if {extension} is specified")
    if LIST_KEYS in node:
        _must_be(node[LIST_TYPE], "map", f"must be map if {LIST_KEYS} is non-empty")
    items = node["items"] if isinstance(node.get("items"), dict) else node["items"].holding(None)
    if node.get(LIST_TYPE) in ("set", "map") and items.get("nullable"):
        items["nullable"].forbidden(f"cannot be nullable when {LIST_TYPE} is {node.get(LIST_TYPE)}")
    if node.get(LIST_TYPE) == "set" and items.get("type") == "object" and items.get(MAP_TYPE) != "atomic":
        items[MAP_TYPE].invalid(f"must be atomic as item of a list with {LIST_TYPE}=set")
    if node.get(LIST_TYPE) == "map":
        _check_keys(node[LIST_KEYS].required(f"must not be empty if {LIST_TYPE} is map"), items)


def _check_keys(keys: Field, items: Field) -> None:
    if not items:
        items.missing(f"must have a schema if {LIST_TYPE} is map")
        return
    if items.get("type") != "object":
        items["type"].or_blank().invalid(f"must be object if parent array's {LIST_TYPE} is map")
        return
    if keys and len(set(keys.value)) < len(keys.value):
        keys.invalid("must not contain duplicate entries")
    for name in keys.value or ():
        key = items["properties"].key(name)
        if not key:
            keys.invalid("entries must all be names of item properties")
        elif key.get("type") in ("array", "object"):
            key["type"].invalid(f"must be a scalar type if parent array's {LIST_TYPE} is map")
        elif key.get("nullable"):
            key["nullable"].forbidden(f"this property is in {LIST_KEYS}, so it cannot be nullable")
        elif "default" not in key and name not in items.get("required", ()):
            key["default"].missing(
                f"this property is in {LIST_KEYS}, so it must have a default or be a required property"
            )


def _must_be(field: Field, value: str, detail: str) -> None:
    if field.required(detail) and field.value != value:
        field.invalid(detail)


def _check_root(top: Field, has_status: bool) -> None:
    for keyword in top.present(*NOT_BESIDE_STATUS) if has_status else ():
        top.holding(keyword.name).invalid(
            "is not allowed at the root of the schema if the status subresource is enabled"
        )
    _check_standard_fields(top)
    if top.get("type", "object") != "object":
        top["type"].invalid("must be object at the root")
    top["additionalProperties"].must_be_unset("must not be used at the root")
    top["nullable"].must_be_unset("nullable cannot be true at the root")
    for name in ("apiVersion", "kind", "metadata"):
        for node in _walk(top["properties"].key(name)):
            node["default"].must_be_unset(f"must not be set in top-level {name}")
    metadata = top["properties"].key("metadata")
    keywords, fields = set(metadata.value or ()), set(metadata.get("properties", ()))
    if keywords - {"type", "properties", "default", "example", "externalDocs"} or fields - {"name", "generateName"}:
        metadata.forbidden(
            "must not specify anything other than name and generateName, but metadata is implicitly specified"
        )


def _check_standard_fields(resource: Field) -> None:
    for name, type_ in (("apiVersion", "string"), ("kind", "string"), ("metadata", "object")):
        if (field := resource["properties"].key(name)) and field.get("type") != type_:
            field["type"].or_blank().invalid(f"must be {type_}")


def _check_structure(node: Field, where: str) -> None:
    for extension in node.present(PRESERVE, EMBEDDED) if node.get(INT_OR_STRING) else ():
        extension.invalid(f"must be false if {INT_OR_STRING} is true")
    if node.get(EMBEDDED):
        _check_standard_fields(node)
        _must_be(node["type"], "object", f"must be object if {EMBEDDED} is true")
        if not node.get(PRESERVE):
            node["properties"].required(f"must not be empty if {EMBEDDED} is true without {PRESERVE}")
    elif not node.get(INT_OR_STRING) and not node.get(PRESERVE):
        node["type"].required(f"must not be empty {where}")
    if node.get("type") == "array" and "items" not in node:
        node["items"].missing("must be specified")
    for child in _child_schemas(node):
        _check_structure(child, "for specified array items" if child.name == "items" else "for specified object fields")
    # How int-or-string is written in plain OpenAPI.
    either = [each["anyOf"].path for each in (node, *node.each("allOf")[:1]) if each.get("anyOf") == EITHER_TYPE]
    for choice in _value_validations(node):
        _check_value_validations(choice, either)


def _check_value_validations(node: Field, exempt: Sequence[str]) -> None:
    if exempt and node.parent is not None and node.parent.path in exempt:
        return
    for keyword in node.present(*NOT_IN_VALUE_VALIDATION):
        if (keyword.name, keyword.value) != ("additionalProperties", False):
            keyword.forbidden(f"must be {NOT_IN_VALUE_VALIDATION[str(keyword.name)]} to be structural")
    node["properties"].key("metadata").must_be_unset("must not be specified in a nested context")
    for child in (*_child_schemas(node), *_value_validations(node)):
        _check_value_validations(child, exempt)


def _check_declared(choice: Field, node: Field) -> None:
    """What a value validation names must be in the schema beside it. Kubernetes checks only those of the root."""
    if not node:
        node.missing(f"because it is defined in {choice.path}")
        return
    for name, child in choice["properties"].entries():
        _check_declared(child, node["properties"].key(name))
    for items in choice.present("items"):
        _check_declared(items, node["items"])
    for inner in _value_validations(choice):
        _check_declared(inner, node)


def _check_defaults(root: Root, node: Field, *, is_top: bool = False) -> None:
    """Kubernetes does not look beneath `additionalProperties`."""
    _check_default(root, node, is_top)
    for child in _child_schemas(node):
        if child.name != "additionalProperties":
            _check_defaults(root, child)


def _check_default(root: Root, node: Field, is_top: bool) -> None:
    if "default" not in node:
        return
    schema = {**node.value, EMBEDDED: True} if is_top else node.value  # The root's default is a whole object.
    holder = compile_part({"type": "object", "properties": {"default": schema}})
    try:
        _, unknown = decode(holder, {"default": node.get("default")})
    except BadRequest as error:
        node["default"].invalid(error.message)
        return
    if unknown and "properties[metadata]" not in node.path:
        node["default"].invalid("must not have unknown fields")
    # As it is written: the defaults of its fields do not make up for what it lacks.
    causes = validate_custom(holder, {"default": node.get("default")})
    root.causes += [cause._replace(field=f"{node.path}.{cause.field}") for cause in causes]
