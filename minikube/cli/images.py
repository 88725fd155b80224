"""The image cache, which every cluster of this user shares."""

import asyncio
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import click

from minikube.cli import stale_pods
from minikube.cli.build import build
from minikube.cli.image_store import pulling_store, writable_store
from minikube.cli.options import cluster_name, registry_options
from minikube.cli.output import print_columns, progress_bar
from minikube.cluster.folder import Folder
from minikube.images.image import AccessDenied, ImageError
from minikube.images.store import ImageStore


@click.group()
def image() -> None:
    """Build, load, pull, tag, save, list and remove images. No cluster need be running."""


image.add_command(build)


@image.command()
@cluster_name
@click.argument("files", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, allow_dash=True))
def load(folder: Folder, files: tuple[str, ...]) -> None:
    """Load `docker save` or OCI archives; - is standard input."""
    store = writable_store(folder)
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
@registry_options
def pull(
    folder: Folder, names: tuple[str, ...], registry_mirrors: list[str] | None, insecure_registries: list[str] | None
) -> None:
    """Fetch images from their registries, with your `docker login`, and by default the cluster's mirrors."""
    store = pulling_store(folder, registry_mirrors, insecure_registries)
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
@cluster_name
@click.argument("source")
@click.argument("target")
def tag(folder: Folder, source: str, target: str) -> None:
    """Give the image SOURCE the name TARGET too."""
    store = writable_store(folder)
    tagged = store.tag(source, target)
    click.echo(f"Tagged {tagged.name}")
    stale_pods.report(folder, [tagged])
    asyncio.run(store.collect_garbage())


@image.command()
@click.argument("names", nargs=-1, required=True)
@click.option("-o", "--output", default="-", metavar="FILE", help="[default: standard output]")
def save(names: tuple[str, ...], output: str) -> None:
    """Write images as an OCI archive."""
    if output == "-" and sys.stdout.isatty():
        raise click.UsageError("an archive cannot be shown on a terminal; give -o FILE, or redirect the output")
    store = writable_store(Folder.of())
    if output == "-":
        store.save(names, sys.stdout.buffer)
        return
    try:
        with _replacing(Path(output)) as file:
            store.save(names, file)
    except OSError as error:
        raise ImageError(f"cannot write {output}: {error.strerror}") from None


@image.command()
@click.option("-a", "--all", "everything", is_flag=True, help="Also unused images that you built, loaded or tagged.")
def prune(everything: bool) -> None:
    """Remove the build cache, and the pulled images that no cluster uses, running or stopped."""
    from minikube.cluster.images_in_use import images_in_use

    store = writable_store(folder := Folder.of())
    for name in store.prune(images_in_use(folder.home), everything=everything):
        click.echo(f"Removed {name}")
    click.echo("Removed the build cache")
    asyncio.run(store.collect_garbage())


@image.command()
def ls() -> None:
    """List the cache."""
    rows = [
        [each.name, each.id.rpartition(":")[2][:12], each.source, f"{each.size / 1e6:.1f} MB"]
        for each in ImageStore(Folder.of().images).images()
    ]
    print_columns([["NAME", "ID", "SOURCE", "SIZE"], *rows])


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file is replaced whole or not at all. A pipe or device is written to."""
    if path.exists() and not path.is_file():
        with path.open("wb") as stream:
            yield stream
        return
    path = path.resolve()
    fd, draft = tempfile.mkstemp(prefix=".mkube-", dir=path.parent)
    try:
        with open(fd, "wb") as file:
            yield file
        os.replace(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)


def _standard_input() -> Path:
    """Copied to a file, since an archive is not read in order. The file has no name, so no kill leaves it behind."""
    with tempfile.TemporaryFile(dir=Folder.of().home) as copy:
        shutil.copyfileobj(sys.stdin.buffer, copy)
        copy.flush()
        os.dup2(copy.fileno(), 0)
    return Path("/dev/stdin")
