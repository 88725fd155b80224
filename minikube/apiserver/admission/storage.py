"""Volumes, claims and attribute classes are kept while in use, and a claim grows only if its class allows it."""

from minikube.api import quantity, volumes
from minikube.api.resources import PERSISTENT_VOLUME_CLAIMS, STORAGE_CLASSES
from minikube.api.well_known import ATTRIBUTES_CLASS_FINALIZER, CLAIM_FINALIZER, VOLUME_FINALIZER
from minikube.apiserver.admission.request import Request, find
from minikube.store.protocol import Store

PROTECTIONS = {
    "persistentvolumes": VOLUME_FINALIZER,
    "persistentvolumeclaims": CLAIM_FINALIZER,
    "volumeattributesclasses.storage.k8s.io": ATTRIBUTES_CLASS_FINALIZER,
}


def protect_while_in_use(request: Request, _store: Store) -> None:
    if request.operation == "CREATE" and (protection := PROTECTIONS.get(request.resource.name)):
        finalizers = request.object["metadata"].setdefault("finalizers", [])
        if protection not in finalizers:
            finalizers.append(protection)


def allow_resize(request: Request, store: Store) -> None:
    if not (request.old and request.writes(PERSISTENT_VOLUME_CLAIMS)):
        return
    size, was = (quantity.parse(c["spec"]["resources"]["requests"]["storage"]) for c in (request.object, request.old))
    storage_class = find(store, STORAGE_CLASSES, volumes.class_name(request.old)) or {}
    if size > was and not storage_class.get("allowVolumeExpansion"):
        raise request.forbidden(
            "only dynamically provisioned pvc can be resized and the storageclass that provisions the pvc "
            "must support resize"
        )
