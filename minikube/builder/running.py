"""RUN."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from e2b_dockerfile_utils import parse_heredoc

from minikube.builder import settings
from minikube.builder.copying import heredoc_text
from minikube.builder.dockerfile import Expander, Instruction
from minikube.builder.errors import BuildError
from minikube.builder.mounts import Attached, RunMount, parse_mount
from minikube.builder.secrets import Redactor
from minikube.builder.session import BuildSession, StageState
from minikube.builder.sources import resolve
from minikube.images.image import ImageConfig
from minikube.runtime import oneshot
from minikube.runtime.spec import ContainerSpec, Security

_HOSTNAME = "mkube-build"
_HOSTS = f"127.0.0.1\tlocalhost {_HOSTNAME}\n::1\tlocalhost ip6-localhost ip6-loopback\n"
_ONE_ID_HINT = "; if it changes owners or users, as apt-get does, you need subordinate ids: see `mkube doctor`"
_SCRIPT = "/dev/pipes/script"


def run(session: BuildSession, state: StageState, instruction: Instruction, expand: Expander, title: str) -> None:
    config, is_online = state.config, instruction.flag("network") != "none"
    argv, script = _command(config, instruction)
    given = (parse_mount(each, expand.word) for each in instruction.flags.get("mount", ()))
    mounts = [RunMount(session, kind, options, config.working_dir) for kind, options in given]

    def execute(root: str) -> None:
        network = session.network if is_online else None
        with ExitStack() as cleanup:
            attached = Attached([], {}, {}, cleanup.enter_context(session.layers.scratch(in_memory=True)), cleanup)
            etc = {"hosts": _HOSTS, "hostname": f"{_HOSTNAME}\n", "resolv.conf": network.resolv_conf if network else ""}
            for name, text in etc.items():
                attached.add_file(text.encode(), f"/etc/{name}", 0o644)
            if script:
                attached.add_file(os.fsencode(script), _SCRIPT, 0o755)
            for mount in mounts:
                mount.attach(attached)
            spec = ContainerSpec(
                sandbox="",
                name=_HOSTNAME,
                layers=(),
                argv=argv,
                env={**session.proxies, **state.variables, **attached.env},
                working_dir=config.working_dir,
                mounts=attached.mounts,
                security=Security(user=config.user, seccomp=True),
            )
            output = Redactor(session.secrets.values(), session.reporter.output)
            with _removing_mount_points(root, ["/proc", "/sys", "/dev", *(each.target for each in attached.mounts)]):
                code = oneshot.run(spec, root, network.namespace if network else None, output.write)
        if code:
            raise BuildError(f"the command failed with exit code {code}{_ONE_ID_HINT * session.has_only_one_id}")

    # The proxy settings are not in the key, so that moving to another network rebuilds nothing.
    inputs = argv, script, state.variables, config.user, config.working_dir, is_online
    key = session.layers.key(state.stack, "RUN", inputs, [mount.identity for mount in mounts])
    state.stack = state.stack.after(session.step(title, {key: lambda: session.layers.capture(state.stack, execute)}))


def _command(config: ImageConfig, instruction: Instruction) -> tuple[tuple[str, ...], str]:
    """The arguments, and the script that they run if it names its own interpreter."""
    if not instruction.heredocs:
        return settings.command(config, instruction), ""
    line, text = instruction.args[0], heredoc_text(instruction.heredocs[0])
    if len(instruction.heredocs) > 1 or len(line.replace("<< ", "<<").split()) > 1 or not parse_heredoc(line):
        bodies = "".join(f"\n{each.content}{each.name}" for each in instruction.heredocs)
        return settings.in_shell(config, line + bodies), ""
    return (
        (settings.in_shell(config, _SCRIPT), text) if text.startswith("#!") else (settings.in_shell(config, text), "")
    )


@contextmanager
def _removing_mount_points(root: str, targets: Iterable[str]) -> Iterator[None]:
    """The runtime makes those that the image lacks. They must not stay in the layer."""
    missing = set()
    for target in targets:
        path = resolve(root, target)
        while not os.path.lexists(root + path):
            missing.add(path)
            path = path.rpartition("/")[0]
    yield
    for path in sorted(missing, reverse=True):
        with suppress(OSError):  # The command has put something in the folder.
            if resolve(root, path) == path:
                status = os.lstat(root + path)
                if stat.S_ISDIR(status.st_mode):
                    os.rmdir(root + path)
                elif not status.st_size:
                    os.unlink(root + path)
