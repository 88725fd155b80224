"""A custom kind, for tests in which any will do."""

from minikube.api.resource import Resource
from minikube.api.resources import CUSTOM_RESOURCE_DEFINITIONS

WIDGETS = Resource("example.com/v1", "widgets", "Widget")


async def define_widgets(api):
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": {"type": "object"}}}
    spec = {
        "group": "example.com",
        "scope": "Namespaced",
        "names": {"plural": "widgets", "kind": "Widget"},
        "versions": [version],
    }
    await api.create(CUSTOM_RESOURCE_DEFINITIONS, {"metadata": {"name": WIDGETS.name}, "spec": spec})
