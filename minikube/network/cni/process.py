"""Running one plug-in as a node would: in the node's network, with the node's own folders for its state.

Each run gets a mount namespace, made by a thread that ends with it. Mounting on /var/lib/cni itself would mean
creating that folder on the machine, so all of /var/lib is replaced.
"""

import asyncio
import os
import signal
import subprocess
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO

from minikube.network.cni import results
from minikube.network.errors import NetworkError
from minikube.runtime import linux
from minikube.runtime.launch import start_watchdog

NODE_FOLDERS = ("var/lib", "var/log", "run")
TIMEOUT_SECONDS = 30
MAX_OUTPUT = 1 << 20


class PluginError(NetworkError):
    def __init__(self, program: str, command: str, problem: str) -> None:
        super().__init__(f'the CNI plug-in "{program}" failed ({command}): {problem}')


class _TooMuchOutput(Exception):
    pass


async def run(program: Path, variables: Mapping[str, str], request: bytes, netns: str, root: Path) -> bytes:
    """Returns what it printed. `netns` and `root` are the node's. Cancelling this kills the plug-in."""
    path = f"{os.environ.get('PATH', os.defpath)}:/usr/sbin:/sbin"  # Some run iptables.
    stdout, stderr = bytearray(), bytearray()
    try:
        code = await _run(program, {**os.environ, "PATH": path, **variables}, request, netns, root, (stdout, stderr))
    except TimeoutError:
        problem = f"it did not end within {TIMEOUT_SECONDS} s"
    except _TooMuchOutput:
        problem = "its output passed 1 MiB"
    except OSError as error:
        raise PluginError(program.name, variables["CNI_COMMAND"], f"it cannot be run: {error}") from error
    else:
        if code == 0:
            return bytes(stdout)
        problem = f"it exited with {code}" if code > 0 else f"it died of signal {-code}"
    printed = results.describe_failure(bytes(stdout), bytes(stderr))
    raise PluginError(program.name, variables["CNI_COMMAND"], f"{problem}, and printed {printed}")


async def _run(
    program: Path, env: Mapping[str, str], request: bytes, netns: str, root: Path, outputs: tuple[bytearray, bytearray]
) -> int:
    thread = ThreadPoolExecutor(1, thread_name_prefix="cni")
    started = thread.submit(_start, program, env, request, netns, root)

    def kill_and_reap() -> None:
        if started.exception() is None:
            process, watchdog = started.result()
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
            watchdog.communicate(b"\n")
            with process:  # Leaving this closes its pipes and waits for it.
                pass

    try:
        process, _ = await asyncio.shield(asyncio.wrap_future(started))
        assert process.stdout and process.stderr
        async with asyncio.timeout(TIMEOUT_SECONDS):
            await _read_until_exit(process.pid, {process.stdout: outputs[0], process.stderr: outputs[1]})
        return process.wait()
    finally:
        ended = thread.submit(kill_and_reap)
        thread.shutdown(wait=False)
        await asyncio.shield(asyncio.wrap_future(ended))


async def _read_until_exit(pid: int, pipes: Mapping[IO[bytes], bytearray]) -> None:
    """Not until the pipes close: a helper that the plug-in leaves running may hold them."""
    loop, changed = asyncio.get_running_loop(), asyncio.Event()

    def read(fd: int, output: bytearray) -> None:
        with suppress(BlockingIOError):
            while len(output) <= MAX_OUTPUT and (data := os.read(fd, 1 << 16)):
                output += data
            loop.remove_reader(fd)
            if len(output) > MAX_OUTPUT:
                changed.set()

    with linux.closing(linux.pidfd_open(pid)) as pidfd, ExitStack() as readers:
        loop.add_reader(pidfd, changed.set)
        readers.callback(loop.remove_reader, pidfd)
        for pipe, output in pipes.items():
            os.set_blocking(pipe.fileno(), False)
            loop.add_reader(pipe.fileno(), read, pipe.fileno(), output)
            readers.callback(loop.remove_reader, pipe.fileno())
        await changed.wait()
        for pipe, output in pipes.items():
            read(pipe.fileno(), output)
    if any(len(output) > MAX_OUTPUT for output in pipes.values()):
        raise _TooMuchOutput


def _start(
    program: Path, env: Mapping[str, str], request: bytes, netns: str, root: Path
) -> tuple[subprocess.Popen[bytes], subprocess.Popen[bytes]]:
    """The plug-in, and a watchdog that kills it if the daemon dies. The calling thread stays in their namespaces."""
    linux.join(netns, linux.CLONE_NEWNET)
    linux.separate_mounts()
    _mount_node_folders(root, program.parent)
    with open(linux.memfd_create("cni-request"), "w+b") as stdin:
        stdin.write(request)
        stdin.seek(0)
        pipe = subprocess.PIPE
        process = subprocess.Popen(
            [program], stdin=stdin, stdout=pipe, stderr=pipe, env=env, cwd="/var/lib", start_new_session=True
        )
    try:
        return process, start_watchdog(["/bin/sh", "-c", f"kill -9 -{process.pid}"])
    except OSError:
        with process:
            os.killpg(process.pid, signal.SIGKILL)
        raise


def _mount_node_folders(root: Path, programs: Path) -> None:
    """All are opened first, because the cluster's folder or the programs may lie in a folder that gets covered."""
    sources = {f"/{name}": root / name for name in NODE_FOLDERS if os.path.isdir(f"/{name}")}
    if any(map(programs.is_relative_to, sources)):
        sources[str(programs)] = programs
    with ExitStack() as opened:
        trees = {to: opened.enter_context(linux.closing(linux.clone_tree(str(path)))) for to, path in sources.items()}
        for target, tree in trees.items():
            os.makedirs(target, exist_ok=True)
            linux.attach_tree(tree, opened.enter_context(linux.closing(os.open(target, os.O_PATH))))
