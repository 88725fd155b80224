"""The image cache, which every cluster of this user shares."""

import asyncio
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from minikube.cli.options import cluster_name, urls
from minikube.cli.output import print_columns
from minikube.cluster import config
from minikube.cluster.folder import Folder
from minikube.images.image import AccessDenied, ImageError, Progress
from minikube.images.store import ImageStore
from minikube.runtime.users import become_root


@click.group()
def image() -> None:
    """Load, pull, list and remove images. No cluster need be running."""


@image.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, allow_dash=True))
def load(files: tuple[str, ...]) -> None:
    """Load `docker save` or OCI archives; - is standard input."""
    store = _writable_store(Folder.of())
    for file in files:
        path = _standard_input() if file == "-" else Path(file)
        with progress_bar(f"Loading {file}") as progress:
            loaded = asyncio.run(store.load(path, progress))
        for each in loaded:
            click.echo(f"Loaded {each.name}")
    asyncio.run(store.collect_garbage())  # The images that these replaced.


@image.command()
@cluster_name
@click.argument("names", nargs=-1, required=True)
@click.option(
    "--registry-mirror", "mirrors", multiple=True, metavar="URL", callback=urls, help="[default: the cluster's]"
)
def pull(folder: Folder, names: tuple[str, ...], mirrors: list[str] | None) -> None:
    """Fetch images from their registries, with your `docker login`."""
    store = _writable_store(folder, mirrors)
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
    store = _writable_store(Folder.of())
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


@contextmanager
def progress_bar(title: str) -> Iterator[Progress | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich import progress as bars
    from rich.console import Console

    columns = bars.TextColumn("{task.description}", markup=False), bars.BarColumn(), bars.DownloadColumn()
    with bars.Progress(*columns, bars.TransferSpeedColumn(), console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(title, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def _writable_store(folder: Folder, mirrors: list[str] | None = None) -> ImageStore:
    folder.make_home()
    if mirrors is None and (remembered := config.load(folder)):
        mirrors = remembered.registry_mirrors
    become_root()  # Files in layers keep their owners.
    return ImageStore(folder.images, mirrors or (), docker_login=True)


def _standard_input() -> Path:
    """Copied to a file, since an archive is not read in order. The file has no name, so no kill leaves it behind."""
    with tempfile.TemporaryFile(dir=Folder.of().home) as copy:
        shutil.copyfileobj(sys.stdin.buffer, copy)
        copy.flush()
        os.dup2(copy.fileno(), 0)
    return Path("/dev/stdin")
