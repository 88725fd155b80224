"""Saving a whole cluster, and going back to it. A daemon does the work itself, since it holds the objects."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

import click

from minikube.api.errors import MkubeError
from minikube.cli.options import cluster_name
from minikube.cli.output import print_columns, warn
from minikube.cluster import config, control, snapshots
from minikube.cluster.config import Config
from minikube.cluster.folder import Folder
from minikube.runtime.machine import clean_up
from minikube.store.journal import Journal


@click.group()
def snapshot() -> None:
    """Save and restore the cluster's objects, nodes and volume data."""


@snapshot.command()
@cluster_name
@click.argument("name")
def save(folder: Folder, name: str) -> None:
    """Take a snapshot. Containers that mount a volume are paused while the volumes are copied."""
    with _holding(folder) as settings:
        if not _done_by_daemon(folder, "save_snapshot", name):
            if settings.ephemeral and not folder.journal.exists():
                raise MkubeError(f"an --ephemeral cluster has objects only while it runs; see {folder.command('up')}")
            snapshots.save(folder, settings, name, partial(snapshots.objects_on_disk, folder.journal))
    click.echo(f"snapshot/{name} saved")


@snapshot.command()
@cluster_name
@click.argument("name")
def restore(folder: Folder, name: str) -> None:
    """Go back to a snapshot, and lose all that came after it. Every pod starts again."""
    with _holding(folder) as settings:
        if not _done_by_daemon(folder, "restore_snapshot", name):
            snapshots.begin_restore(folder, settings, name, _last_revision(folder))
            clean_up(folder.runtime)
            snapshots.finish_restore(folder)
    click.echo(f"snapshot/{name} restored")


@snapshot.command()
@cluster_name
@click.argument("name")
def rm(folder: Folder, name: str) -> None:
    """Remove a snapshot."""
    with _holding(folder):
        if not _done_by_daemon(folder, "remove_snapshot", name):
            snapshots.remove(folder, name)
    click.echo(f"snapshot/{name} removed")


@snapshot.command()
@cluster_name
def ls(folder: Folder) -> None:
    """List the snapshots."""
    _settings_of(folder)
    rows = [["NAME", "TAKEN", "OBJECTS", "VOLUMES", "NODES"]]
    for name in snapshots.names(folder):
        try:
            facts = snapshots.facts_of(folder, name)
        except MkubeError as error:
            warn(str(error))
            continue
        taken = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(facts.taken))
        rows.append([name, taken, *map(str, (facts.objects, len(facts.volumes), len(facts.nodes)))])
    print_columns(rows)


def _settings_of(folder: Folder) -> Config:
    if (settings := config.load(folder)) is None:
        raise MkubeError(f'there is no cluster "{folder.name}"; make it with {folder.command("up")}')
    snapshots.check_usable(folder, settings)
    return settings


@contextmanager
def _holding(folder: Folder) -> Iterator[Config]:
    _settings_of(folder)  # Before the lock, which would make the folder.
    with folder.locked():
        if control.daemon_pid(folder) is None:
            snapshots.recover(folder)
        yield _settings_of(folder)


def _done_by_daemon(folder: Folder, command: str, name: str) -> bool:
    if control.daemon_pid(folder) is None:
        return False
    control.ask(folder, command, name=name)
    return True


def _last_revision(folder: Folder) -> int:
    """If the journal is lost or damaged, the time in microseconds stands in, which no cluster outruns."""
    if folder.journal.exists():
        with suppress(MkubeError):
            return Journal(folder.journal).load()[1]
    return time.time_ns() // 1000
