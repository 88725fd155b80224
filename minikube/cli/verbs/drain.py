"""cordon, uncordon and drain."""

import time
from collections.abc import Iterator
from typing import Any

import click

from minikube.api import pods
from minikube.api.errors import MkubeError, NotFound, TooManyRequests
from minikube.api.meta import controller_of, key_of
from minikube.api.resources import NODES, PODS
from minikube.cli.kube.following import deadline, wait_until_gone
from minikube.cli.kube.session import Command, connected
from minikube.cli.kube.targets import Choice, Target, get
from minikube.cli.kube.writing import Writer, writing
from minikube.cli.options import Duration
from minikube.cli.output import warn

RETRY_SECONDS = 2


def of_nodes(command: Command) -> Command:
    command = click.option("-l", "--selector", "labels", default="", help="Every node with these labels.")(command)
    return click.argument("names", metavar="NODE...", nargs=-1)(command)


@click.command()
@of_nodes
@connected
@writing
def cordon(writer: Writer, names: tuple[str, ...], labels: str) -> None:
    """Keep new pods off nodes."""
    list(_set_unschedulable(writer, names, labels, unschedulable=True))


@click.command()
@of_nodes
@connected
@writing
def uncordon(writer: Writer, names: tuple[str, ...], labels: str) -> None:
    """Let nodes take new pods again."""
    list(_set_unschedulable(writer, names, labels, unschedulable=False))


@click.command()
@of_nodes
@click.option("--ignore-daemonsets", is_flag=True, help="Leave DaemonSets' pods, which would only come back.")
@click.option("--delete-emptydir-data", is_flag=True, help="Go on although pods lose their emptyDir volumes.")
@click.option("--force", is_flag=True, help="Go on although some pods have no controller to replace them.")
@click.option("--disable-eviction", is_flag=True, help="Delete pods in spite of their disruption budgets.")
@click.option("--pod-selector", default="", help="Only the pods with these labels.")
@click.option("--grace-period", type=int, default=-1, help="Seconds for a pod to stop. [default: its own]")
@click.option("--timeout", type=Duration(), default="0", help="Give up after this long.")
@connected
@writing
def drain(writer: Writer, names: tuple[str, ...], labels: str, timeout: float, **flags: Any) -> None:
    """Cordon nodes and evict their pods, within the pods' disruption budgets."""
    session = writer.session
    for node in list(_set_unschedulable(writer, names, labels, unschedulable=True)):
        name = node["metadata"]["name"]
        present = get(session, Target(PODS, "", labels=flags["pod_selector"], fields=f"spec.nodeName={name}"))
        leaving = _evictable(name, present, flags)
        with deadline(timeout, f'the drain of "{name}" did not complete within {timeout:g}s'):
            waiting = leaving
            while waiting := [pod for pod in waiting if not _evict(writer, pod, flags)]:
                time.sleep(RETRY_SECONDS)
            for pod in leaving if writer.dry_run == "none" else ():
                wait_until_gone(session, Target.of(PODS, pod), pod["metadata"]["uid"])
                writer.report(pod, "evicted")
        writer.report(node, "drained")


def _set_unschedulable(writer: Writer, names: tuple[str, ...], labels: str, *, unschedulable: bool) -> Iterator[Any]:
    done = "cordoned" if unschedulable else "uncordoned"
    choice = Choice([NODES.plural, *(name.rpartition("/")[2] for name in names)], labels=labels)
    for target, node in choice.objects(writer.session):
        if node["spec"].get("unschedulable", False) == unschedulable:
            writer.report(node, f"already {done}")
        else:
            writer.report(writer.patch(target, {"spec": {"unschedulable": unschedulable or None}}), done)
        yield node


def _evictable(node: str, present: list[Any], flags: dict[str, Any]) -> list[Any]:
    running = [pod for pod in present if not pods.is_finished(pod)]
    daemons = [pod for pod in running if (owner := controller_of(pod)) and owner["kind"] == "DaemonSet"]
    others = [pod for pod in running if pod not in daemons]
    concerns = {
        "ignore_daemonsets": ("DaemonSet-managed Pods", daemons),
        "force": ("Pods that declare no controller", [pod for pod in others if not controller_of(pod)]),
        "delete_emptydir_data": (
            "Pods with local storage",
            [pod for pod in others if any("emptyDir" in volume for volume in pod["spec"].get("volumes", ()))],
        ),
    }
    listed = {
        flag: (what, ", ".join(str(key_of(p)) for p in found)) for flag, (what, found) in concerns.items() if found
    }
    refusals = [
        f"cannot delete {what} (use --{flag.replace('_', '-')} to override): {names}"
        for flag, (what, names) in listed.items()
        if not flags[flag]
    ]
    if refusals:
        raise MkubeError("\n".join([f'unable to drain node "{node}":', *refusals]))
    for flag, (what, names) in listed.items():
        warn(f"{'ignoring' if flag == 'ignore_daemonsets' else 'deleting'} {what}: {names}")
    return [pod for pod in present if pod not in daemons]


def _evict(writer: Writer, pod: Any, flags: dict[str, Any]) -> bool:
    """False while its budget forbids it."""
    target, rest = Target.of(PODS, pod), writer.session.rest
    options: dict[str, Any] = {"gracePeriodSeconds": flags["grace_period"]} if flags["grace_period"] >= 0 else {}
    options |= {"dryRun": ["All"]} if writer.dry_run != "none" else {}
    click.echo(f"evicting pod {key_of(pod)}")
    try:
        if flags["disable_eviction"]:
            rest.call("DELETE", target.path(), options)
        else:
            eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": key_of(pod)._asdict()}
            rest.call("POST", target.path("eviction"), eviction | {"deleteOptions": options})
    except TooManyRequests as error:
        click.echo(f"error when evicting {key_of(pod)} (will retry after {RETRY_SECONDS}s): {error}", err=True)
        return writer.dry_run != "none"
    except NotFound:
        pass
    return True
