"""The fields that the page shows of each object. Nothing else is sent, so no Secret or environment variable leaks."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from minikube.api import pods, quantity
from minikube.api.meta import annotations_of, condition_of, controller_of, is_deleting, is_true, key_of
from minikube.api.readiness import replicas_of
from minikube.api.resource import Object
from minikube.api.well_known import REVISION
from minikube.diagnose import Finding
from minikube.diagnose.view import last_seen, parse_time

if TYPE_CHECKING:
    from minikube.api.types.core import Event, Node, Pod

Row = dict[str, Any]

STARTING = ("Pending", "ContainerCreating", "PodInitializing", "Running", "SchedulingGated", "NotReady")


def identity(obj: Object) -> str:
    return "/".join((obj["kind"], *key_of(obj)))


def _named(obj: Object) -> Row:
    namespace, name = key_of(obj)
    created = parse_time(obj["metadata"].get("creationTimestamp"))
    return {"kind": obj["kind"], "namespace": namespace, "name": name, "created": created}


def of_node(node: Node) -> Row:
    ready, cordoned = is_true(node, "Ready"), node.get("spec", {}).get("unschedulable")
    status, tone = ("NotReady", "bad") if not ready else ("Cordoned", "busy") if cordoned else ("Ready", "good")
    allocatable = node.get("status", {}).get("allocatable", {})
    capacity = {
        "cpu": quantity.milli(allocatable.get("cpu", "0")) / 1000,
        "memory": quantity.value(allocatable.get("memory", "0")),
    }
    return {**_named(node), "status": status, "tone": tone, **capacity}


def of_pod(pod: Pod) -> Row:
    text, status = pods.status_text(pod), pod.get("status", {})
    if is_deleting(pod) or pods.phase(pod) == "Succeeded":
        tone = "idle"
    elif pods.is_ready(pod):
        tone = "good"
    else:
        tone = "busy" if text in STARTING or (text.startswith("Init:") and "/" in text) else "bad"
    return {
        **_named(pod),
        "status": "Not ready" if (text, tone) == ("Running", "busy") else text,
        "tone": tone,
        "node": pod["spec"].get("nodeName", ""),
        "ip": status.get("podIP", ""),
        "restarts": sum(each["restartCount"] for each in status.get("containerStatuses", ())),
    }


def of_workload(workload: Object) -> Row | None:
    """None for one that is shown through its owner."""
    spec, kind = workload["spec"], workload["kind"]
    if kind in ("ReplicaSet", "Job") and (controller_of(workload) or {}).get("kind") in ("Deployment", "CronJob"):
        return None
    template = (spec["jobTemplate"]["spec"] if kind == "CronJob" else spec)["template"]
    return {
        **_named(workload),
        "images": list(dict.fromkeys(container.get("image", "") for container in template["spec"]["containers"])),
        **{"Job": _job, "CronJob": _cron_job}.get(kind, _rollout)(workload),
    }


def _rollout(workload: Object) -> Row:
    replicas = replicas_of(workload)
    wanted, ready = replicas.desired, replicas.ready
    progress = condition_of(workload, "Progressing") or {}
    if progress.get("status") == "False" or is_true(workload, "ReplicaFailure"):
        status, tone = "Stalled", "bad"
    elif workload["spec"].get("paused"):
        status, tone = "Paused", "idle"
    elif replicas.outdated and wanted:
        status, tone = f"Rolling out: {replicas.updated} of {replicas.to_update} updated", "busy"
    elif ready < wanted:
        status, tone = f"{wanted - ready} not ready", "busy"
    else:
        status, tone = ("Up to date", "good") if wanted else ("Scaled to zero", "idle")
    revision = annotations_of(workload).get(REVISION)
    remark = f"revision {revision}" if revision else ""
    return {"status": status, "tone": tone, "wanted": wanted, "ready": ready, "remark": remark}


def _job(job: Object) -> Row:
    outcomes = (("Complete", "good"), ("Failed", "bad"), ("Suspended", "idle"))
    status, tone = next((each for each in outcomes if is_true(job, each[0])), ("Running", "busy"))
    done = (job.get("status") or {}).get("succeeded", 0)
    return {"status": status, "tone": tone, "wanted": job["spec"].get("completions", 1), "ready": done}


def _cron_job(cron_job: Object) -> Row:
    spec, running = cron_job["spec"], (cron_job.get("status") or {}).get("active")
    status = "Suspended" if spec.get("suspend") else "Running" if running else "Scheduled"
    return {"status": status, "tone": "busy" if running else "idle", "remark": spec["schedule"]}


def of_event(event: Event) -> Row:
    about = event["involvedObject"]
    return {
        "kind": about.get("kind", ""),
        "namespace": about.get("namespace", ""),
        "name": about.get("name", ""),
        "reason": event.get("reason", ""),
        "message": event.get("message", ""),
        "count": event.get("count", 1),
        "time": last_seen(event),
        "order": int(event["metadata"]["resourceVersion"]),
        "tone": "bad" if event.get("type") == "Warning" else "idle",
    }


def of_finding(finding: Finding) -> Row:
    chain = [{"kind": s.kind, **s.key._asdict(), "state": s.state, "like": s.similar} for s in finding.chain]
    parts = ("cause", "evidence", "fix", "affects", "benign")
    return {"chain": chain, **{part: getattr(finding, part) for part in parts}}


def of_usage(metrics: Object) -> tuple[float, int]:
    """Cores and bytes, of a node or a pod."""
    parts = [part["usage"] for part in metrics.get("containers", [metrics])]
    cores = float(sum(quantity.parse(part["cpu"]) for part in parts))
    return round(cores, 4), sum(quantity.value(part["memory"]) for part in parts)
