"""cordon, uncordon and drain."""

import time
from typing import Any, NamedTuple

import click

from minikube.api import pods
from minikube.api.errors import MkubeError, NotFound, TooManyRequests
from minikube.api.meta import controller_of, key_of
from minikube.api.resources import NODES, PODS
from minikube.cli.kube.options import complete_names, selector_option, with_session
from minikube.cli.kube.targets import ObjectRef, Selection, get
from minikube.cli.kube.watching import deadline, wait_until_gone
from minikube.cli.kube.writing import DRY_RUN_NOTES, ObjectWriter, with_writer
from minikube.cli.options import Duration, gathered, stacked
from minikube.cli.output import warn

RETRY_SECONDS = 2

node_arguments = stacked(
    click.argument("names", metavar="NODE...", nargs=-1, shell_complete=complete_names("nodes")), selector_option
)


class DrainOptions(NamedTuple):
    """What the user allows a drain to do."""

    ignore_daemonsets: bool
    delete_emptydir_data: bool
    force: bool
    disable_eviction: bool
    pod_selector: str
    grace_period: int


@click.command()
@node_arguments
@with_session
@with_writer
def cordon(writer: ObjectWriter, names: tuple[str, ...], labels: str) -> None:
    """Keep new pods off nodes."""
    _set_unschedulable(writer, names, labels, unschedulable=True)


@click.command()
@node_arguments
@with_session
@with_writer
def uncordon(writer: ObjectWriter, names: tuple[str, ...], labels: str) -> None:
    """Let nodes take new pods again."""
    _set_unschedulable(writer, names, labels, unschedulable=False)


@click.command()
@node_arguments
@click.option("--ignore-daemonsets", is_flag=True, help="Leave DaemonSets' pods, which would only come back.")
@click.option("--delete-emptydir-data", is_flag=True, help="Continue even if pods lose their emptyDir volumes.")
@click.option("--force", is_flag=True, help="Continue even if some pods have no controller to replace them.")
@click.option("--disable-eviction", is_flag=True, help="Delete pods in spite of their disruption budgets.")
@click.option("--pod-selector", default="", help="Only the pods with these labels.")
@click.option("--grace-period", type=int, default=-1, help="Seconds for a pod to stop. [default: its own]")
@click.option("--timeout", type=Duration(), default="0", help="Give up after this long.")
@with_session
@with_writer
@gathered("flags", DrainOptions)
def drain(writer: ObjectWriter, names: tuple[str, ...], labels: str, timeout: float, flags: DrainOptions) -> None:
    """Cordon nodes and evict their pods, within the pods' disruption budgets."""
    session = writer.session
    for node in _set_unschedulable(writer, names, labels, unschedulable=True):
        name = node["metadata"]["name"]
        present = get(session, ObjectRef(PODS, "", labels=flags.pod_selector, fields=f"spec.nodeName={name}"))
        to_evict = _evictable(name, present, flags)
        with deadline(timeout, f'the drain of "{name}" did not complete within {timeout:g}s'):
            waiting = to_evict
            while waiting := [pod for pod in waiting if not _evict(writer, pod, flags)]:
                time.sleep(RETRY_SECONDS)
            for pod in to_evict if writer.dry_run == "none" else ():
                wait_until_gone(session, ObjectRef.of(PODS, pod), pod["metadata"]["uid"])
                writer.report(pod, "evicted")
        writer.report(node, "drained")


def _set_unschedulable(writer: ObjectWriter, names: tuple[str, ...], labels: str, *, unschedulable: bool) -> list[Any]:
    done = "cordoned" if unschedulable else "uncordoned"
    selection = Selection([NODES.plural, *(_node_name(writer, name) for name in names)], labels=labels)
    nodes = list(selection.objects(writer.session))
    for target, node in nodes:
        if node["spec"].get("unschedulable", False) == unschedulable:
            writer.report(node, f"already {done}")
        else:
            writer.report(writer.patch(target, {"spec": {"unschedulable": unschedulable or None}}), done)
    return [node for _, node in nodes]


def _node_name(writer: ObjectWriter, word: str) -> str:
    type_, slash, name = word.rpartition("/")
    if slash and writer.session.resources(type_) != [NODES]:
        raise click.UsageError(f"{word} is not a node; write NAME or node/NAME")
    return name


def _evictable(node: str, present: list[Any], flags: DrainOptions) -> list[Any]:
    present = [pod for pod in present if not pods.is_mirror(pod)]  # Their static pods would run on.
    running = [pod for pod in present if not pods.is_finished(pod)]
    daemons = [pod for pod in running if (owner := controller_of(pod)) and owner["kind"] == "DaemonSet"]
    others = [pod for pod in running if pod not in daemons]
    unmanaged = [pod for pod in others if not controller_of(pod)]
    with_local_storage = [
        pod for pod in others if any("emptyDir" in volume for volume in pod["spec"].get("volumes", ()))
    ]
    refusals, warnings = [], []
    for found, what, flag, allowed, doing in (
        (daemons, "DaemonSet-managed Pods", "--ignore-daemonsets", flags.ignore_daemonsets, "ignoring"),
        (unmanaged, "Pods that declare no controller", "--force", flags.force, "deleting"),
        (
            with_local_storage,
            "Pods with local storage",
            "--delete-emptydir-data",
            flags.delete_emptydir_data,
            "deleting",
        ),
    ):
        names = ", ".join(str(key_of(pod)) for pod in found)
        if found and allowed:
            warnings.append(f"{doing} {what}: {names}")
        elif found:
            refusals.append(f"cannot delete {what} (use {flag} to override): {names}")
    if refusals:
        raise MkubeError("\n".join([f'unable to drain node "{node}":', *refusals]))
    for warning in warnings:
        warn(warning)
    return [pod for pod in present if pod not in daemons]


def _evict(writer: ObjectWriter, pod: Any, flags: DrainOptions) -> bool:
    """False while its budget forbids it."""
    target, rest = ObjectRef.of(PODS, pod), writer.session.rest
    options = writer.delete_options(flags.grace_period if flags.grace_period >= 0 else None)
    click.echo(f"evicting pod {key_of(pod)}{DRY_RUN_NOTES[writer.dry_run]}")
    try:
        if flags.disable_eviction:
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
