"""One call of a conversion webhook, with Kubernetes' checks on the reply and its messages."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import orjson

from minikube.api import names
from minikube.api.errors import ApiError
from minikube.api.resource import Json
from minikube.api.validation.metadata import MAX_ANNOTATION_BYTES
from minikube.apiserver.outbound import CallFailed, Outbound

SECONDS = 30
KIND = "ConversionReview"
IDENTITY = {"name": "name", "namespace": "namespace", "uid": "UID"}


class InvalidReply(Exception):
    pass


async def call(outbound: Outbound, webhook: Json, objects: Sequence[Json], version: str) -> list[Json]:
    """The objects at `version`, not yet pruned. Of their metadata, a webhook changes only labels and annotations."""
    convert = partial(_convert, outbound, webhook, objects, version)
    with outbound.calls.observing(webhook, repeat=convert):
        return await convert()


async def _convert(outbound: Outbound, webhook: Json, objects: Sequence[Json], version: str) -> list[Json]:
    is_list = len(objects) > 1
    subject = f"conversion webhook for {objects[0]['apiVersion']}, Kind={objects[0]['kind']}{'List' * is_list}"
    review_version = next(each for each in webhook["conversionReviewVersions"] if each in ("v1", "v1beta1"))
    review = {
        "kind": KIND,
        "apiVersion": f"apiextensions.k8s.io/{review_version}",
        "request": {"uid": names.uid(), "desiredAPIVersion": version, "objects": objects},
    }
    try:
        reply = await outbound.remote(webhook["clientConfig"]).post(orjson.dumps(review), SECONDS)
        converted = _converted_objects(review, reply)
    except (CallFailed, InvalidReply) as error:
        raise ApiError(f"{subject} failed: {error}") from None
    if len(converted) != len(objects):
        raise ApiError(f"{subject} returned {len(converted)} objects, expected {len(objects)}")
    result = []
    for index, (original, obj) in enumerate(zip(objects, converted, strict=True)):
        of_list = f"invalid converted object at index {index}" if is_list else ""
        if fault := _type_fault(original, obj, version):
            raise ApiError(f"{subject} returned {of_list or 'invalid object at index 0'}: {fault}")
        if fault := _identity_fault(original, obj):
            raise ApiError(f"{subject} returned {of_list or 'invalid object'}: {fault}")
        try:
            result.append({**obj, "metadata": _metadata(original["metadata"], _part(obj, "metadata"))})
        except InvalidReply as error:
            place = f" in object at index {index}" if is_list else ""
            raise ApiError(f"{subject} returned invalid metadata{place}: {error}") from None
    return result


def _part(value: Any, name: str) -> Json:
    part = value.get(name) if isinstance(value, dict) else None
    return part if isinstance(part, dict) else {}


def _converted_objects(review: Json, reply: Any) -> list[Json]:
    if not isinstance(reply, dict):
        raise InvalidReply(f"the response is not a {KIND} object")
    response, is_v1 = _part(reply, "response"), review["apiVersion"].endswith("/v1")
    if is_v1 and (reply.get("apiVersion"), reply.get("kind")) != (review["apiVersion"], KIND):
        got = f"{reply.get('apiVersion') or '/'}, Kind={reply.get('kind', '')}"
        raise InvalidReply(f"expected webhook response of {review['apiVersion']}, Kind={KIND}, got {got}")
    if reply.get("response") is None:
        raise InvalidReply("no response provided")
    if is_v1 and response.get("uid") != (uid := review["request"]["uid"]):
        raise InvalidReply(f'expected response.uid="{uid}", got "{response.get("uid", "")}"')
    result = _part(response, "result")
    if (status := result.get("status", "")) != "Success":
        raise InvalidReply(result.get("message") or f"response.result.status was '{status}', not 'Success'")
    objects = response.get("convertedObjects") or []
    if not isinstance(objects, list) or not all(isinstance(obj, dict) for obj in objects):
        raise InvalidReply("response.convertedObjects is not a list of objects")
    return objects


def _type_fault(original: Json, obj: Json, version: str) -> str | None:
    if obj.get("apiVersion") != version:
        return f"invalid groupVersion (expected {version}, received {obj.get('apiVersion', '')})"
    if obj.get("kind") != original["kind"]:
        return f"invalid kind (expected {original['kind']}, received {obj.get('kind', '')})"
    return None


def _identity_fault(original: Json, obj: Json) -> str | None:
    for field, word in IDENTITY.items():
        before, after = original["metadata"].get(field, ""), _part(obj, "metadata").get(field) or ""
        if before != after:
            return f"must have the same {word}: {before} != {after}"
    return None


def _metadata(original: Json, converted: Json) -> Json:
    metadata = dict(original)
    for field in ("labels", "annotations"):
        entries = converted.get(field) or {}
        if entries == original.get(field, {}):
            continue
        if not isinstance(entries, dict) or not all(isinstance(value, str) for value in entries.values()):
            raise InvalidReply(f"invalid metadata.{field} in converted object: must be a map of strings")
        for key, value in entries.items():
            faults = [(key, fault) for fault in names.qualified_name(key if field == "labels" else key.lower())]
            faults += [(value, fault) for fault in names.label_value(value)] if field == "labels" else []
            if faults:
                raise InvalidReply(f'metadata.{field}: Invalid value: "{faults[0][0]}": {faults[0][1]}')
        if field == "annotations" and sum(len((k + v).encode()) for k, v in entries.items()) > MAX_ANNOTATION_BYTES:
            raise InvalidReply(f"metadata.annotations: Too long: may not be more than {MAX_ANNOTATION_BYTES} bytes")
        metadata[field] = entries
        if not entries:
            del metadata[field]
    return metadata
