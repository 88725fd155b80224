"""Where CEL joins a write: the rules of a definition, and those that it sets for its objects.

CEL is imported only when a schema has a rule.
"""

from __future__ import annotations

import asyncio
from functools import partial
from typing import TYPE_CHECKING

from minikube.api.errors import Cause
from minikube.api.kinds.apiextensions import schemas_with_rules
from minikube.api.resource import Json
from minikube.apiserver.options import Options

if TYPE_CHECKING:
    from minikube.api.cel.rules import RuleTree


async def check_definition(new: Json, old: Json | None) -> list[Cause]:
    """For a definition that is otherwise valid.

    A schema that is stored already passes, so that a definition with a bad rule can still be changed and deleted.
    """
    stored = [version.get("schema", {}).get("openAPIV3Schema") for version in old["spec"]["versions"]] if old else []
    if changed := {path: schema for path, schema in schemas_with_rules(new).items() if schema not in stored}:
        return await asyncio.to_thread(_check_schemas, changed)
    return []


def _check_schemas(schemas: dict[str, Json]) -> list[Cause]:
    from minikube.api.cel.definitions import check_rules

    return [cause for path, schema in schemas.items() for cause in check_rules(schema, path)]


async def check_object(
    tree: RuleTree, new: Json, old: Json | None, found: list[Cause], options: Options
) -> list[Cause]:
    """More causes, after those `found` by its schema."""
    from minikube.api.cel import rules, run

    if any(cause.reason in rules.BLOCKING for cause in found):
        return [rules.NOT_CHECKED]
    causes, warnings = await run(partial(rules.validate, tree, new, old))
    options.warnings += warnings if options.wants_warnings else ()
    return causes
