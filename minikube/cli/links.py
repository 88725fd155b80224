"""link and unlink."""

import click

from minikube.cli.options import cluster_name
from minikube.cluster import links
from minikube.cluster.folder import Folder


def other_cluster(_context: click.Context, _argument: click.Parameter, name: str) -> Folder:
    if not name:
        raise click.BadParameter("it is empty; give the other cluster's name")
    return Folder.of(name)


@click.command()
@cluster_name
@click.argument("other", metavar="NAME", callback=other_cluster)
def link(folder: Folder, other: Folder) -> None:
    """Share exported Services with another cluster of this machine.

    A Service with a ServiceExport in either answers in both as SERVICE.NAMESPACE.svc.clusterset.local.
    """
    state = "linked" if links.link(folder, other) else "already linked"
    click.echo(f'Clusters "{folder.name}" and "{other.name}" are {state}.')


@click.command()
@cluster_name
@click.argument("other", metavar="NAME", callback=other_cluster)
def unlink(folder: Folder, other: Folder) -> None:
    """End the link with another cluster, and the connections that cross it."""
    state = "are no longer" if links.unlink(folder, other) else "were not"
    click.echo(f'Clusters "{folder.name}" and "{other.name}" {state} linked.')
