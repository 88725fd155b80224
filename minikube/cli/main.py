"""The mkube command. Each subcommand's module is imported only when it is run, which keeps every command quick."""

import os
import signal
import sys
from importlib import import_module
from typing import NoReturn

import click

from minikube import __version__
from minikube.api.errors import MkubeError
from minikube.cli import spelling
from minikube.cli.output import explain

# Section of the help, then each command with the module that defines it under the same name.
SECTIONS = {
    "The cluster": {
        "up": "lifecycle",
        "down": "lifecycle",
        "status": "lifecycle",
        "kubeconfig": "lifecycle",
        "node": "nodes",
        "image": "images",
        "shell": "shell",
        "snapshot": "snapshots",
    },
    "Objects, as with kubectl": {
        "apply": "verbs.apply",
        "create": "verbs.create",
        "get": "verbs.get",
        "describe": "verbs.describe",
        "delete": "verbs.delete",
        "edit": "verbs.edit",
        "diff": "verbs.edit",
        "patch": "verbs.change",
        "label": "verbs.change",
        "annotate": "verbs.change",
        "wait": "verbs.wait",
    },
    "Workloads and nodes": {
        "run": "verbs.run",
        "expose": "verbs.run",
        "scale": "verbs.change",
        "set": "verbs.change",
        "rollout": "verbs.rollout",
        "taint": "verbs.change",
        "cordon": "verbs.drain",
        "uncordon": "verbs.drain",
        "drain": "verbs.drain",
    },
    "Looking inside": {
        "why": "why",
        "logs": "verbs.logs",
        "exec": "verbs.execute",
        "attach": "verbs.execute",
        "cp": "verbs.execute",
        "port-forward": "verbs.port_forward",
        "top": "verbs.reports",
        "events": "verbs.reports",
    },
    "Reference": {
        "explain": "verbs.explain",
        "api-resources": "verbs.reports",
        "version": "verbs.reports",
        "completion": "completion",
    },
    "More machines and processes": {
        "token": "machines",
        "join": "machines",
        "scheduler": "components",
        "controller-manager": "components",
        "kubelet": "components",
    },
}
MODULES = {command: module for section in SECTIONS.values() for command, module in section.items()}


class Mkube(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in MODULES:
            return None
        module = import_module(f"minikube.cli.{MODULES[cmd_name]}")
        return next(each for each in vars(module).values() if isinstance(each, click.Command) and each.name == cmd_name)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in MODULES and not ctx.resilient_parsing:
            from difflib import get_close_matches

            close = " or ".join(get_close_matches(args[0], MODULES, n=2))
            raise click.UsageError(f'unknown command "{args[0]}"' + (f"; did you mean {close}?" if close else ""), ctx)
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in SECTIONS.items():
            commands = filter(None, (self.get_command(ctx, name) for name in names))
            with formatter.section(title):
                formatter.write_dl([(str(each.name), each.get_short_help_str(90)) for each in commands])


@click.group(cls=Mkube, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, message="mkube %(version)s")
def mkube() -> None:
    """A miniature but real Kubernetes. Begin with `mkube up`."""


def main() -> NoReturn:
    try:
        code = mkube.main(_as_click_reads(sys.argv[1:]), prog_name="mkube", standalone_mode=False)
        sys.stdout.flush()
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
        code = 0
    except click.UsageError as error:
        path = error.ctx.command_path if error.ctx else "mkube"
        _fail(f"error: {error.format_message()}\nSee '{path} --help' for usage.")
    except click.ClickException as error:
        _fail(f"error: {error.format_message()}")
    except MkubeError as error:
        _fail(explain(error))
    except (click.Abort, KeyboardInterrupt):
        code = 128 + signal.SIGINT
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Or the flush at exit would complain.
        code = 128 + signal.SIGPIPE
    except OSError as error:
        _fail(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
    except Exception as error:
        if os.environ.get("MKUBE_DEBUG"):
            raise
        _fail(f"error: a fault in mkube ({error!r}); please report it, with the output under MKUBE_DEBUG=1")
    sys.exit(code if isinstance(code, int) else 0)


def _as_click_reads(typed: list[str]) -> list[str]:
    words = spelling.verb_first(typed)
    command = spelling.leaf_of(mkube, words)
    if command.context_settings.get("allow_interspersed_args") is False:
        return words  # What follows is another program's command line.
    words, flags = spelling.go_flags(command, words)
    command.context_settings["default_map"] = flags
    return words


def _fail(message: str) -> NoReturn:
    click.echo(message, err=True)
    sys.exit(1)
