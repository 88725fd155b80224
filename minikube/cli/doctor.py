"""What this machine allows, what is lost, and the fix for each."""

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import click

from minikube.cluster.folder import default_home
from minikube.runtime.checks import MissingFeature, check_machine

# What works unless the feature of that name is missing. If a fatal one is missing, the rest are not checked.
ALLOWED = {
    "namespaces": "pods get namespaces of their own",
    "overlayfs": "containers get a private, writable root",
    "disk": "what containers write goes to disk",
    "subordinate ids": "programs in containers can switch user",
    "cgroups": "CPU and memory are limited and measured",
    "nft": "Services and NetworkPolicy work",
    "egress": "pods reach the outside",
    "intercept": "`mkube intercept` can divert a Service to a local program",
    "logout": "a cluster runs on after you log out",
    "low ports": "LoadBalancers and the Ingress can have ports such as 80",
    "root": "pods can reach those on other machines",
}
PORT_SETTING = "net.ipv4.ip_unprivileged_port_start"


@click.command()
def doctor() -> None:
    """Say what this machine allows, what is lost, and the fix. Exits with 1 if no pod can run."""
    missing = check_machine(default_home())
    if fatal := [feature for feature in missing if feature.fatal]:
        for feature in fatal:
            _show(feature)
        click.echo("\nNo pod can run here until that is fixed.")
        click.get_current_context().exit(1)
    by_name = {feature.name: feature for feature in (*missing, *_check_network(), *_check_privileges())}
    for name, gain in ALLOWED.items():
        if name not in by_name:
            click.echo(f"{click.style('ok  ', fg='green')}  {name:<17}{gain}")
    for feature in by_name.values():
        _show(feature)
    click.echo("\nPods can run here, without what is marked as lost." if by_name else "\nEverything works here.")


def _show(feature: MissingFeature) -> None:
    label = click.style("FAIL", fg="red", bold=True) if feature.fatal else click.style("lost", fg="yellow")
    click.echo(f"{label}  {feature.name:<17}{feature.problem}\n{'':<23}Fix: {feature.fix}")


def _check_network() -> Iterator[MissingFeature]:
    from minikube.network import trials
    from minikube.network.egress import TUN
    from minikube.network.kernel import nftables

    needs = {}
    if nftables.program() is None:
        problem = (
            "nft is missing, so Services have no working address and pods that a NetworkPolicy selects get no traffic"
        )
        yield MissingFeature("nft", problem, "sudo apt-get install nftables", False)
        needs["nft is missing"] = "sudo apt-get install nftables"
    if not (shutil.which("slirp4netns") or shutil.which("pasta")):
        needs["neither slirp4netns nor pasta is installed"] = "sudo apt-get install slirp4netns"
    if not os.path.exists(TUN):
        needs[f"there is no {TUN}"] = "sudo modprobe tun"
    elif not os.access(TUN, os.R_OK | os.W_OK):
        needs[f"{TUN} is closed to you"] = f"sudo chmod 0666 {TUN}"
    if needs:
        yield MissingFeature(
            "egress", f"{', and '.join(needs)}: pods cannot reach the outside", "; ".join(needs.values()), False
        )
    elif failure := trials.failure_of(trials.try_egress):
        fix = "upgrade slirp4netns, or install passt in its place; if nft refused, sudo modprobe nft_masq"
        yield MissingFeature("egress", f"pods cannot reach the outside: {failure.splitlines()[0]}", fix, False)
    if failure := trials.failure_of(trials.try_intercept):
        fix = "it needs Linux 5.13, the package nftables with libnftables, and: sudo modprobe nft_socket"
        yield MissingFeature("intercept", f"`mkube intercept` cannot work: {failure.splitlines()[0]}", fix, False)


def _check_privileges() -> Iterator[MissingFeature]:
    from minikube.cli.logout import check_logout
    from minikube.runtime.users import is_root

    if is_root():
        return
    yield from check_logout()
    lowest = 1024
    with suppress(OSError):
        lowest = int(Path("/proc/sys", *PORT_SETTING.split(".")).read_text())
    if lowest > 80:
        problem = f"LoadBalancers and the Ingress cannot have this machine's ports below {lowest}"
        yield MissingFeature("low ports", problem, f"use higher ones, or: sudo sysctl {PORT_SETTING}=80", False)
    yield MissingFeature(
        "root", "pods cannot reach those on other machines", "only if you use `mkube join`: run as root", False
    )
