"""rollout: status, history, undo, restart, pause and resume."""

from typing import Any

import click

from minikube.api import clock
from minikube.api.errors import MkubeError
from minikube.api.meta import annotations_of, condition_of
from minikube.api.resource import Object
from minikube.api.resources import CONTROLLER_REVISIONS, DAEMON_SETS, DEPLOYMENTS, REPLICA_SETS, STATEFUL_SETS
from minikube.api.well_known import REVISION
from minikube.cli.kube.descriptions import layout
from minikube.cli.kube.descriptions.pods import template as describe_template
from minikube.cli.kube.following import deadline, states
from minikube.cli.kube.options import choosing, connected
from minikube.cli.kube.session import Session
from minikube.cli.kube.targets import Choice, Target, say_none_found
from minikube.cli.kube.workloads import owned, template_of
from minikube.cli.kube.writing import Writer, writing
from minikube.cli.options import Duration, on_by_default
from minikube.cli.output import print_columns
from minikube.cli.spelling import Verbs

CHANGE_CAUSE = "kubernetes.io/change-cause"

Progress = tuple[str, bool]  # What to say, and whether the rollout is complete.


@click.group(cls=Verbs)
def rollout() -> None:
    """Follow and steer the rollouts of Deployments, DaemonSets and StatefulSets."""


@rollout.command()
@choosing(all_namespaces=False)
@on_by_default("-w", "--watch", help="Wait until it is complete.")
@click.option("--timeout", type=Duration(), default="0", help="Give up after this long.")
@connected
def status(session: Session, choice: Choice, watch: bool, timeout: float) -> None:
    """Show how a rollout goes, until it is complete."""
    with deadline(timeout, "timed out waiting for the condition"):
        for target, _ in _workloads(session, choice):
            said = ""
            for state in states(session, target):
                if state is None:
                    raise MkubeError("object has been deleted")
                message, complete = PROGRESS[target.resource.kind](target.name, state)
                if message != said:
                    click.echo(said := message)
                if complete or not watch:
                    break


@rollout.command()
@choosing(all_namespaces=False)
@click.option("--revision", type=int, help="Show this revision's pod template.")
@connected
def history(session: Session, choice: Choice, revision: int | None) -> None:
    """List a workload's revisions."""
    for target, workload in _workloads(session, choice):
        revisions = _revisions(session, target, workload)
        if revision:
            click.echo(f"{target} with revision #{revision}")
            click.echo(layout.aligned(describe_template(template_of(_chosen(revisions, revision)))))
        else:
            click.echo(f"{target} ")
            causes = [
                [str(number), annotations_of(each).get(CHANGE_CAUSE, "<none>")] for number, each in revisions.items()
            ]
            print_columns([["REVISION", "CHANGE-CAUSE"], *causes], gap=2)
            click.echo()


@rollout.command()
@choosing(all_namespaces=False)
@click.option("--to-revision", type=int, default=0, help="[default: the one before]")
@connected
@writing
def undo(writer: Writer, choice: Choice, to_revision: int) -> None:
    """Go back to an earlier revision."""
    for target, workload in _workloads(writer.session, choice):
        revisions = _revisions(writer.session, target, workload)
        if not to_revision and len(revisions) < 2:
            raise MkubeError(f'no rollout history found for {target.resource.kind.lower()} "{target.name}"')
        if workload["spec"].get("paused"):
            raise MkubeError("you cannot rollback a paused deployment; resume it first with 'mkube rollout resume'")
        number = to_revision or list(revisions)[-2]
        template = template_of(earlier := _chosen(revisions, number))
        if template == workload["spec"]["template"]:
            writer.report(workload, f"skipped rollback (current template already matches revision {number})")
            continue
        annotations = {name: text for name, text in annotations_of(workload).items() if name != CHANGE_CAUSE}
        annotations |= {name: text for name, text in annotations_of(earlier).items() if name == CHANGE_CAUSE}
        patch = [
            {"op": "replace", "path": "/spec/template", "value": template},
            {"op": "add", "path": "/metadata/annotations", "value": annotations},
        ]
        writer.report(writer.patch(target, patch, "json"), "rolled back")


@rollout.command()
@choosing(all_namespaces=False)
@connected
@writing
def restart(writer: Writer, choice: Choice) -> None:
    """Replace every pod, by the workload's own strategy."""
    for target, workload in _workloads(writer.session, choice):
        if workload["spec"].get("paused"):
            raise MkubeError(f"cannot restart the paused {target}; run `mkube rollout resume` first")
        metadata = {"annotations": {"kubectl.kubernetes.io/restartedAt": clock.timestamp()}}
        writer.report(writer.patch(target, {"spec": {"template": {"metadata": metadata}}}), "restarted")


@rollout.command()
@choosing(all_namespaces=False)
@connected
@writing
def pause(writer: Writer, choice: Choice) -> None:
    """Hold a Deployment's changes back."""
    _set_paused(writer, choice, paused=True)


