"""A custom kind, for tests in which any will do."""

from minikube.api.resource import Resource

WIDGETS = Resource("example.com/v1", "widgets", "Widget")
WIDGET_DEFINITION = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "widgets.example.com"},
    "spec": {
        "group": "example.com",
        "scope": "Namespaced",
        "names": {"plural": "widgets", "kind": "Widget"},
        "versions": [
            {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": {"type": "object"}}}
        ],
    },
}


def definition_of(kind, group, columns=()):
    """Of a kind whose objects may have any fields."""
    plural, schema = f"{kind.lower()}s", {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    spec = {
        "group": group,
        "scope": "Namespaced",
        "names": {"plural": plural, "kind": kind},
        "versions": [{**version, "additionalPrinterColumns": list(columns)}],
    }
    return {**WIDGET_DEFINITION, "metadata": {"name": f"{plural}.{group}"}, "spec": spec}
