"""Why something that was deleted is still there."""

from minikube.api import clock, pods
from minikube.api.meta import is_true, key_of
from minikube.api.resource import Object
from minikube.api.resources import PODS
from minikube.api.well_known import CLAIM_FINALIZER, JOB_FINALIZER, VOLUME_FINALIZER
from minikube.diagnose.finding import Finding, command, listed
from minikube.diagnose.view import ClusterView, is_recent, parse_time

# The cluster's own controllers remove these, once what they wait for has gone.
BUILT_IN_FINALIZERS = (
    "foregroundDeletion",
    "orphan",
    JOB_FINALIZER,
    CLAIM_FINALIZER,
    VOLUME_FINALIZER,
    "customresourcecleanup.apiextensions.k8s.io",
)


async def why_terminating(view: ClusterView, obj: Object) -> Finding:
    metadata = obj["metadata"]
    finalizers, due = metadata.get("finalizers") or (), metadata["deletionTimestamp"]
    if foreign := [name for name in finalizers if name not in BUILT_IN_FINALIZERS]:
        patch = """-p '{"metadata":{"finalizers":null}}'"""
        release = command(f"patch {obj['kind'].lower()} {metadata['name']} --type=merge {patch}", obj)
        return Finding(
            f"its deletion waits for the finalizer {listed(foreign)}, which nothing has removed",
            f"run the controller that owns the finalizer; or skip its clean-up with {release}",
            benign=parse_time(due) > clock.now(),
            origin=metadata["name"],
        )
    if CLAIM_FINALIZER in finalizers and (users := await _users(view, obj)):
        cause = f"the finalizer kubernetes.io/pvc-protection keeps it while it is used by {listed(users)}"
        return Finding(cause, "delete those pods, or what makes them")
    if VOLUME_FINALIZER in finalizers and (claim := obj["spec"].get("claimRef")):
        cause = "the finalizer kubernetes.io/pv-protection keeps it while it is bound"
        return Finding(cause, f"delete the claim {claim.get('namespace')}/{claim.get('name')}", origin=metadata["name"])
    if finalizers:
        cause = f"its deletion waits for the finalizer {listed(finalizers)}"
        return Finding(cause, "wait for what depends on it to go", benign=is_recent(due))
    if obj["kind"] == "Namespace":
        conditions = obj.get("status", {}).get("conditions", ())
        left = tuple(each.get("message", "") for each in conditions if each["status"] == "True")
        fix = f"wait for it to be emptied; `mkube get all -n {metadata['name']}` shows most of what is left"
        if is_true(obj, "NamespaceDeletionDiscoveryFailure"):
            fix = "repair or delete the APIService that `mkube get apiservices` shows as unavailable"
        return Finding("its contents are being deleted", fix, left, benign=is_recent(due), origin=metadata["name"])
    if obj["kind"] == "Pod" and (problem := await view.message(obj, "FailedUnmount")):
        return Finding(problem, "run or repair the volume's CSI driver on its node")
    return Finding("it is being deleted", "wait for it to stop", benign=is_recent(due))


async def _users(view: ClusterView, claim: Object) -> list[str]:
    return [
        f"pod/{key_of(pod).name}"
        for pod in await view.in_namespace_of(claim, PODS)
        if key_of(claim).name in pods.claim_names(pod).values() and pods.is_active(pod)
    ]