@rollout.command()
@choosing(all_namespaces=False)
@connected
@writing
def resume(writer: Writer, choice: Choice) -> None:
    """Let a paused Deployment go on."""
    _set_paused(writer, choice, paused=False)


def _set_paused(writer: Writer, choice: Choice, *, paused: bool) -> None:
    for target, workload in _workloads(writer.session, choice):
        subject = f'{target.resource.name} "{target.name}"'
        if target.resource != DEPLOYMENTS:
            raise MkubeError(f"{subject} cannot be paused or resumed; only Deployments can")
        if workload["spec"].get("paused", False) == paused:
            raise MkubeError(f"{subject} is {'already' if paused else 'not'} paused")
        writer.report(writer.patch(target, {"spec": {"paused": paused or None}}), "paused" if paused else "resumed")


def _workloads(session: Session, choice: Choice) -> list[tuple[Target, dict[str, Any]]]:
    found = list(choice.objects(session, bare_type=True))
    if not (found or session.failed):
        say_none_found(choice.targets(session, bare_type=True))
    for target, _ in found:
        if target.resource not in (DEPLOYMENTS, DAEMON_SETS, STATEFUL_SETS):
            raise MkubeError(f"{target} has no rollouts; Deployments, DaemonSets and StatefulSets have")
    return found


def _revisions(session: Session, target: Target, workload: Object) -> dict[int, Object]:
    """The oldest first."""
    keeper = REPLICA_SETS if target.resource == DEPLOYMENTS else CONTROLLER_REVISIONS
    kept = owned(session, workload, keeper)
    numbered = {int(each.get("revision") or annotations_of(each).get(REVISION, 0)): each for each in kept}
    return dict(sorted(numbered.items()))


def _chosen(revisions: dict[int, Object], number: int) -> Object:
    if number not in revisions:
        raise MkubeError(f"unable to find specified revision {number} in history")
    return revisions[number]


def _is_observed(workload: Object) -> bool:
    return bool(workload["status"].get("observedGeneration", 0) >= workload["metadata"]["generation"])


def _counts(workload: Object, *names: str) -> list[int]:
    return [workload["status"].get(name, 0) for name in names]


def _require_rolling_update(workload: Object) -> None:
    if workload["spec"]["updateStrategy"]["type"] != "RollingUpdate":
        raise MkubeError("rollout status is only available for RollingUpdate strategy type")


def _deployment_progress(name: str, deployment: Object) -> Progress:
    if not _is_observed(deployment):
        return "Waiting for deployment spec update to be observed...", False
    if (condition_of(deployment, "Progressing") or {}).get("reason") == "ProgressDeadlineExceeded":
        raise MkubeError(f'deployment "{name}" exceeded its progress deadline')
    wanted, waiting = deployment["spec"]["replicas"], f'Waiting for deployment "{name}" rollout to finish:'
    total, updated, available = _counts(deployment, "replicas", "updatedReplicas", "availableReplicas")
    if updated < wanted:
        return f"{waiting} {updated} out of {wanted} new replicas have been updated...", False
    if total > updated:
        return f"{waiting} {total - updated} old replicas are pending termination...", False
    if available < updated:
        return f"{waiting} {available} of {updated} updated replicas are available...", False
    return f'deployment "{name}" successfully rolled out', True


def _daemon_set_progress(name: str, daemon_set: Object) -> Progress:
    _require_rolling_update(daemon_set)
    if not _is_observed(daemon_set):
        return "Waiting for daemon set spec update to be observed...", False
    waiting = f'Waiting for daemon set "{name}" rollout to finish:'
    wanted, updated, available = _counts(
        daemon_set, "desiredNumberScheduled", "updatedNumberScheduled", "numberAvailable"
    )
    if updated < wanted:
        return f"{waiting} {updated} out of {wanted} new pods have been updated...", False
    if available < wanted:
        return f"{waiting} {available} of {wanted} updated pods are available...", False
    return f'daemon set "{name}" successfully rolled out', True


def _stateful_set_progress(_name: str, stateful_set: Object) -> Progress:
    _require_rolling_update(stateful_set)
    if not _is_observed(stateful_set):
        return "Waiting for statefulset spec update to be observed...", False
    spec, (ready, updated) = stateful_set["spec"], _counts(stateful_set, "readyReplicas", "updatedReplicas")
    if ready < spec["replicas"]:
        return f"Waiting for {spec['replicas'] - ready} pods to be ready...", False
    wanted = spec["replicas"] - spec["updateStrategy"].get("rollingUpdate", {}).get("partition", 0)
    if updated < wanted:
        waiting = "Waiting for partitioned roll out to finish:"
        return f"{waiting} {updated} out of {wanted} new pods have been updated...", False
    return f"partitioned roll out complete: {updated} new pods have been updated...", True


PROGRESS = {
    "Deployment": _deployment_progress,
    "DaemonSet": _daemon_set_progress,
    "StatefulSet": _stateful_set_progress,
}
