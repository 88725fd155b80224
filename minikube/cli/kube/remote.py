"""A process in a container, connected to this process's standard streams."""

import os
import signal
import sys
import termios
import tty
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import NamedTuple

import click
import orjson

from minikube.api.errors import ApiError, Unreachable
from minikube.cli.kube.session import ApiSession
from minikube.cli.kube.targets import ObjectRef
from minikube.cli.output import print_data
from minikube.client.channels import (
    CLOSE,
    EXEC_PROTOCOL,
    RESIZE,
    STATUS,
    STDERR,
    STDIN,
    STDOUT,
    ChannelSocket,
    InputSource,
)
from minikube.client.rest_response import CHUNK

Sink = Callable[[bytes], object]
_print_error = partial(print_data, err=True)


class ContainerRef(NamedTuple):
    session: ApiSession
    pod: ObjectRef
    name: str

    def run(
        self,
        command: Sequence[str] | None,
        *,
        stdin: int | None = None,
        terminal: bool = False,
        stdout: Sink = print_data,
        stderr: Sink = _print_error,
    ) -> int:
        """Run `command`, or with none attach to the container's own process. Returns the exit code."""
        streams = {"stdin": stdin is not None, "stdout": True, "stderr": not terminal, "tty": terminal}
        path = self.pod.path("exec" if command else "attach")
        channels = ChannelSocket(
            self.session.rest, path, {"container": self.name, "command": command, **streams}, EXEC_PROTOCOL
        )
        outputs = {STDOUT: stdout, STDERR: stderr}
        status = b""
        with ExitStack() as stack:
            sources = [] if stdin is None else [InputSource(stdin, lambda: _read(stdin), bytes([CLOSE, STDIN]))]
            if terminal:
                sources.append(stack.enter_context(_raw_terminal()))
                channels.send(_size())
            for channel, data in channels.messages(*sources):
                if channel == STATUS:
                    status += data
                elif channel in outputs:
                    outputs[channel](data)
        if not status:
            raise Unreachable("the connection to the container broke before its process ended")
        return _exit_code(orjson.loads(status))


def use_tty(asked: bool, stdin: bool) -> bool:
    if asked and stdin and not sys.stdin.isatty():
        click.echo("Unable to use a TTY - input is not a terminal or the right kind of file", err=True)
    return asked and stdin and sys.stdin.isatty()


def _read(descriptor: int) -> bytes:
    data = os.read(descriptor, CHUNK)
    return data and bytes([STDIN]) + data


def _size() -> bytes:
    columns, rows = os.get_terminal_size(0)
    return bytes([RESIZE]) + orjson.dumps({"Width": columns, "Height": rows})


@contextmanager
def _raw_terminal() -> Iterator[InputSource]:
    """Keys go through as they are typed. Yields the source of the window's changes of size."""
    saved, (woken, wake) = termios.tcgetattr(0), os.pipe()
    signal.signal(signal.SIGWINCH, lambda *_: os.write(wake, b"."))
    tty.setraw(0, termios.TCSADRAIN)
    try:
        yield InputSource(woken, lambda: os.read(woken, CHUNK) and _size())
    finally:
        termios.tcsetattr(0, termios.TCSADRAIN, saved)


def _exit_code(status: Mapping[str, object]) -> int:
    if status.get("status") == "Success":
        return 0
    error = ApiError.from_status(status)
    for cause in error.details.get("causes", ()):
        if cause.get("reason") == "ExitCode":
            return int(cause["message"])
    raise error
