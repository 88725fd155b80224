"""Starting and ending a node's supervisor."""

import json
import os
import socket
import subprocess
import sys
import time
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache

import minikube
from minikube.runtime import errors, files, linux, spec, wire
from minikube.runtime.cgroups import Cgroup
from minikube.runtime.connection import dial
from minikube.runtime.errors import RuntimeFailure
from minikube.runtime.processes import Identity

# Isolated, and without site-packages: it starts fast, stays small, and no setting of the user's can break it.
_PYTHON = (os.path.realpath(sys.executable), "-I", "-S", "-X", "utf8")
_BOOTSTRAP = "import sys; sys.path.append(sys.argv.pop(1)); from {module} import main; main()"


def python_command(module: str, *arguments: str) -> list[str]:
    """Runs the `main` of a module of ours that needs only the standard library."""
    return [*_PYTHON, "-c", _BOOTSTRAP.format(module=module), os.path.dirname(minikube.__path__[0]), *arguments]


def start_watchdog(command: Sequence[str], env: Mapping[str, str] | None = None) -> subprocess.Popen[bytes]:
    """A shell that runs `command` when its input closes, as it does if this process is killed. A line cancels that."""
    shell, quiet = ["/bin/sh", "-c", 'read -r _ || exec "$@"', "sh", *command], subprocess.DEVNULL
    return subprocess.Popen(
        shell, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, env=env, cwd="/", start_new_session=True
    )


def python_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"}


def protect_interpreter() -> None:
    """A container can get hold of its parent's executable through /proc/self/exe. Let that be read-only."""
    if not (os.statvfs(_PYTHON[0]).f_flag & os.ST_RDONLY):
        linux.bind_read_only(_PYTHON[0], _PYTHON[0])


def launch_supervisor(name: str, folder: str, cgroup: Cgroup, machine_mounts: int) -> None:
    """Blocks. The socket is made here, so that it takes connections before the supervisor is ready for them."""
    end_supervisor(folder)
    os.makedirs(f"{folder}/pods", exist_ok=True)
    files.save(f"{folder}/version.json", _version())
    files.save(f"{folder}/cgroup.json", cgroup.folders)
    with suppress(FileNotFoundError):
        os.unlink(f"{folder}/socket")
    with socket.socket(socket.AF_UNIX) as listener, open(f"{folder}/supervisor.log", "ab") as log:
        with files.socket_address(folder) as address:
            listener.bind(address)
        listener.listen(4096)
        fds = [listener.fileno(), machine_mounts]
        arguments = (name, folder, json.dumps(cgroup.folders), *map(str, fds))
        command = python_command("minikube.runtime.supervisor.main", *arguments)
        # Or each child would look up the C functions that only children call.
        env = python_environment() | {"LD_BIND_NOW": "1"}
        subprocess.run(
            command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, pass_fds=fds, env=env, start_new_session=True
        )


def is_our_version(folder: str) -> bool:
    """One that an earlier mkube started is replaced, not adopted: the messages may have changed."""
    return bool(files.load(f"{folder}/version.json") == _version())


@cache
def _version() -> str:
    """With a checksum of the messages' definitions, because an install from git changes without a new number."""
    definitions = "".join(files.read(str(module.__file__)) for module in (errors, spec, wire))
    return f"{minikube.__version__}+{zlib.crc32(os.fsencode(definitions)):08x}"


def last_log_line(folder: str) -> str:
    with suppress(OSError, IndexError):
        return files.read(f"{folder}/supervisor.log").splitlines()[-1]
    return "it gave no reason"


def end_supervisor(folder: str) -> None:
    """Kill it, and so every process of its node. Blocks until all are dead."""
    Cgroup(files.load(f"{folder}/cgroup.json") or {}).thaw()
    for _ in range(1000):
        if identity := Identity.load(f"{folder}/supervisor.json"):
            identity.kill()
        if (connection := dial(folder)) is None:
            return
        connection.close()
        time.sleep(0.01)  # One is just starting, and has yet to save its pid.
    raise RuntimeFailure(f"a supervisor that cannot be seen from this PID namespace still runs in {folder}")
