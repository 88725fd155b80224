"""Showing which pods a command is waiting for."""

import threading
import time
from collections.abc import Mapping
from contextlib import suppress

import click

from minikube.api.errors import MkubeError
from minikube.cluster import control, shutdown
from minikube.cluster.folder import Folder


class Progress:
    """Prints the pods that a stop is waiting for: once that takes a noticeable time, and again as they change."""

    def __init__(self, folder: Folder) -> None:
        self._hint = f"\nTo kill pods instead, run {folder.command('down --now')}."
        self._shown: set[str] = set()
        self._due = time.monotonic() + 0.5

    def __call__(self, pods: Mapping[str, float]) -> None:
        if pods and pods.keys() != self._shown and time.monotonic() >= self._due:
            hint = "" if self._shown else self._hint
            with suppress(BrokenPipeError):  # The stop matters more than its report.
                click.echo(f"Waiting for {shutdown.describe(pods)}{hint}", err=True)
            self._shown, self._due = set(pods), time.monotonic() + 2


def ask_with_progress(folder: Folder, command: str, name: str) -> None:
    """Give the daemon a command that stops pods."""

    def report() -> None:
        progress = Progress(folder)
        while not answered.wait(shutdown.POLL_SECONDS):
            with suppress(MkubeError):  # The command itself reports a daemon that has gone.
                progress(control.ask(folder, "terminating", timeout=1))

    control.ask(folder, "terminating")  # An older daemon, which would kill the pods, refuses this.
    answered = threading.Event()
    (reporter := threading.Thread(target=report)).start()
    try:
        control.ask(folder, command, name=name)
    finally:
        answered.set()
        reporter.join()
