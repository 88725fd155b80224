"""Starting a cluster's daemon process."""

import json
import os
import subprocess
import sys
from collections.abc import Iterable

from minikube.api.errors import MkubeError
from minikube.cluster.folder import Folder

LOG_BYTES_SHOWN = 1000


def start_daemon(
    folder: Folder, fixed_ports: Iterable[str] = (), *, foreground: bool = False
) -> "subprocess.Popen[bytes]":
    """Return once it is ready. A port that is taken moves to a free one, unless `fixed_ports` names its purpose."""
    from minikube.runtime.cgroups import scope_command

    reading, writing = os.pipe()
    arguments = [str(folder.home), folder.name, str(writing), *fixed_ports]
    with (
        open(reading, "rb") as results,
        open(os.open(folder.log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)) as log,
    ):
        try:
            daemon = subprocess.Popen(
                [*scope_command(), sys.executable, "-P", "-m", "minikube.cluster.main", *arguments],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=None if foreground else log,
                pass_fds=[writing],
                cwd="/",
                start_new_session=True,
            )
        finally:
            os.close(writing)
        try:
            result = json.loads(results.readline() or "{}")
        except KeyboardInterrupt:
            daemon.terminate()
            daemon.wait()
            raise
    if result.get("ready"):
        return daemon
    code = daemon.wait()
    last_line = folder.log.read_bytes()[-LOG_BYTES_SHOWN:].decode(errors="replace").strip().rpartition("\n")[2]
    raise MkubeError(result.get("error") or f"the daemon ended with code {code} as it started: {last_line}")
