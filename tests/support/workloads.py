"""Manifests of workloads, a client whose watches lag, and a stage on which a test plays the kubelet."""

import asyncio
from contextlib import aclosing
from dataclasses import dataclass

from minikube.api import clock
from minikube.api.errors import NotFound
from minikube.api.meta import controller_of, key_of
from minikube.api.resource import Key
from minikube.api.resources import BUILT_IN, EVENTS, PODS
from minikube.client.protocol import EVERYTHING, Scope

RESOURCE_OF = {(resource.api_version, resource.kind): resource for resource in BUILT_IN}


def template(app="web", version="1", **spec):
    container = {
        "name": "main",
        "image": "busybox",
        "imagePullPolicy": "IfNotPresent",
        "command": ["sleep", "3600"],
        "env": [{"name": "VERSION", "value": version}],
    }
    return {
        "metadata": {"labels": {"app": app}},
        "spec": {"containers": [container], "terminationGracePeriodSeconds": 1, **spec},
    }


def version_of(pod):
    return pod["spec"]["containers"][0]["env"][0]["value"]


def workload(kind, name="web", **spec):
    """A Deployment, ReplicaSet, StatefulSet or DaemonSet."""
    spec = {"selector": {"matchLabels": {"app": name}}, "template": template(name), **spec}
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def job(name="work", *, script="true", restart="Never", **spec):
    pod = template(name, restartPolicy=restart)
    pod["spec"]["containers"][0]["command"] = ["sh", "-c", script]
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": {"template": pod, **spec}}


def bare_pod(name, app="web"):
    pod = template(app)
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, **pod["metadata"]}, "spec": pod["spec"]}


def names(objects):
    return sorted(each["metadata"]["name"] for each in objects)


def conditions(obj):
    return {each["type"]: (each["status"], each["reason"]) for each in obj["status"].get("conditions", ())}


class Lagging:
    """A client whose watches show each change `lag(resource)` seconds late, in order."""

    def __init__(self, client, lag):
        self._client, self._lag = client, lag

    def __getattr__(self, name):
        return getattr(self._client, name)

    async def watch(self, resource, scope=EVERYTHING, *, since):
        held, loop = asyncio.Queue(), asyncio.get_running_loop()

        async def hold():
            try:
                async with aclosing(self._client.watch(resource, scope, since=since)) as events:
                    async for event in events:
                        held.put_nowait((loop.time() + self._lag(resource), event))
            finally:
                held.put_nowait((0, None))

        holder = asyncio.create_task(hold())
        try:
            while (item := await held.get())[1]:
                await asyncio.sleep(item[0] - loop.time())
                yield item[1]
            await holder
        finally:
            holder.cancel()


@dataclass
class Stage:
    """The namespace `default`, on virtual time. Each change is given a moment for the controllers to answer it."""

    api: object
    moment: float = 0.1

    async def settle(self, seconds=0):
        await asyncio.sleep(seconds + self.moment)

    async def add(self, obj):
        resource = resource_of(obj)
        metadata = {"namespace": "default", **obj["metadata"]} if resource.namespaced else obj["metadata"]
        created = await self.api.create(resource, {**obj, "metadata": metadata})
        await self.settle()
        return created

    async def read(self, obj):
        return await self.api.get(resource_of(obj), key_of(obj))

    async def status(self, obj):
        return (await self.read(obj))["status"]

    async def exists(self, obj):
        try:
            return (await self.read(obj))["metadata"]["uid"] == obj["metadata"]["uid"]
        except NotFound:
            return False

    async def patch(self, obj, **parts):
        await self.api.patch(resource_of(obj), key_of(obj), parts)
        await self.settle()

    async def change(self, obj, **spec):
        await self.patch(obj, spec=spec)

    async def delete(self, obj, **options):
        await self.api.delete(resource_of(obj), key_of(obj), **options)
        await self.settle()

    async def all(self, resource, owner=None):
        """By name; those that `owner` controls, if one is given."""
        found = (await self.api.list(resource, Scope("default"))).items
        uid = owner and owner["metadata"]["uid"]
        return sorted((each for each in found if not uid or (controller_of(each) or {}).get("uid") == uid), key=key_of)

    async def pods(self):
        return await self.all(PODS)

    async def pod(self, name):
        return await self.api.get(PODS, Key("default", name))

    async def events(self, obj, reason):
        about = (each for each in await self.all(EVENTS) if each["involvedObject"]["uid"] == obj["metadata"]["uid"])
        return [event["message"] for event in about if event["reason"] == reason]

    async def report(self, pods, **status):
        for pod in pods:
            await self.api.patch(PODS, key_of(pod), {"status": status}, subresource="status")
        await self.settle()

    async def make_ready(self, *pods):
        """These, or else all that are waiting."""
        pods = pods or [pod for pod in await self.pods() if pod["status"]["phase"] == "Pending"]
        ready = {"type": "Ready", "status": "True", "lastTransitionTime": clock.timestamp()}
        await self.report(pods, phase="Running", startTime=clock.timestamp(), conditions=[ready])

    async def finish(self, *pods, code=0, conditions=()):
        state = {"terminated": {"exitCode": code, "finishedAt": clock.timestamp()}}
        main = {"name": "main", "image": "busybox", "imageID": "", "ready": False, "restartCount": 0, "state": state}
        phase = "Failed" if code else "Succeeded"
        await self.report(pods, phase=phase, conditions=list(conditions), containerStatuses=[main])


def resource_of(obj):
    return RESOURCE_OF[obj["apiVersion"], obj["kind"]]
