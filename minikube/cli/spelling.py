"""Where kubectl reads a command line otherwise than click does."""

from collections.abc import Sequence

import click

ANYWHERE = ("-n", "--namespace", "--cluster", "--kubeconfig", "--context")


def verb_first(words: Sequence[str]) -> list[str]:
    """kubectl takes `-n web rollout status`; here such options belong to the verb, so they move behind it."""
    rest = list(words)
    moved: list[str] = []
    while rest and rest[0].partition("=")[0] in ANYWHERE:
        count = 1 if "=" in rest[0] else 2
        moved, rest = moved + rest[:count], rest[count:]
    end = rest.index("--") if "--" in rest else len(rest)
    return [*rest[:end], *moved, *rest[end:]] if rest else moved


def go_flags(command: click.Command, words: Sequence[str]) -> tuple[list[str], dict[str, bool]]:
    """Take out --flag=true and --flag=false, and the = of -o=json. Returns the other words, and those flags."""
    options = {name: each for each in command.params if isinstance(each, click.Option) for name in each.opts}
    kept: list[str] = []
    flags: dict[str, bool] = {}
    for position, word in enumerate(words):
        name, equals, value = word.partition("=")
        option = options.get(name) if equals else None
        if word == "--":
            return [*kept, *words[position:]], flags
        if option and option.is_flag and value.lower() in ("true", "false"):
            flags[str(option.name)] = value.lower() == "true"
        else:
            kept += [name, value] if option and len(name) == 2 else [word]
    return kept, flags


def leaf_of(group: click.Group, words: Sequence[str]) -> click.Command:
    """The command that the words name, or the last group on the way to it."""
    command: click.Command = group
    for word in words:
        below = command.get_command(click.Context(command), word) if isinstance(command, click.Group) else None
        if below is None:
            break
        command = below
    return command
