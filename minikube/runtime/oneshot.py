"""Running one container to its end, with no node and no pod, as a build's steps do.

It is started and confined by the supervisor's own code, in a small process that stands in for a supervisor. That is
PID 1 above the container, and exits when the caller's pipe closes, so nothing outlives even a killed caller.
"""

import os
import pickle
import socket
import sys
from collections.abc import Callable
from typing import NoReturn

from minikube.runtime import linux
from minikube.runtime.spec import ContainerSpec


def run(spec: ContainerSpec, root: str, network: int | None, on_output: Callable[[bytes], None]) -> int:
    """Blocks, and returns the exit code. The caller must be root in a mount namespace of its own.

    `root` is already mounted, and `network` is a namespace's descriptor, or None for only loopback. The spec's name
    is the host name. The last output is empty.
    """
    import subprocess

    from minikube.runtime import launch

    launch.protect_interpreter()
    with subprocess.Popen(
        launch.python_command(__name__),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        pass_fds=[] if network is None else [network],
        env=launch.python_environment(),
        start_new_session=True,
    ) as process:
        assert process.stdin and process.stdout
        try:
            pickle.dump((spec, root, network), process.stdin)
            process.stdin.flush()
            while data := os.read(process.stdout.fileno(), 2**16):
                on_output(data)
            on_output(b"")
        finally:
            process.stdin.close()
            process.wait()
    return process.returncode


def main() -> NoReturn:
    request = pickle.load(sys.stdin.buffer)
    linux.unshare(linux.CLONE_NEWPID)
    if init := os.fork():
        code = os.waitstatus_to_exitcode(os.waitpid(init, 0)[1])
        os._exit(code if code >= 0 else 128 - code)
    _supervise(*request)


def _supervise(spec: ContainerSpec, root: str, network: int | None) -> NoReturn:
    """As PID 1, with all of the caller's privilege."""
    from minikube.runtime import cgroups, processes
    from minikube.runtime.supervisor import confine, sandbox
    from minikube.runtime.supervisor.children import Children
    from minikube.runtime.supervisor.container import ProcessSpec, become_container, prepare_confinement
    from minikube.runtime.supervisor.loop import EventLoop

    processes.reset_what_children_inherit()
    callers_mounts = os.open("/proc/self/ns/mnt", os.O_RDONLY)
    linux.unshare(linux.CLONE_NEWNS | linux.CLONE_NEWIPC | linux.CLONE_NEWUTS)
    if network is None:
        sandbox.make_network(spec.name)
    else:
        linux.setns(network, linux.CLONE_NEWNET)
        socket.sethostname(spec.name)
    sandbox.mount_shm("/dev/shm")
    stdio = os.open(os.devnull, os.O_RDONLY), 1, 2
    privileges = confine.own_privileges()
    capabilities = prepare_confinement(spec.security, privileges)
    process = ProcessSpec(spec, cgroups.NONE, privileges, capabilities, spec.argv, stdio, linux.pidfd_open(os.getpid()))

    def ended(code: int) -> None:
        if child.error:
            os.write(2, os.fsencode(f"{child.error}\n"))
        os._exit(code)

    loop = EventLoop()
    child = Children(loop).spawn(lambda report: become_container(process, root, callers_mounts, report), pids=True)
    child.on_ended = ended
    loop.on_readable(0, lambda: os._exit(1))
    loop.run()
    raise AssertionError("the loop has no end")
