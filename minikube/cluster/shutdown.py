"""Stopping a cluster's pods and its daemon, from outside the daemon."""

import select
import signal
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from minikube.api.errors import MkubeError
from minikube.api.wording import first_few, plural
from minikube.cluster import config, control
from minikube.cluster.folder import Folder
from minikube.cluster.launch import start_daemon

POLL_SECONDS = 0.25
ANSWER_SECONDS = 5
SILENT_SECONDS = 60  # A daemon that has neither answered nor ended for this long is killed.
PODS_NAMED = 5
ANOTHER_VERSION = "another version of mkube started the pods"


@dataclass
class StopOptions:
    now: bool = False  # Kill the pods. A signal handler may set this while they are waited for.
    discarding: bool = False  # The cluster's data is to be deleted, so only pods that write elsewhere are waited for.
    on_progress: Callable[[Mapping[str, float]], None] = lambda _pods: None  # With the seconds that each has left.
    on_warning: Callable[[str], None] = lambda _message: None


def stop(folder: Folder, options: StopOptions) -> None:
    """Leave no process of the cluster. The caller holds the folder's lock."""
    from minikube.cluster import container_processes
    from minikube.runtime.machine import clean_up

    def pods_run_on() -> bool:
        return not options.now and any(container_processes.find(folder))

    end_daemon(folder, options)
    if pods_run_on():  # The daemon died. Hooks, DNS and Services need one.
        problem = "the daemon has died again"
        try:
            _stop_with_new_daemon(folder, options)
        except (MkubeError, OSError) as error:
            problem = str(error)
        if pods_run_on():
            _stop_without_daemon(folder, options, problem)
    clean_up(folder.runtime)
    for leftover in (folder.api_socket, folder.control_socket, folder.link_socket):
        leftover.unlink(missing_ok=True)
    if folder.sockets != folder.path:
        with suppress(FileNotFoundError):
            folder.sockets.rmdir()


def stop_other_versions_pods(folder: Folder, options: StopOptions) -> None:
    """For before a start. The daemon cannot adopt them, and would kill them."""
    if is_of_another_version(folder):
        _stop_without_daemon(folder, options, ANOTHER_VERSION)


def stop_waiting(folder: Folder) -> None:
    """Have the pods killed. This needs no lock, which a `down` that waits for them holds."""
    from minikube.cluster import container_processes
    from minikube.runtime.launch import end_supervisor

    if control.daemon_pid(folder) is None:
        for node in container_processes.supervisors(folder):
            end_supervisor(str(node))
    else:
        with suppress(MkubeError):  # `end_daemon` deals with one that does not answer.
            control.ask(folder, "stop", timeout=ANSWER_SECONDS, now=True)


def end_daemon(folder: Folder, options: StopOptions) -> None:
    """Wait for as long as it answers: its pods' grace periods are the limit."""
    from minikube.runtime import linux

    if (pid := control.daemon_pid(folder)) is None:
        return
    with suppress(ProcessLookupError), open(linux.pidfd_open(pid)) as handle:
        if control.daemon_pid(folder) != pid:  # It ended, and the number may be another's by now.
            return
        linux.pidfd_send_signal(handle.fileno(), signal.SIGCONT)
        answered_at, has_been_told = time.monotonic(), False
        while True:
            try:
                pods = control.ask(
                    folder, "stop", timeout=ANSWER_SECONDS, now=options.now, discarding=options.discarding
                )
            except MkubeError as error:  # It is starting, nearly gone, hung, or of an older version.
                hung = isinstance(error, control.NoAnswer) and options.now
                # On SIGTERM an older version would kill its pods. Once it is dead, `stop` gives them their time.
                if hung or is_of_another_version(folder) or time.monotonic() - answered_at > SILENT_SECONDS:
                    linux.pidfd_send_signal(handle.fileno(), signal.SIGKILL)
                elif not has_been_told:
                    linux.pidfd_send_signal(handle.fileno(), signal.SIGTERM)
            else:
                answered_at = time.monotonic()
                options.on_progress(pods)
            has_been_told = True
            if select.select([handle], [], [], POLL_SECONDS)[0]:
                return


def describe(pods: Mapping[str, float]) -> str:
    """What is being waited for, the pods with the most time left first."""
    names = sorted(pods, key=lambda name: (-round(pods[name]), name))
    count = f"{len(names)} {plural('pod', len(names))}"
    return f"{count} to stop, for up to {max(pods[names[0]], 1):.0f} s: {first_few(names, PODS_NAMED)}"


def is_of_another_version(folder: Folder) -> bool:
    if not any(folder.runtime.glob("nodes/*")):  # As is usual, and then nothing need be imported.
        return False
    from minikube.cluster import container_processes
    from minikube.runtime.launch import is_our_version

    return not all(is_our_version(str(node)) for node in container_processes.supervisors(folder))


def _stop_with_new_daemon(folder: Folder, options: StopOptions) -> None:
    if is_of_another_version(folder):
        raise MkubeError(ANOTHER_VERSION)
    if (settings := config.load(folder)) is None or settings.ephemeral:
        raise MkubeError("their specs were lost with the daemon")
    daemon = start_daemon(folder)
    end_daemon(folder, options)
    daemon.wait()


def _stop_without_daemon(folder: Folder, options: StopOptions, problem: str) -> None:
    from minikube.cluster import orphaned_pods

    options.on_warning(f"no preStop hook can run, because {problem}")
    for pods in orphaned_pods.stop(folder, POLL_SECONDS):
        if options.now:
            return
        options.on_progress(pods)
