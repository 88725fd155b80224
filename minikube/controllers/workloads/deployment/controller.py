"""Carries out a Deployment's plan, one step in each reconcile. A step changes a ReplicaSet, which triggers the next."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from minikube.api import clock
from minikube.api.errors import AlreadyExists, ApiError
from minikube.api.meta import annotations_of, is_deleting, key_of
from minikube.api.pods import is_finished
from minikube.api.resource import Key
from minikube.api.resources import DEPLOYMENTS, PODS, REPLICA_SETS
from minikube.api.well_known import REVISION
from minikube.client.context import Context
from minikube.client.events import Recorder
from minikube.client.loop import controller_key
from minikube.controllers.workloads.cache import CachedWriter, cached_writer, slow_start_batches
from minikube.controllers.workloads.deployment import plan
from minikube.controllers.workloads.deployment.replica_sets import (
    ReplicaSets,
    has_template_of,
    is_rolling,
    new_replica_set,
    promoted,
    resized,
    split_new_and_old,
)
from minikube.controllers.workloads.deployment.status import deadline_of, is_complete, refused, status_of
from minikube.controllers.workloads.history import is_claimable
from minikube.controllers.workloads.ownership import claim, controlled, workload_loop

if TYPE_CHECKING:
    from minikube.api.types.apps import Deployment, DeploymentStatus, ReplicaSet
    from minikube.api.types.core import Pod

replica_set_of, deployment_of = controller_key(REPLICA_SETS), controller_key(DEPLOYMENTS)


async def run(context: Context) -> None:
    deployments, replica_sets = await cached_writer(context, DEPLOYMENTS), await cached_writer(context, REPLICA_SETS)
    controller = DeploymentController(deployments, replica_sets, await cached_writer(context, PODS), context.events)
    loop = workload_loop(context, deployments, replica_sets, controller.reconcile)
    loop.follow_changes(controller.pods.informer, controller.waiting_for, if_any=deployments.informer)
    await loop.run()


@dataclass(frozen=True)
class DeploymentController:
    deployments: CachedWriter[Deployment]
    replica_sets: CachedWriter[ReplicaSet]
    pods: CachedWriter[Pod]
    events: Recorder

    def waiting_for(self, old: Pod | None, new: Pod | None) -> Iterable[Key]:
        """The Deployment with the Recreate strategy, if any, that loses a pod by this change."""
        if old is None or (new is not None and not is_finished(new)):
            return ()
        replica_sets = filter(None, map(self.replica_sets.informer.get, replica_set_of(old)))
        deployments = (self.deployments.informer.get(key) for each in replica_sets for key in deployment_of(each))
        return [key_of(each) for each in deployments if each and not is_rolling(each)]

    async def reconcile(self, deployment: Deployment) -> float | None:
        sets = split_new_and_old(deployment, await claim(self.deployments, deployment, self.replica_sets))
        had_new = sets.new is not None
        if not is_deleting(deployment):
            await self._step(deployment, sets)
            sets = split_new_and_old(deployment, controlled(deployment, self.replica_sets))
        status = status_of(deployment, sets, clock.now(), created=not had_new)
        await self._report(deployment, sets.new, status)
        if deployment["spec"].get("paused") or is_complete(deployment, status):
            await slow_start_batches(self.replica_sets.delete, plan.expired(deployment, sets))
        return deadline_of(deployment, status)

    async def _step(self, deployment: Deployment, sets: ReplicaSets) -> None:
        if sets.new and (latest := promoted(deployment, sets.new, sets.old)) != sets.new:
            sets = ReplicaSets(await self.replica_sets.update(latest), sets.old)
        if deployment["spec"].get("paused") or plan.was_scaled(deployment, sets):
            await self._resize(deployment, plan.scaling(deployment, sets))
            return
        new = sets.new or promoted(deployment, new_replica_set(deployment), sets.old)
        old_pods = any(not is_finished(pod) for each in sets.old for pod in controlled(each, self.pods))
        steps = plan.rollout(deployment, new, sets.old, old_pods=old_pods)
        if sets.new is None:
            size = next((step.replicas for step in steps if step.replica_set is new), None)
            if size is not None or is_rolling(deployment):
                await self._create(deployment, resized(deployment, new, size or 0))
                return
        await self._resize(deployment, steps)

    async def _create(self, deployment: Deployment, new: ReplicaSet) -> None:
        try:
            await self.replica_sets.create(new)
        except AlreadyExists:
            existing = await self.replica_sets.client.get(REPLICA_SETS, key_of(new))
            if not (has_template_of(deployment, existing) and is_claimable(existing, deployment)):
                status = deployment.get("status", {})
                collisions = status.get("collisionCount", 0) + 1
                await self.deployments.set_status(deployment, {**status, "collisionCount": collisions})
            raise
        except ApiError as error:
            message = f'Failed to create new replica set "{new["metadata"]["name"]}": {error}'
            self.events.warning(deployment, "ReplicaSetCreateError", message)
            await self.deployments.set_status(deployment, refused(deployment, message, clock.now()))
            raise
        self._record_scaling(deployment, new, before=0)

    async def _resize(self, deployment: Deployment, steps: Iterable[plan.NewSize]) -> None:
        for replica_set, replicas in steps:
            if (changed := resized(deployment, replica_set, replicas)) != replica_set:
                await self.replica_sets.update(changed)
                self._record_scaling(deployment, changed, before=replica_set["spec"]["replicas"])

    def _record_scaling(self, deployment: Deployment, replica_set: ReplicaSet, before: int) -> None:
        name, after = replica_set["metadata"]["name"], replica_set["spec"]["replicas"]
        if after != before:
            message = f"Scaled {'up' if after > before else 'down'} replica set {name} from {before} to {after}"
            self.events.normal(deployment, "ScalingReplicaSet", message)

    async def _report(self, deployment: Deployment, new: ReplicaSet | None, status: DeploymentStatus) -> None:
        reported: Deployment = {**deployment, "status": status}
        if new and REVISION in annotations_of(new):
            # It goes with the status, because any other change to an annotation would raise the generation.
            annotations = {**annotations_of(deployment), REVISION: annotations_of(new)[REVISION]}
            reported["metadata"] = {**deployment["metadata"], "annotations": annotations}
        if reported != deployment:
            await self.deployments.update(reported, subresource="status")
