"""CustomResourceDefinitions made from a schema, for tests of CEL rules."""

import uuid
from contextlib import contextmanager

from tests.support.rest import named
from tests.support.waiting import until

DEFINITIONS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
RULES = "x-kubernetes-validations"


def definition(properties, group="example.com", **root):
    schema = {"openAPIV3Schema": {"type": "object", "properties": properties, **root}}
    version = {"name": "v1", "served": True, "storage": True, "schema": schema}
    if "status" in properties:
        version["subresources"] = {"status": {}}
    names = {"plural": "things", "kind": "Thing"}
    spec = {"group": group, "scope": "Namespaced", "names": names, "versions": [version]}
    return named(f"things.{group}", apiVersion="apiextensions.k8s.io/v1", kind="CustomResourceDefinition", spec=spec)


def causes(reply):
    assert reply.status_code in (200, 201, 422), reply.text
    found = reply.json()["details"]["causes"] if reply.status_code == 422 else ()
    return [f"{cause['field']}: {cause['message']}" for cause in found]


def refusals(rest, properties):
    """What is wrong with a definition, with the paths shortened."""
    found = causes(rest.send("POST", DEFINITIONS, definition(properties), dryRun="All"))
    return [cause.replace("spec.validation.openAPIV3Schema.", "").replace(RULES, "rules") for cause in found]


class Things:
    def __init__(self, rest, group):
        self.rest, self.group, self.path = rest, group, f"{group}/v1:things"

    def create(self, name="a", **fields):
        return self.rest.send("POST", self.path, named(name, apiVersion=f"{self.group}/v1", kind="Thing", **fields))

    def patch(self, path="a", **fields):
        headers = {"Content-Type": "application/merge-patch+json"}
        return self.rest.send("PATCH", f"{self.path}/{path}", fields, headers=headers)

    def redefine(self, properties):
        self.rest.patch(f"{DEFINITIONS}/things.{self.group}", definition(properties, self.group))


@contextmanager
def served(rest, properties, **root):
    things = Things(rest, f"g{uuid.uuid4().hex[:8]}.example.com")
    rest.post(DEFINITIONS, definition(properties, things.group, **root))
    try:
        until(lambda: rest.send("GET", things.path).status_code == 200)
        yield things
    finally:
        rest.delete(f"{DEFINITIONS}/things.{things.group}")
