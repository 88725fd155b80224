"""`mkube image build`."""

import asyncio
import os
import signal
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from minikube.api.errors import MkubeError
from minikube.cli import build_progress, stale_pods
from minikube.cli.image_store import pulling_store
from minikube.cli.options import cluster_name, parse_pairs, registry_options
from minikube.cli.output import explain
from minikube.cluster.folder import Folder
from minikube.images.image import Image
from minikube.images.store import ImageStore

if TYPE_CHECKING:
    from minikube.builder.build import BuildOptions


@click.command()
@cluster_name
@click.argument("context", metavar="DIR", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("-t", "--tag", "tags", multiple=True, required=True, metavar="NAME", help="Such as shop:dev.")
@click.option("-f", "--file", metavar="FILE", help="- is standard input. [default: DIR/Dockerfile or Containerfile]")
@click.option(
    "--build-arg", "arguments", multiple=True, metavar="NAME[=VALUE]", help="Without a value, your variable's."
)
@click.option("--target", default="", metavar="STAGE", help="[default: the last]")
@click.option("--secret", "secrets", multiple=True, metavar="id=ID,src=FILE", help="Or id=ID,env=VARIABLE.")
@click.option("--label", "labels", multiple=True, metavar="KEY=VALUE", help="Add a label to the image.")
@click.option("--platform", default="", help="It must be this machine's.")
@click.option("--no-cache", is_flag=True, help="Run every step again.")
@click.option("--pull", is_flag=True, help="Ask the registry for newer base images.")
@click.option(
    "--progress", type=click.Choice(["auto", "plain", "quiet", "tty"]), default="auto", help="How steps show."
)
@click.option("--watch", is_flag=True, help="Rebuild on each change, and restart the workloads that use the image.")
@registry_options
def build(
    folder: Folder,
    context: Path,
    tags: Sequence[str],
    file: str | None,
    arguments: Sequence[str],
    target: str,
    secrets: Sequence[str],
    labels: Sequence[str],
    platform: str,
    no_cache: bool,
    pull: bool,
    progress: str,
    watch: bool,
    registry_mirrors: list[str] | None,
    insecure_registries: list[str] | None,
) -> None:
    """Build an image from a Dockerfile, straight into the cache."""
    from minikube.builder.build import BuildOptions, build
    from minikube.builder.secrets import Secret
    from minikube.builder.stages import check_platform

    check_platform(platform)
    given = [
        each if "=" in each else f"{each}={os.environ[each]}" for each in arguments if "=" in each or each in os.environ
    ]
    options = BuildOptions(
        context,
        tags,
        sys.stdin.buffer.read() if file == "-" else Path(file) if file else None,
        parse_pairs(given, "--build-arg"),
        parse_pairs(labels, "--label"),
        list(map(Secret.parse, secrets)),
        target,
        use_cache=not no_cache,
        pull=pull,
    )
    store, reporter = pulling_store(folder, registry_mirrors, insecure_registries), build_progress.choose(progress)
    for number in (signal.SIGTERM, signal.SIGHUP):  # So that the build is cleaned up before the command ends.
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda number, _: sys.exit(128 + number))
    if watch:
        _watch(options, store, folder, reporter)
    before = _ids(store, tags)
    images = build(options, store, folder.home, reporter)
    _announce(images)
    stale_pods.report(folder, images)
    if before != _ids(store, tags):
        asyncio.run(store.collect_garbage())


def _watch(options: "BuildOptions", store: ImageStore, folder: Folder, reporter: build_progress.PlainProgress) -> None:
    """Until interrupted."""
    from minikube.builder.build import build
    from minikube.builder.watching import ChangeWatcher

    is_settled = False  # Whether the last thing shown is a success.
    with ChangeWatcher() as watcher:
        while True:
            watcher.forget()
            before = _ids(store, options.tags)
            try:
                images = build(options, store, folder.home, reporter, watcher.on_read)
            except MkubeError as error:
                click.echo(
                    f"{explain(error)}\nThe image and its pods are as they were. Watching for changes.", err=True
                )
                is_settled = False
            else:
                changed = before != _ids(store, options.tags)
                if changed or not is_settled:
                    _announce(images)
                    stale_pods.restart(folder, images, changed=changed)
                    click.echo("Watching for changes.", err=True)
                    asyncio.run(store.collect_garbage())
                options, is_settled = replace(options, use_cache=True, pull=False), True
            reporter.shows_cached = False
            watcher.wait()


def _ids(store: ImageStore, tags: Sequence[str]) -> list[str | None]:
    return [image.id if (image := store.lookup(tag)) else None for tag in tags]


def _announce(images: Sequence[Image]) -> None:
    for image in images:
        click.echo(f"Built {image.name} ({image.id[7:19]}, {image.size / 1e6:.1f} MB)")
