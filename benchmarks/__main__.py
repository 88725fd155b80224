"""The command line."""

import os
import resource
import socket
import tempfile
from collections.abc import Collection
from typing import BinaryIO

import click
import uvloop
import yaml

from benchmarks import (
    building,
    bulk,
    commands,
    comparison,
    dns,
    envtest,
    features,
    growth,
    loading,
    probes,
    proxies,
    saturation,
    traffic,
    verbs,
)
from benchmarks.clusters import IMAGES, LOAD_SECONDS, Peer, mkube
from benchmarks.loads import Order
from benchmarks.report import hardware
from minikube.api.errors import MkubeError

SECTIONS: dict[str, Collection[str]] = {
    "table": comparison.ROWS,
    "envtest": envtest.ROWS,
    "commands": commands.ROWS,
    "verbs": verbs.ROWS,
    "building": building.ROWS,
    "loading": loading.ROWS,
    "traffic": traffic.ROWS,
    "proxies": proxies.ROWS,
    "dns": dns.ROWS,
    "probes": probes.ROWS,
    "saturation": saturation.ROWS,
    "growth": growth.CASES,
    "bulk": bulk.ROWS,
    "features": features.ROWS,
}
NAMES = [name for section, rows in SECTIONS.items() for name in (section, *rows)]


@click.command(epilog="\n\n".join(f"{section}: {', '.join(rows)}" for section, rows in SECTIONS.items()))
@click.argument("names", nargs=-1, type=click.Choice(NAMES), metavar="[SECTION | ROW]...")
@click.option("--rounds", type=click.IntRange(1), default=3, show_default=True, help="Fresh clusters for each figure.")
@click.option("--scale", type=click.FloatRange(0, min_open=True), default=1.0, help="Multiply every size, for a trial.")
@click.option("--peer-start", metavar="COMMAND", help="Starts an empty one-node Kubernetes that has the image busybox.")
@click.option("--peer-stop", metavar="COMMAND", help="Stops it, and removes its data.")
@click.option("--peer-enter", metavar="COMMAND", default="env", help="Runs its arguments there, with KUBECONFIG set.")
@click.option("--peer-harness", metavar="PATTERN", default="", help="Processes that do not count against the peer.")
@click.option("--httproute-crd", type=click.File("rb"), help="Gateway API's CRD of HTTPRoute, for the row `routes`.")
def main(
    names: tuple[str, ...],
    rounds: int,
    scale: float,
    peer_start: str,
    peer_stop: str,
    peer_enter: str,
    peer_harness: str,
    httproute_crd: BinaryIO | None,
) -> None:
    """Measure mkube, beside a real Kubernetes if one is given, and print Markdown. By default, every row."""
    if bool(peer_start) != bool(peer_stop):
        raise click.UsageError("a peer needs both --peer-start and --peer-stop")
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        raise click.ClickException("the benchmark needs a private test host; run it as scripts/benchmark")
    rows = [row for section, each in SECTIONS.items() for row in each if not names or {section, row} & set(names)]
    if not httproute_crd and "routes" in names:
        raise click.UsageError("the row `routes` needs --httproute-crd")
    definition = yaml.safe_load(httproute_crd) if httproute_crd else None
    rows = [row for row in rows if definition or row != "routes"]
    peer = Peer(peer_start, peer_stop, peer_enter, peer_harness) if peer_start else None
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with tempfile.TemporaryDirectory(prefix="mkube-") as os.environ["MKUBE_HOME"]:
        try:
            uvloop.run(measure(Order(rows, scale, definition), rounds, peer))
        except MkubeError as error:
            raise click.ClickException(str(error)) from error
        except TimeoutError:
            raise click.ClickException(f"a load did not finish in {LOAD_SECONDS} s") from None


async def measure(order: Order, rounds: int, peer: Peer | None) -> None:
    for image in ("busybox", "nginx"):
        await mkube("image", "load", IMAGES / f"{image}.tar")
    click.echo(f"Measured on {hardware()}.\n")
    if order.wants(*comparison.ROWS):
        click.echo(f"## Side by side\n\n{await comparison.compare(order, rounds, peer)}")
    if order.wants(*envtest.ROWS):
        click.echo(f"## envtest\n\n{envtest.measure(rounds)}")
    if order.wants(*commands.ROWS):
        click.echo(f"## Commands\n\n{await commands.measure(order, rounds)}")
    if order.wants(*verbs.ROWS):
        click.echo(f"## Verbs\n\n{await verbs.measure(order, rounds)}")
    if order.wants(*building.ROWS):
        click.echo(f"## Building\n\n{await building.measure(order, rounds)}")
    if order.wants(*loading.ROWS):
        click.echo(f"## Loading\n\n{await loading.measure(order, rounds)}")
    if order.wants(*traffic.ROWS):
        click.echo(f"## Traffic\n\n{await traffic.measure(order, rounds)}")
    if order.wants(*proxies.ROWS):
        click.echo(f"## Proxies\n\n{await proxies.measure(order, rounds)}")
    if order.wants(*dns.ROWS):
        click.echo(f"## DNS\n\n{await dns.measure(order, rounds)}")
    if order.wants(*probes.ROWS):
        click.echo(f"## Probes\n\n{await probes.measure(order, rounds)}")
    if order.wants(*saturation.ROWS):
        click.echo(f"## Saturation\n\n{await saturation.measure(order)}")
    if order.wants(*growth.CASES):
        click.echo(f"## Growth\n\n{await growth.measure(order)}")
    if order.wants(*bulk.ROWS):
        click.echo(f"## Bulk\n\n{await bulk.measure(order, rounds, peer)}")
    if order.wants(*features.ROWS):
        click.echo(f"## Features\n\n{await features.measure(order, peer)}")


if __name__ == "__main__":
    main()
