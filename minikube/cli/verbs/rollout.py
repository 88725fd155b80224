"""rollout: status, history, undo, restart, pause and resume."""

from typing import Any

import click

from minikube.api import clock, readiness
from minikube.api.errors import MkubeError
from minikube.api.meta import annotations_of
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
                if state["spec"].get("updateStrategy", {}).get("type") == "OnDelete":
                    raise MkubeError("rollout status is only available for RollingUpdate strategy type")
                message, complete, failed = readiness.rollout_status(state)
                if failed:
                    raise MkubeError(message)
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
