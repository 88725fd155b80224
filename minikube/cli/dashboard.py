"""Printing and opening the dashboard's address."""

import os
import sys

import click

from minikube.api.errors import MkubeError
from minikube.cli.options import cluster_name
from minikube.cluster import control
from minikube.cluster.folder import Folder, write_private


@click.command()
@cluster_name
@click.option("--url", "only_print", is_flag=True, help="Print the address, and open no browser.")
def dashboard(folder: Folder, only_print: bool) -> None:
    """Print the address of a live web view of the cluster, and open it.

    The address holds a token, which is good until the cluster stops.
    """
    if not control.ask(folder, "status")["dashboard"]:
        raise MkubeError("this machine only runs nodes; use `mkube dashboard` on the one with the control plane")
    link = control.ask(folder, "dashboard")
    click.echo(link)
    if not only_print and sys.stdout.isatty() and (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        import webbrowser

        # Other users can read a browser's command line, so it gets a private page that leads to the address.
        write_private(page := folder.path / "dashboard.html", f'<meta http-equiv="refresh" content="0; url={link}">')
        webbrowser.open(page.as_uri())
