"""The `scale` subresource: the replica count of any kind that has one, in one shape."""

from collections.abc import Callable
from typing import Any

from minikube.api import jsonpath, selectors
from minikube.api.errors import Cause, Conflict, Invalid
from minikube.api.patch import merge_patch
from minikube.api.resources import REPLICATION_CONTROLLERS
from minikube.api.schema import schema_of_kind
from minikube.apiserver.registry import drafts, patching, writes
from minikube.apiserver.registry.catalog import Served
from minikube.apiserver.registry.request import Options, Target
from minikube.apiserver.registry.state import Registry
from minikube.client.protocol import PatchType
from minikube.store.protocol import Record

Json = dict[str, Any]

API_VERSION, KIND = "autoscaling/v1", "Scale"
USUAL_PATHS = {"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"}
SHOWN_METADATA = ("name", "namespace", "uid", "resourceVersion", "creationTimestamp")


def scale_of(served: Served, obj: Json) -> Json:
    def read(path: str) -> Any:
        return next(iter(jsonpath.find(paths[path], obj)), None) if path in paths else None

    paths = _paths(served)
    if served.definition:
        selector = read("labelSelectorPath")
    elif served.resource == REPLICATION_CONTROLLERS:
        selector = selectors.from_labels(obj["spec"].get("selector"))
    else:
        selector = selectors.from_label_selector(obj["spec"].get("selector"))
    wanted = read("specReplicasPath")
    return {
        "kind": KIND,
        "apiVersion": API_VERSION,
        "metadata": {name: obj["metadata"][name] for name in SHOWN_METADATA if name in obj["metadata"]},
        "spec": {"replicas": wanted} if wanted else {},
        "status": {"replicas": read("statusReplicasPath") or 0, **({"selector": str(selector)} if selector else {})},
    }


async def update(registry: Registry, target: Target, sent: Any, options: Options) -> Json:
    return await _rescale(registry, target, lambda _: sent, options)


async def patch(registry: Registry, target: Target, body: Any, how: PatchType, options: Options) -> Json:
    schema = schema_of_kind(API_VERSION, KIND)
    assert schema is not None
    return await _rescale(registry, target, lambda scale: patching.patched(schema, scale, body, how), options)


async def _rescale(registry: Registry, target: Target, change: Callable[[Json], Any], options: Options) -> Json:
    served = target.served

    def edit(record: Record | None) -> tuple[Json, None]:
        assert record is not None
        scale = drafts.decode_as(API_VERSION, KIND, change(scale_of(served, record.object)), options)
        for field in ("uid", "resourceVersion"):
            if scale["metadata"].get(field) not in (None, record.object["metadata"][field]):
                raise Conflict.of(target.resource, target.key.name)
        replicas: Any = scale.get("spec", {}).get("replicas", 0)
        if replicas < 0:
            why = f"Invalid value: {replicas}: must be greater than or equal to 0"
            raise Invalid.of(KIND, "autoscaling", target.key.name, [Cause("FieldValueInvalid", "spec.replicas", why)])
        for step in reversed(_paths(served)["specReplicasPath"].split(".")[1:]):
            replicas = {step: replicas}
        return drafts.draft(target, merge_patch(served.show(record.object), replicas), record.object, options), None

    record, _ = await writes.modify(registry, target, edit, options)
    return scale_of(served, record.object)


def _paths(served: Served) -> dict[str, str]:
    return served.version["subresources"]["scale"] if served.definition else USUAL_PATHS
