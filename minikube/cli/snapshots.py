"""Saving a whole cluster, and going back to it. A daemon does the work itself, since it holds the objects."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import partial

import click

from minikube.api.errors import MkubeError
from minikube.cli.options import cluster_name
from minikube.cli.output import print_columns, waiting, warn
from minikube.cli.progress import Progress, ask_with_progress
from minikube.cluster import config, control, retained_volumes, shutdown, snapshots
from minikube.cluster.config import Config
from minikube.cluster.folder import Folder
from minikube.cluster.shutdown import StopOptions
from minikube.store.journal import Journal


@click.group()
def snapshot() -> None:
    """Save and restore the cluster's objects, nodes and volume data."""


@snapshot.command()
@cluster_name
@click.argument("name")
def save(folder: Folder, name: str) -> None:
    """Take a snapshot. Containers that mount a volume are paused while the volumes are copied."""
    with _locked(folder) as settings:
        if control.daemon_pid(folder):
            with waiting("the daemon to save the snapshot"):
                control.ask(folder, "save_snapshot", name=name)
        else:
            if settings.ephemeral and not folder.journal.exists():
                raise MkubeError(f"an --ephemeral cluster has objects only while it runs; see {folder.command('up')}")
            snapshots.save(folder, settings, name, partial(snapshots.objects_on_disk, folder.journal))
    click.echo(f"snapshot/{name} saved")


@snapshot.command()
@cluster_name
@click.argument("name")
def restore(folder: Folder, name: str) -> None:
    """Go back to a snapshot, and lose all that came after it. Every pod starts again."""
    with _locked(folder) as settings:
        saved = snapshots.metadata_of(folder, name).volumes  # First, so that a mistyped name stops no pod.
        retained = retained_volumes.find(folder)
        if control.daemon_pid(folder):
            ask_with_progress(folder, "restore_snapshot", name)
        else:
            shutdown.stop(folder, StopOptions(discarding=True, on_progress=Progress(folder), on_warning=warn))
            snapshots.begin_restore(folder, settings, name, _last_revision(folder))
            snapshots.finish_restore(folder)
    click.echo(f"snapshot/{name} restored")
    for outcome, is_saved in (("deleted", False), ("replaced by their copies in the snapshot", True)):
        if volumes := [shown for volume, shown in retained.items() if (volume in saved) == is_saved]:
            warn(f"these volumes were {outcome}, despite the policy Retain: {', '.join(volumes)}")


@snapshot.command()
@cluster_name
@click.argument("names", metavar="NAME...", nargs=-1, required=True)
def rm(folder: Folder, names: tuple[str, ...]) -> None:
    """Remove snapshots, also those that outlived a purge."""
    with folder.locked() if folder.path.exists() else nullcontext():
        for name in names:
            snapshots.remove(folder, name)
            click.echo(f"snapshot/{name} removed")


@snapshot.command()
@cluster_name
def ls(folder: Folder) -> None:
    """List the snapshots, also those that outlived a purge."""
    if not (names := folder.snapshot_names()):
        _settings_of(folder)
    rows = [["NAME", "TAKEN", "OBJECTS", "VOLUMES", "NODES"]]
    for name in names:
        try:
            metadata = snapshots.metadata_of(folder, name)
        except MkubeError as error:
            warn(str(error))
            continue
        taken = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(metadata.taken))
        rows.append([name, taken, *map(str, (metadata.objects, len(metadata.volumes), len(metadata.nodes)))])
    print_columns(rows)


def _settings_of(folder: Folder) -> Config:
    if (settings := config.load(folder)) is None:
        raise MkubeError(f'there is no cluster "{folder.name}"; make it with {folder.command("up")}')
    snapshots.check_usable(folder, settings)
    return settings


@contextmanager
def _locked(folder: Folder) -> Iterator[Config]:
    _settings_of(folder)  # Before the lock, which would make the folder.
    with folder.locked():
        if control.daemon_pid(folder) is None:
            snapshots.recover(folder)
        yield _settings_of(folder)


def _last_revision(folder: Folder) -> int:
    """If the journal is lost or damaged, the time in microseconds stands in, which no cluster outruns."""
    if folder.journal.exists():
        with suppress(MkubeError):
            return Journal(folder.journal).load()[1]
    return time.time_ns() // 1000
