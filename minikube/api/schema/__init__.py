"""One schema tree for built-in and custom kinds, and what reads it: decoding, pruning and validation."""

from minikube.api.schema.built_in import schema_for, schema_of_kind
from minikube.api.schema.custom import custom_schema
from minikube.api.schema.decoding import decode
from minikube.api.schema.protobuf import decode_protobuf
from minikube.api.schema.structural import check_structural, has_rules, string_formats
from minikube.api.schema.tree import Schema
from minikube.api.schema.validation import validate_custom

__all__ = [
    "Schema",
    "check_structural",
    "custom_schema",
    "decode",
    "decode_protobuf",
    "has_rules",
    "schema_for",
    "schema_of_kind",
    "string_formats",
    "validate_custom",
]
