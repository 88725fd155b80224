"""The instructions that change only an image's configuration."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from minikube.api import duration
from minikube.builder.dockerfile import Expander, Instruction
from minikube.builder.errors import BuildError
from minikube.images.image import ImageConfig
from minikube.runtime.signals import parse_signal

_PORTS = re.compile(r"(?:.*:)?(\d{1,5})(?:-(\d{1,5}))?(?:/(tcp|udp|sctp)?)?", re.IGNORECASE)
_TIMES = {
    "interval": "Interval",
    "timeout": "Timeout",
    "start-period": "StartPeriod",
    "start-interval": "StartInterval",
}


def apply(config: ImageConfig, instruction: Instruction, expand: Expander) -> ImageConfig:
    args = instruction.args
    match instruction.name:
        case "CMD":
            return replace(config, cmd=command(config, instruction))
        case "ENTRYPOINT":
            return replace(config, entrypoint=command(config, instruction))
        case "ENV":
            return replace(config, env={**config.env, **_pairs(args, expand)})
        case "EXPOSE":
            ports = [port for arg in args for word in expand.words(arg) for port in _ports(word)]
            return replace(config, exposed_ports=_union(config.exposed_ports, ports))
        case "HEALTHCHECK":
            return replace(config, healthcheck=_healthcheck(instruction))
        case "LABEL":
            return replace(config, labels={**config.labels, **_pairs(args, expand)})
        case "MAINTAINER":
            return replace(config, author=args[0])
        case "ONBUILD":
            return replace(config, on_build=(*config.on_build, args[0]))
        case "SHELL":
            return replace(config, shell=tuple(args))
        case "STOPSIGNAL":
            parse_signal(name := expand.word(args[0]))
            return replace(config, stop_signal=name)
        case "USER":
            return replace(config, user=expand.word(args[0]))
        case "VOLUME":
            if not all(paths := list(map(expand.word, args))):
                raise BuildError("a volume's path is empty")
            return replace(config, volumes=_union(config.volumes, paths))
    raise BuildError(f"{instruction.name} is not supported here")


def command(config: ImageConfig, instruction: Instruction) -> tuple[str, ...]:
    if instruction.json or not instruction.args:
        return tuple(instruction.args)
    return in_shell(config, instruction.args[0])


def in_shell(config: ImageConfig, script: str) -> tuple[str, ...]:
    return (*(config.shell or ("/bin/sh", "-c")), script)


def _pairs(args: Sequence[str], expand: Expander) -> dict[str, str]:
    pairs = {expand.word(key): expand.word(value) for key, value in zip(args[::3], args[1::3], strict=True)}
    if "" in pairs:
        raise BuildError("a name is empty")
    return pairs


def _union(old: Sequence[str], new: Sequence[str]) -> tuple[str, ...]:
    return tuple(sorted({*old, *new}))


def _ports(word: str) -> list[str]:
    if not (found := _PORTS.fullmatch(word)) or not int(found[1]) <= int(found[2] or found[1]) < 2**16:
        raise BuildError(f"{word} is not a port; write it like 80, 53/udp or 8000-8010")
    protocol = (found[3] or "tcp").lower()
    return [f"{port}/{protocol}" for port in range(int(found[1]), int(found[2] or found[1]) + 1)]


def _healthcheck(instruction: Instruction) -> Mapping[str, Any]:
    kind, *words = instruction.args
    if kind.upper() == "NONE":
        return {"Test": ["NONE"]}
    if not (retries := instruction.flag("retries", "0")).isdecimal():
        raise BuildError(f"--retries={retries} is not a count")
    numbers = {field: round(duration.parse(instruction.flag(flag, "0")) * 1e9) for flag, field in _TIMES.items()}
    given = {field: number for field, number in (numbers | {"Retries": int(retries)}).items() if number}
    return {"Test": ["CMD" if instruction.json else "CMD-SHELL", *words], **given}
