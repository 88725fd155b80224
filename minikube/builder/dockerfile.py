"""Reading a Dockerfile into stages, and refusing what cannot be built before anything runs."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from e2b_dockerfile_utils import DockerfileHeredoc, DockerfileSyntaxError, ShellLex, parse_dockerfile_ast

from minikube.builder.errors import BuildError, LineError, at_line

MAX_BYTES = 2**20

_FLAGS = {
    "ADD": ("checksum", "chmod", "chown", "exclude", "link", "unpack"),
    "COPY": ("chmod", "chown", "exclude", "from", "link", "parents"),
    "FROM": ("platform",),
    "HEALTHCHECK": ("interval", "retries", "start-interval", "start-period", "timeout"),
    "RUN": ("mount", "network", "security"),
}
_REPEATABLE, _BOOLEAN = ("exclude", "mount"), ("link", "parents", "unpack")
_CHOICES = {"network": ("default", "none"), "security": ("sandbox",)} | dict.fromkeys(_BOOLEAN, ("true", "false"))
_ONBUILD = re.compile(r"^[ \t]*ONBUILD(?:[ \t]+|(?=[\\`]))", re.IGNORECASE | re.MULTILINE)
_SYNTAX = re.compile(r"(?:[ \t]*#[ \t]*(?:escape|check)[ \t]*=.*\n)*[ \t]*#[ \t]*syntax[ \t]*=[ \t]*(\S+)", re.I)
_DOCKER_SYNTAX = re.compile(r"(.*/)?docker/dockerfile(-upstream)?([:@].*)?")


class Instruction(NamedTuple):
    name: str  # In capitals.
    args: Sequence[str]  # For ENV and LABEL: key, value, separator, key, and so on.
    flags: Mapping[str, Sequence[str]]
    json: bool
    heredocs: Sequence[DockerfileHeredoc]
    text: str  # On one line, for messages.
    place: str  # Such as "Dockerfile:7".
    escape: str

    def flag(self, name: str, default: str = "") -> str:
        return self.flags[name][0] if name in self.flags else default


class Stage(NamedTuple):
    start: Instruction  # Its FROM.
    name: str  # In lower case. Its number if it has no name.
    instructions: list[Instruction]


class Dockerfile(NamedTuple):
    arguments: Sequence[Instruction]  # The ARGs before the first FROM.
    stages: Sequence[Stage]


class Expander:
    """Removes quotes and replaces variables."""

    def __init__(self, variables: Mapping[str, str], escape: str) -> None:
        words = ShellLex(escape, env=variables, skip_unset_env=False)
        self.word, self.words = words.process_word, words.process_words
        self.heredoc = ShellLex("\\", skip_process_quotes=True, env=variables, skip_unset_env=False).process_word


def decode(content: bytes, name: str) -> str:
    """A Dockerfile or an ignore file."""
    if len(content) > MAX_BYTES:
        raise BuildError(f"{name} is larger than {MAX_BYTES // 2**20} MiB; move long scripts into files of their own")
    if b"\0" in content:
        raise BuildError(f"{name} is not UTF-8 text (it may be UTF-16); save it as UTF-8")
    if b"\r" in content and b"\n" not in content:
        raise BuildError(f"the lines of {name} end in CR alone; save it with LF or CRLF")
    return content.decode("utf-8-sig", "surrogateescape").replace("\r\n", "\n")


def parse(text: str, name: str) -> Dockerfile:
    if (syntax := _SYNTAX.match(text)) and not _DOCKER_SYNTAX.fullmatch(syntax[1]):
        line = syntax[0].count("\n") + 1
        raise LineError(f"{name}:{line}: the syntax {syntax[1]} is not supported; only docker/dockerfile is")
    arguments: list[Instruction] = []
    stages: list[Stage] = []
    for instruction in instructions(text, name):
        with at_line(instruction.place, instruction.text):
            if instruction.name == "FROM":
                stages.append(Stage(instruction, _stage_name(instruction.args, stages), []))
            elif stages:
                stages[-1].instructions.append(instruction)
            elif instruction.name == "ARG":
                arguments.append(instruction)
            else:
                raise BuildError("only ARG may come before the first FROM")
    if not stages:
        raise BuildError(f"{name} has no FROM instruction")
    return Dockerfile(arguments, stages)


def instructions(text: str, name: str) -> Iterator[Instruction]:
    # The library skips what follows ONBUILD, heredocs included. So it first gets the text without that word.
    plain = _ONBUILD.sub("", text)
    try:
        tree = parse_dockerfile_ast(plain)
    except DockerfileSyntaxError as error:
        cause = str(error).partition(": ")[2]
        hint = "; its closing word must be alone on a line, with no space around it" * ("heredoc" in cause)
        raise LineError(f"{name}:{error.line}: {cause}{hint}") from None
    lines, escape = text.split("\n"), tree.escape_token
    for parsed in tree.instructions:
        source, place = "\n".join(lines[parsed.start_line - 1 : parsed.end_line]), f"{name}:{parsed.start_line}"
        trigger, shown = _ONBUILD.match(source), " ".join(parsed.original.split())
        shown = ("ONBUILD " if trigger else "") + (shown if len(shown) < 200 else f"{shown[:200]}...")
        with at_line(place, shown):
            if _ONBUILD.search(source):
                source = source[trigger.end() if trigger else 0 :]
                [parsed] = parse_dockerfile_ast(f"# escape={escape}\n{source}").instructions
            flags = _flags(parsed.name, parsed.flags)
            found = Instruction(parsed.name, parsed.args, flags, parsed.json, parsed.heredocs, shown, place, escape)
            _check_arguments(found)
            if trigger:
                if found.name in ("FROM", "MAINTAINER"):
                    raise BuildError(f"{found.name} is not allowed as an ONBUILD trigger")
                stored = source if found.heredocs else parsed.original.strip()
                found = Instruction("ONBUILD", [stored], {}, False, (), shown, place, escape)
        yield found


def _flags(instruction: str, given: Sequence[str]) -> dict[str, list[str]]:
    flags: dict[str, list[str]] = {}
    for flag in given:
        name, equals, value = flag.removeprefix("--").partition("=")
        if name not in (known := _FLAGS.get(instruction, ())):
            others = f"; it takes --{', --'.join(known)}" if known else ""
            raise BuildError(f"the flag --{name} of {instruction} is not supported{others}")
        if name in flags and name not in _REPEATABLE:
            raise BuildError(f"the flag --{name} is given twice")
        if name in _BOOLEAN:
            value = value.lower() or "true"
        elif not equals:
            raise BuildError(f"the flag --{name} has no value; write --{name}=VALUE")
        if value not in _CHOICES.get(name, [value]):
            raise BuildError(f"--{name}={value} is not supported; use {' or '.join(_CHOICES[name])}")
        flags.setdefault(name, []).append(value)
    return flags


def _check_arguments(instruction: Instruction) -> None:
    name, args = instruction.name, instruction.args
    if name == "ONBUILD":
        raise BuildError("ONBUILD ONBUILD is not allowed")
    if name in ("ADD", "COPY") and len(args) < 2:
        raise BuildError("it needs a source and a destination")
    if not args and name not in ("CMD", "ENTRYPOINT"):
        raise BuildError("it needs an argument")
    if name == "SHELL" and not instruction.json:
        raise BuildError('it needs a JSON list, such as ["/bin/bash", "-c"]')
    if name == "HEALTHCHECK" and (args[0].upper(), len(args) > 1) not in (("NONE", False), ("CMD", True)):
        raise BuildError("it needs either NONE, or CMD and a command")


def _stage_name(args: Sequence[str], earlier: Sequence[Stage]) -> str:
    if len(args) == 1:
        return str(len(earlier))
    if len(args) != 3 or args[1].upper() != "AS":
        raise BuildError("write FROM IMAGE, or FROM IMAGE AS NAME")
    if not re.fullmatch(r"[a-z][a-z0-9_.-]*", name := args[2].lower()):
        raise BuildError("a stage's name is a letter, then letters, digits, '_', '.' and '-'")
    return name
