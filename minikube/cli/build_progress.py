"""Showing a build's steps, on standard error."""

import re
import sys
import time
from collections import deque
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import click

from minikube.cli.output import print_data, progress_bar, warn
from minikube.images.image import Progress

_LIVE_LINES, _KEPT_LINES = 8, 200


class PlainProgress:
    """Every step, with all that its command prints."""

    shows_cached = True

    def cached(self, title: str) -> None:
        if self.shows_cached:
            click.echo(title + click.style("  cached", dim=True), err=True)

    @contextmanager
    def running(self, title: str) -> Iterator[None]:
        click.echo(title, err=True)
        self._is_mid_line = False
        try:
            yield
        finally:
            print_data("\n" if self._is_mid_line else "", err=True)

    def pulling(self, name: str) -> AbstractContextManager[Progress | None]:
        click.echo(f"Pulling {name}", err=True)
        return progress_bar("")

    def output(self, text: str) -> None:
        self._is_mid_line = not text.endswith("\n")
        print_data(text, err=True)

    def warn(self, message: str) -> None:
        warn(message)


class QuietProgress(PlainProgress):
    """Only the last lines of a command that fails."""

    shows_cached = False

    def __init__(self) -> None:
        self._lines: deque[str] = deque(maxlen=_KEPT_LINES)

    @contextmanager
    def running(self, title: str) -> Iterator[None]:
        self._lines.clear()
        try:
            with self._showing(title):
                yield
        except Exception:
            click.echo("\n".join([title, *self._lines]), err=True)
            raise

    @contextmanager
    def _showing(self, title: str) -> Iterator[None]:
        yield

    def output(self, text: str) -> None:
        self._lines.extend(re.sub(r"\x1b\[[0-?]*[ -/]*[@-~]|[\0-\x08\x0e-\x1f]", "", text).splitlines())


class TerminalProgress(QuietProgress):
    """A line for each step with its time, and beneath the one that runs its latest output."""

    shows_cached = True

    @contextmanager
    def _showing(self, title: str) -> Iterator[None]:
        from rich.console import Console
        from rich.live import Live
        from rich.text import Text

        def view() -> Text:
            latest = "".join(f"\n  {line}" for line in list(self._lines)[-_LIVE_LINES:])
            parts = (f"{time.monotonic() - began:.1f} s  ", "cyan"), title, (latest, "dim")
            return Text.assemble(*parts, no_wrap=True, overflow="ellipsis")

        began = time.monotonic()
        with Live(console=Console(stderr=True), get_renderable=view, refresh_per_second=10, transient=True):
            yield
        click.echo(title + click.style(f"  {time.monotonic() - began:.1f} s", dim=True), err=True)


def choose(kind: str) -> PlainProgress:
    if kind == "auto":
        kind = "tty" if sys.stderr.isatty() else "plain"
    return {"plain": PlainProgress, "quiet": QuietProgress, "tty": TerminalProgress}[kind]()
