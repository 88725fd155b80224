"""Short spellings of the nodes, pods and volumes that the scheduler's and the cluster controllers' tests need."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing

from minikube.api.meta import condition_of
from minikube.api.resource import Key
from minikube.api.resources import EVENTS, PODS
from minikube.client.protocol import EVERYTHING

HOSTNAME, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


def key(name):
    return Key("default", name)


def node(name, labels=None, *, cpu="4", pods="110", **spec):
    room = {"cpu": cpu, "memory": "8Gi", "pods": pods}
    return {
        "metadata": {"name": name, "labels": {HOSTNAME: name, **(labels or {})}},
        "spec": spec,
        "status": {"capacity": room, "allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]},
    }


def pod(name, labels=None, *, cpu=None, claim=None, owner=None, namespace="default", **spec):
    container = {"name": "app", "image": "busybox", "imagePullPolicy": "IfNotPresent", "command": ["sleep", "3600"]}
    metadata = {"namespace": namespace, "name": name, "labels": labels or {}}
    if cpu:
        container["resources"] = {"requests": {"cpu": cpu}}
    if claim:
        container["volumeMounts"] = [{"name": "data", "mountPath": "/data"}]
        spec["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]
    if owner:
        reference = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": owner, "uid": owner, "controller": True}
        metadata["ownerReferences"] = [reference]
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [container], **spec}}


def term(app, topology=HOSTNAME, **more):
    return {"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": topology, **more}


def claim(name, size="1Gi", *, modes=("ReadWriteOnce",), namespace="default", **spec):
    return {
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {"namespace": namespace, "name": name},
        "spec": {"accessModes": list(modes), "resources": {"requests": {"storage": size}}, **spec},
    }


def volume(name, size="1Gi", *, modes=("ReadWriteOnce",), on=None, **spec):
    if on:
        only = {"matchExpressions": [{"key": HOSTNAME, "operator": "In", "values": [on]}]}
        spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": [only]}}
    return {
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": {"name": name},
        "spec": {"accessModes": list(modes), "capacity": {"storage": size}, "hostPath": {"path": "/nowhere"}, **spec},
    }


async def settle():
    """On virtual time, a second passes only once everything that can happen has happened."""
    await asyncio.sleep(1)


async def names(api, resource):
    return sorted(obj["metadata"]["name"] for obj in (await api.list(resource)).items)


async def events(api, reason):
    return [event["message"] for event in (await api.list(EVENTS)).items if event["reason"] == reason]


async def placement(api):
    return {each["metadata"]["name"]: each["spec"].get("nodeName") for each in (await api.list(PODS)).items}


async def why_pending(api, name):
    return condition_of(await api.get(PODS, key(name)), "PodScheduled")["message"]


class Lagging:
    """A client whose watches run late."""

    def __init__(self, client, seconds):
        self._client = client
        self._seconds = seconds

    def __getattr__(self, name):
        return getattr(self._client, name)

    async def watch(self, resource, scope=EVERYTHING, *, since) -> AsyncGenerator:
        async with aclosing(self._client.watch(resource, scope, since=since)) as changes:
            async for change in changes:
                await asyncio.sleep(self._seconds)
                yield change
