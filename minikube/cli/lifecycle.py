"""up, down, status and kubeconfig."""

import json
import os
import shlex
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from minikube.api.errors import MkubeError
from minikube.cli.options import (
    address,
    address_range,
    cluster_name,
    host_ports,
    registry_options,
    stacked,
    urls,
    words,
)
from minikube.cli.output import warn
from minikube.cli.progress import Progress
from minikube.cluster import lifecycle, shutdown
from minikube.cluster.folder import Folder
from minikube.cluster.shutdown import StopOptions

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
INTERRUPT_AGAIN = b"\nThe pods are stopping. Interrupt again to kill them.\n"
PORT = click.IntRange(1, 65535)


def existing_file(context: click.Context, option: click.Parameter, text: str | None) -> str | None:
    """An empty value clears what was remembered."""
    return text and str(click.Path(exists=True, dir_okay=False, resolve_path=True).convert(text, option, context))


def existing_folder(context: click.Context, option: click.Parameter, text: str | None) -> str | None:
    return text and str(click.Path(exists=True, file_okay=False, resolve_path=True).convert(text, option, context))


cni_options = stacked(
    click.option("--cni-config", metavar="FILE", callback=existing_file, help="Run these CNI plug-ins for each pod."),
    click.option("--cni-bin", metavar="DIR", callback=existing_folder, help="The folder of those plug-ins' programs."),
)


@click.command()
@cluster_name
@click.option("--nodes", type=click.IntRange(1, 250), help="At least this many nodes. [default: 1]")
@click.option(
    "-f",
    "--filename",
    "files",
    multiple=True,
    type=click.Path(),
    metavar="FILE...",
    help="Manifests to apply once it is up.",
)
@click.argument("more_files", nargs=-1, type=click.Path(), metavar="")
@click.option("--foreground", is_flag=True, help="Stay attached and log here; Ctrl-C or SIGTERM stops the cluster.")
@click.option("--port", type=PORT, help="The API's HTTPS port. [default: a free one]")
@click.option("--listen", metavar="ADDRESS", callback=address, help="Where the API listens. [default: 127.0.0.1]")
@click.option("--ingress-port", type=PORT, help="The Ingress's HTTP port. [default: a free one]")
@click.option("--ingress-tls-port", type=PORT, help="The Ingress's HTTPS port. [default: a free one]")
@click.option(
    "--publish-address",
    metavar="ADDRESS",
    callback=address,
    help="Where NodePorts, LoadBalancers and the Ingress answer. [default: 127.0.0.1]",
)
@click.option("--control-plane-only", is_flag=True, default=None, help="The API, scheduler and controllers; no nodes.")
@click.option("--fake-nodes", type=click.IntRange(0, 10_000), default=0, help="Nodes whose pods are only simulated.")
@click.option("--ephemeral/--no-ephemeral", default=None, help="Keep objects in memory alone, with no journal.")
@click.option("--egress/--no-egress", default=None, help="Whether pods reach the outside. [default: they do]")
@host_ports
@click.option(
    "--pod-cidr",
    metavar="RANGE",
    callback=address_range,
    help="A new cluster's pod addresses. [default: 10.244.0.0/16, unless the machine uses that]",
)
@click.option(
    "--service-cidr",
    metavar="RANGE",
    callback=address_range,
    help="A new cluster's Service addresses. [default: 10.96.0.0/16, unless the machine uses that]",
)
@registry_options
@click.option(
    "--registry-login/--no-registry-login",
    default=None,
    help="Whether pods may pull with your own `docker login`. [default: only with their imagePullSecrets]",
)
@click.option(
    "--disable-controller",
    "disabled_controllers",
    multiple=True,
    metavar="NAME",
    callback=words,
    help="Leave a controller out, to test your own.",
)
@click.option(
    "--node-grace-seconds",
    type=click.FloatRange(min=1),
    help="How long a node may be silent before it is NotReady. [default: 12]",
)
@click.option(
    "--audit-policy-file", metavar="FILE", callback=existing_file, help="Write audit.log, as this Policy says."
)
@cni_options
@click.option("--etcd-servers", multiple=True, metavar="URLS", callback=urls, help="Keep objects in this etcd cluster.")
@click.option("--etcd-cafile", metavar="FILE", callback=existing_file, help="The CA that signed etcd's certificate.")
@click.option("--etcd-certfile", metavar="FILE", callback=existing_file, help="The client certificate for etcd.")
@click.option("--etcd-keyfile", metavar="FILE", callback=existing_file, help="That certificate's key.")
def up(
    folder: Folder,
    nodes: int | None,
    fake_nodes: int,
    files: tuple[str, ...],
    more_files: tuple[str, ...],
    foreground: bool,
    **flags: Any,
) -> None:
    """Start or resume the cluster, and return once it takes pods.

    It is harmless if the cluster is up. Ports and flags are remembered for the next time.
    """
    if more_files and not files:
        raise click.UsageError(f"unexpected argument {more_files[0]}; to apply it, put -f before it")
    for file in (files := files + more_files):
        if file != "-" and not Path(file).exists():
            raise MkubeError(f'the path "{file}" does not exist')
    given = {name: value for name, value in flags.items() if value is not None}
    purposes = {"port": "api", "ingress_port": "ingress", "ingress_tls_port": "ingress-tls"}
    ports = {purpose: given.pop(flag) for flag, purpose in purposes.items() if flag in given}
    began = time.monotonic()
    with started(folder, lifecycle.UpOptions(nodes, fake_nodes, ports, given), foreground=foreground) as is_new:
        print_status(folder, f"is up after {time.monotonic() - began:.1f} s" if is_new else "is already up")
        if files:
            from minikube.cli.verbs.apply import apply_files

            apply_files(folder, files)


