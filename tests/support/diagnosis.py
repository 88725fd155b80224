"""A cluster whose statuses a test writes itself, and the two verdicts of `why` on it."""

from dataclasses import dataclass

from minikube.api import resources as kinds
from minikube.api.meta import controlled_by, key_of
from minikube.diagnose import report, why, why_each, why_object
from tests.support.workloads import workload

READY = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}


def main_container(**fields):
    return {"name": "main", "image": "busybox", "imageID": "", "ready": False, "restartCount": 0, **fields}


def waiting(reason, message=""):
    return {"containerStatuses": [main_container(state={"waiting": {"reason": reason, "message": message}})]}


CRASHED = {"phase": "Running", "containerStatuses": [main_container(state={"terminated": {"exitCode": 2}})]}


@dataclass
class Scene:
    api: object

    async def make(self, resource, name, *, status=None, namespace="default", metadata=None, **fields):
        place = {"namespace": namespace} if resource.namespaced else {}
        made = await self.api.create(resource, {"metadata": {"name": name, **place, **(metadata or {})}, **fields})
        return await self.report(resource, made, status) if status else made

    async def report(self, resource, obj, status):
        return await self.api.patch(resource, key_of(obj), {"status": status}, subresource="status")

    async def node(self, name="up", **status):
        return await self.make(kinds.NODES, name, status={"conditions": READY["conditions"], **status})

    async def pod(self, name, status=READY, *, app=None, owner=None, namespace="default", container=None, **spec):
        metadata = {"labels": {"app": app or name}, "ownerReferences": [controlled_by(*owner)] if owner else []}
        spec = {"nodeName": "up", "containers": [{"name": "main", "image": "busybox", **(container or {})}], **spec}
        return await self.make(kinds.PODS, name, status=status, namespace=namespace, metadata=metadata, spec=spec)

    async def service(self, name, port=80, **place):
        spec = {"selector": {"app": name}, "ports": [{"port": port, "targetPort": 8080}]}
        return await self.make(kinds.SERVICES, name, spec=spec, **place)

    async def workload(self, resource, name, replicas=1, *, ready=None, owner=None, **status):
        ready = replicas if ready is None else ready
        counts = {"observedGeneration": 1, "replicas": ready, "readyReplicas": ready, "availableReplicas": ready}
        return await self.make(
            resource,
            name,
            metadata={"ownerReferences": [controlled_by(*owner)]} if owner else {},
            spec=workload(resource.kind, name, replicas=replicas)["spec"],
            status=counts | status,
        )

    async def deployment(self, name, replicas=1, **status):
        """It, and the owner for its pods."""
        made = await self.workload(kinds.DEPLOYMENTS, name, replicas, ready=status.get("ready"))
        own = await self.workload(kinds.REPLICA_SETS, name, replicas, owner=(kinds.DEPLOYMENTS, made), **status)
        return made, (kinds.REPLICA_SETS, own)

    async def survey(self):
        """Its text, once it is seen to hold every cause that naming any one object gives."""
        surveyed = await why(self.api, benign=True)
        resources = [each for each in await self.api.resources() if "rbac" not in each.group and each != kinds.EVENTS]
        subjects = [(each, key_of(obj)) for each in resources for obj in (await self.api.list(each)).items]
        told = {(finding.root, finding.benign) for finding in surveyed}
        async for findings in why_each(self.api, subjects):
            for finding in findings:
                assert {(finding.root, False), (finding.root, finding.benign)} & told, f"missed: {report([finding])}"
        return report(finding for finding in surveyed if not finding.benign)

    async def is_clear(self):
        assert await self.survey() == ""
        assert await why(self.api, "default") == []

    async def finds(self, resource, obj, *parts):
        """Naming it says all the parts, and the survey of the cluster and of its namespace have the same causes."""
        findings = await why_object(self.api, resource, key_of(obj))
        said = report(findings)
        assert findings and all(part in said for part in parts), said
        assert not any(finding.benign or finding.unchecked for finding in findings), said
        for surveyed in (await self.survey(), report(await why(self.api, key_of(obj).namespace))):
            assert all(finding.cause in surveyed for finding in findings), surveyed
        return said
