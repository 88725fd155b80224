"""Options, and kinds of value, that several commands share."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, NamedTuple

import click

from minikube.api import duration
from minikube.api.errors import MkubeError
from minikube.cluster.folder import DEFAULT_NAME, Folder

Command = Callable[..., None]

cluster_name = click.option(
    "--name",
    "--cluster",
    "folder",
    metavar="NAME",
    callback=lambda _context, _option, name: Folder.of(name),
    help=f"Which cluster. [default: $MKUBE_CLUSTER, or {DEFAULT_NAME}]",
)


def address(_context: click.Context, _option: click.Parameter, text: str | None) -> str | None:
    import ipaddress

    try:
        return text and str(ipaddress.IPv4Address(text))
    except ValueError:
        raise click.BadParameter(f"{text} is not an IPv4 address; give one of this machine's, or 0.0.0.0") from None


def address_range(_context: click.Context, option: click.Parameter, text: str | None) -> str | None:
    from minikube.api.address_plan import POD_LIMITS, SERVICE_LIMITS, checked_range

    limits = POD_LIMITS if option.name == "pod_cidr" else SERVICE_LIMITS
    try:
        return None if text is None else checked_range(text, limits)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def _ports(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> list[int] | None:
    listed = words(context, option, given)
    return listed if listed is None else sorted({click.IntRange(1, 65535)(each, option, context) for each in listed})


host_ports = click.option(
    "--host-port",
    "host_ports",
    multiple=True,
    metavar="PORT",
    callback=_ports,
    help="Let pods reach this port of the machine's loopback, at host.mkube.internal.",
)


def words(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> list[str] | None:
    """Repeated or comma-separated. An empty value clears the stored setting."""
    return [word.strip() for each in given for word in each.split(",") if word.strip()] if given else None


def urls(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> list[str] | None:
    listed = words(context, option, given)
    for url in listed or ():
        if not url.startswith(("http://", "https://")):
            raise click.BadParameter(f"{url} is not a URL; begin it with https:// or http://")
    return listed


def _mirrors(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> list[str] | None:
    for each in (listed := words(context, option, given)) or ():
        from minikube.images.hosts import Mirror

        try:
            Mirror.parse(each)
        except MkubeError as error:
            raise click.BadParameter(str(error)) from None
    return listed


def _insecure_hosts(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> list[str] | None:
    for each in (listed := words(context, option, given)) or ():
        from minikube.images.hosts import is_host_or_range

        if not is_host_or_range(each):
            raise click.BadParameter(f"{each} is not a host; write it like registry.lan:5000 or 10.0.0.0/24")
    return listed


def registry_options(command: Command) -> Command:
    """They are passed as `registry_mirrors` and `insecure_registries`, which are None if they were not given."""
    mirrors = click.option(
        "--registry-mirror",
        "registry_mirrors",
        multiple=True,
        metavar="[REGISTRY=]URL",
        callback=_mirrors,
        help="Pull from here first. Without REGISTRY, for Docker Hub.",
    )
    insecure = click.option(
        "--insecure-registry",
        "insecure_registries",
        multiple=True,
        metavar="HOST",
        callback=_insecure_hosts,
        help="Accept plain HTTP, or any certificate, from this registry.",
    )
    return mirrors(insecure(command))


class Duration(click.ParamType[float]):
    """Go's form, such as 90s or 1h30m, as seconds."""

    name = "duration"

    def convert(self, value: str | float, param: click.Parameter | None, ctx: click.Context | None) -> float:
        try:
            return duration.parse(value) if isinstance(value, str) else value
        except ValueError:
            self.fail(f"{value} is not a duration; write it like 30s, 5m or 1h30m", param, ctx)


def on_by_default(*names: str, help: str) -> Callable[[Any], Any]:
    return click.option(*names, is_flag=True, default=True, flag_value=True, help=f"{help} [on unless =false]")


def stacked(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """Several decorators as one."""

    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def gathered(parameter: str, record: type[NamedTuple]) -> Callable[[Command], Command]:
    """Pass the options that are named like the record's fields as one argument."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_record(*given: Any, **options: Any) -> None:
            fields = {name: options.pop(name) for name in record._fields if name in options}
            command(*given, **options, **{parameter: record(**fields)})  # type: ignore[call-overload]

        return with_record

    return decorate


def parse_taint(text: str) -> dict[str, str]:
    pair, colon, effect = text.rpartition(":")
    if not colon:
        raise click.UsageError(f"the taint {text} has no effect; write it like gpu=true:NoSchedule")
    key, _, value = pair.partition("=")
    return {"key": key, "effect": effect} | ({"value": value} if value else {})


def parse_pairs(given: Sequence[str], flag: str) -> dict[str, str]:
    if bare := [text for text in given if "=" not in text]:
        raise click.BadParameter(f"{bare[0]} has no value; write KEY=VALUE", param_hint=flag)
    return {key: value for key, _, value in (text.partition("=") for text in given)}