@click.command()
@cluster_name
@click.option("--purge", is_flag=True, help="Remove its data too. Snapshots and the image cache stay.")
@click.option("--now", is_flag=True, help="Kill the pods, with no preStop hook and no grace period.")
def down(folder: Folder, purge: bool, now: bool) -> None:
    """Stop everything and keep the data.

    Pods stop as if they were deleted, each within its own grace period. Interrupting twice kills them.
    """
    options = StopOptions(now, discarding=purge, on_progress=Progress(folder), on_warning=warn)

    def on_first_interrupt(*_: object) -> None:
        signal.signal(signal.SIGINT, on_second_interrupt)
        options.discarding = False  # Whoever interrupts a purge may have mistyped it.
        os.write(sys.stderr.fileno(), INTERRUPT_AGAIN)

    def on_second_interrupt(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        options.now = True
        shutdown.stop_waiting(folder)

    previous = signal.signal(signal.SIGINT, on_first_interrupt)
    try:
        retained = lifecycle.down(folder, options)
    finally:
        signal.signal(signal.SIGINT, previous)
    if retained is None:
        click.echo(f'There is no cluster "{folder.name}".')
    elif folder.config.exists() or not purge:
        click.echo(f'Cluster "{folder.name}" is down; its data is kept.')
        if purge:
            raise click.Abort
    else:
        click.echo(f'Cluster "{folder.name}" is removed.')
        if retained:
            warn(f"these volumes were deleted with it, despite the policy Retain: {', '.join(retained)}")
    if purge and (names := folder.snapshot_names()):
        click.echo(f"Its snapshots are kept in {folder.kept_snapshots}: {', '.join(names)}.")
        click.echo(f"To remove them, run {folder.command(f'snapshot rm {shlex.join(names)}')}.")


@click.command()
@cluster_name
@click.option("-o", "--output", type=click.Choice(["json"]), help="A form for programs.")
def status(folder: Folder, output: str | None) -> None:
    """Say whether the cluster runs, and where to reach it. Exits with 1 if it does not run."""
    state = lifecycle.status(folder)
    if output:
        click.echo(json.dumps(state, indent=2))
    elif state["running"]:
        print_status(folder, f"is {'stopping' if state.get('stopping') else 'running'} as process {state['pid']}")
    else:
        click.echo(f'Cluster "{folder.name}" is not running; start it with {folder.command("up")}.')
    click.get_current_context().exit(0 if state["running"] else 1)


@click.command()
@cluster_name
@click.option("--merge", is_flag=True, help="Add the cluster to ~/.kube/config (or $KUBECONFIG), and select it.")
@click.option("--for-pods", is_flag=True, help="One by which the pods of linked clusters reach this cluster's API.")
def kubeconfig(folder: Folder, merge: bool, for_pods: bool) -> None:
    """Print the path of the cluster's kubeconfig."""
    if not folder.kubeconfig.exists():
        raise MkubeError(f'there is no cluster "{folder.name}"; make it with {folder.command("up")}')
    if merge and for_pods:
        raise click.UsageError("--for-pods works only inside pods, so it cannot be merged; give one of the two")
    if for_pods:
        from minikube.cluster.kubeconfig import write_for_pods

        click.echo(write_for_pods(folder))
    elif merge:
        from minikube.cluster import kubeconfig as kubeconfigs

        click.echo(f'Added and selected the context "{kubeconfigs.context_name(folder)}".', err=True)
        click.echo(kubeconfigs.merge(folder))
    else:
        click.echo(folder.kubeconfig)


def print_status(folder: Folder, headline: str) -> None:
    state = lifecycle.status(folder)
    click.echo(f'Cluster "{folder.name}" {headline}.')
    shown = state | {"nodes": _summary(state["nodes"]), "egress": "on" if state["egress"] else "off"}
    if state.get("ingress_tls"):
        shown["ingress"] += f" and {state['ingress_tls']}"
    shown["objects"] = state.get("ephemeral") and "in memory alone (--ephemeral), so lost when it stops"
    shown["links"] = ", ".join(state["links"])
    for name in ("nodes", "objects", "server", "socket", "kubeconfig", "ingress", "dashboard", "egress", "links"):
        if shown[name]:
            click.echo(f"  {name + ':':<12}{shown[name]}")
    for warning in state["warnings"]:
        warn(warning)


@contextmanager
def started(folder: Folder, options: lifecycle.UpOptions, *, foreground: bool) -> Iterator[bool]:
    """Yields whether the daemon is new. In the foreground, leaving the block waits for its end."""
    for number in STOP_SIGNALS:
        signal.signal(number, signal.default_int_handler)  # A start that is interrupted is undone.
    stopping = StopOptions(on_progress=Progress(folder), on_warning=warn)
    daemon = lifecycle.up(folder, replace(options, stopping=stopping), foreground=foreground)
    if not foreground:
        yield daemon is not None
        return
    if daemon is None:
        raise MkubeError(f"the cluster already runs in the background; stop it first with {folder.command('down')}")

    def on_signal(number: int, _: object) -> None:
        daemon.terminate()
        if number == signal.SIGINT:  # Only that: a service manager may send several of the others for one stop.
            signal.signal(number, lambda *_: shutdown.stop_waiting(folder))
            os.write(sys.stderr.fileno(), INTERRUPT_AGAIN)

    for number in STOP_SIGNALS:
        signal.signal(number, on_signal)
    try:
        yield True
    except BaseException:
        daemon.terminate()
        raise
    finally:
        code = daemon.wait()
    if code:
        raise MkubeError(f"the daemon ended with code {code}; its pods run on, and `mkube up` adopts them")


def _summary(nodes: list[dict[str, Any]]) -> str:
    real = [n["name"] + ("" if n["state"] == "Running" else f" ({n['state'].lower()})") for n in nodes if not n["fake"]]
    fakes = len(nodes) - len(real)
    return ", ".join([*real, f"{fakes} fake"] if fakes else real) or "none"
