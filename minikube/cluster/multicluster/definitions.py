"""The CustomResourceDefinitions of ServiceExport and ServiceImport."""

import asyncio
from contextlib import suppress

from minikube.api.errors import AlreadyExists, MkubeError
from minikube.api.meta import is_true
from minikube.api.multicluster import GROUP, SERVICE_EXPORTS, SERVICE_IMPORTS
from minikube.api.resource import Key, Object, Resource
from minikube.api.resources import CUSTOM_RESOURCE_DEFINITIONS
from minikube.client.context import Context
from minikube.client.informer import Informer

STRING, INTEGER = {"type": "string"}, {"type": "integer", "format": "int32"}
STRING_MAP = {"type": "object", "additionalProperties": STRING}


def _object(*required: str, **properties: Object) -> Object:
    return {"type": "object", "properties": properties} | ({"required": list(required)} if required else {})


def _array(items: Object, key: str = "") -> Object:
    keyed = {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": [key]} if key else {}
    return {"type": "array", "items": items, **keyed}


def _definition(resource: Resource[Object], spec: Object, status: Object, columns: dict[str, str]) -> Object:
    shown = [{"name": name, "type": "string", "jsonPath": path} for name, path in columns.items()]
    version = {
        "name": resource.version,
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "schema": {"openAPIV3Schema": _object(spec=spec, status=status)},
        "additionalPrinterColumns": [
            *shown,
            {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
        ],
    }
    names = {"plural": resource.plural, "kind": resource.kind, "shortNames": list(resource.short_names)}
    return {
        "metadata": {"name": resource.name},
        "spec": {"group": GROUP, "scope": "Namespaced", "names": names, "versions": [version]},
    }


CONDITION = _object(
    "type",
    "status",
    type=STRING,
    status={**STRING, "enum": ["True", "False", "Unknown"]},
    reason=STRING,
    message=STRING,
    lastTransitionTime={**STRING, "format": "date-time"},
    observedGeneration={"type": "integer", "format": "int64"},
)
DEFINITIONS = {
    SERVICE_EXPORTS: _definition(
        SERVICE_EXPORTS,
        _object(exportedLabels=STRING_MAP, exportedAnnotations=STRING_MAP),
        _object(conditions=_array(CONDITION, "type")),
        {name: f'.status.conditions[?(@.type=="{name}")].status' for name in ("Valid", "Ready", "Conflict")},
    ),
    SERVICE_IMPORTS: _definition(
        SERVICE_IMPORTS,
        _object(
            "type",
            "ports",
            type={**STRING, "enum": ["ClusterSetIP", "Headless"]},
            ports=_array(_object("port", name=STRING, protocol=STRING, appProtocol=STRING, port=INTEGER)),
            ips={**_array(STRING), "maxItems": 2},
            ipFamilies={**_array(STRING), "maxItems": 2},
            sessionAffinity=STRING,
            sessionAffinityConfig=_object(clientIP=_object(timeoutSeconds=INTEGER)),
            internalTrafficPolicy=STRING,
            trafficDistribution=STRING,
        ),
        _object(clusters=_array(_object("cluster", cluster=STRING), "cluster"), conditions=_array(CONDITION, "type")),
        {"Type": ".spec.type", "IP": ".spec.ips"},
    ),
}


async def install(context: Context) -> None:
    """Returns once both kinds are served. A copy that the user has installed is left as it is."""
    existing: Informer[Object] = await context.informer(CUSTOM_RESOURCE_DEFINITIONS)  # type: ignore[arg-type]
    for resource, definition in DEFINITIONS.items():
        while not ((found := existing.get(Key("", resource.name))) and is_true(found, "Established")):
            if found is None:
                with suppress(AlreadyExists):
                    await context.client.create(existing.resource, definition)
            await asyncio.sleep(0.1)
        if not any(each["name"] == resource.version and each["served"] for each in found["spec"]["versions"]):
            raise MkubeError(f"the CRD {resource.name} does not serve {resource.version}; make it do so, or delete it")
