"""The image cache, which every cluster of this user shares."""

import asyncio
import os
import shutil
import sys
import tempfile
from pathlib import Path

import click

from minikube.cli import stale_pods
from minikube.cli.build import build
from minikube.cli.image_store import writable_store
from minikube.cli.options import cluster_name, urls
from minikube.cli.output import print_columns, progress_bar
from minikube.cluster.folder import Folder
from minikube.images.image import AccessDenied, ImageError
from minikube.images.store import ImageStore


@click.group()
def image() -> None:
    """Build, load, pull, list and remove images. No cluster need be running."""


image.add_command(build)


@image.command()
@cluster_name
@click.argument("files", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, allow_dash=True))
def load(folder: Folder, files: tuple[str, ...]) -> None:
    """Load `docker save` or OCI archives; - is standard input."""
    store = writable_store(folder, [])
    for file in files:
        path = _standard_input() if file == "-" else Path(file)
        with progress_bar(f"Loading {file}") as progress:
            loaded = asyncio.run(store.load(path, progress))
        for each in loaded:
            click.echo(f"Loaded {each.name}")
        stale_pods.report(folder, loaded)
    asyncio.run(store.collect_garbage())  # The images that these replaced.


@image.command()
@cluster_name
@click.argument("names", nargs=-1, required=True)
@click.option(
    "--registry-mirror", "mirrors", multiple=True, metavar="URL", callback=urls, help="[default: the cluster's]"
)
def pull(folder: Folder, names: tuple[str, ...], mirrors: list[str] | None) -> None:
    """Fetch images from their registries, with your `docker login`."""
    store = writable_store(folder, mirrors)
    for name in names:
        with progress_bar(f"Pulling {name}") as progress:
            try:
                pulled = asyncio.run(store.pull(name, progress=progress))
            except AccessDenied as error:
                raise ImageError(f"{error}; check the name, or run `docker login`") from None
        click.echo(f"Pulled {pulled.name}")
    asyncio.run(store.collect_garbage())


@image.command()
@click.argument("names", nargs=-1, required=True)
def rm(names: tuple[str, ...]) -> None:
    """Remove images. Containers that run on one keep its layers until they end."""
    store = writable_store(Folder.of())
    for name in names:
        asyncio.run(store.remove(name))
        click.echo(f"Removed {name}")


@image.command()
def ls() -> None:
    """List the cache."""
    rows = [
        [each.name, each.id.rpartition(":")[2][:12], each.source, f"{each.size / 1e6:.1f} MB"]
        for each in ImageStore(Folder.of().images).images()
    ]
    print_columns([["NAME", "ID", "SOURCE", "SIZE"], *rows])


def _standard_input() -> Path:
    """Copied to a file, since an archive is not read in order. The file has no name, so no kill leaves it behind."""
    with tempfile.TemporaryFile(dir=Folder.of().home) as copy:
        shutil.copyfileobj(sys.stdin.buffer, copy)
        copy.flush()
        os.dup2(copy.fileno(), 0)
    return Path("/dev/stdin")
