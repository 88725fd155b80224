"""The options by which a verb chooses its cluster, identity and objects, and their shell completion."""

from collections.abc import Callable, Sequence
from functools import wraps
from pathlib import Path
from typing import Any, NamedTuple

import click

from minikube.api.errors import MkubeError
from minikube.api.resources import BUILT_IN
from minikube.cli.kube.session import ApiSession
from minikube.cli.kube.targets import ObjectRef, Selection, get
from minikube.cli.options import Command, gathered, stacked
from minikube.cli.output import warn
from minikube.client import kubeconfig as kubeconfigs
from minikube.client.rest import RestClient
from minikube.cluster.folder import Folder


class ConfigFlags(NamedTuple):
    namespace: str | None = None
    cluster: str | None = None
    kubeconfig: Path | None = None
    context: str | None = None
    as_user: str | None = None
    as_uid: str | None = None
    as_groups: Sequence[str] = ()

    def session(self) -> ApiSession:
        if self.context and not self.kubeconfig:
            raise click.UsageError("--context needs --kubeconfig; mkube's own clusters are chosen by --cluster")
        if self.cluster and self.kubeconfig:
            raise click.UsageError("choose the cluster by its name or by --kubeconfig, not both")
        if self.kubeconfig:
            session = ApiSession(
                RestClient(kubeconfigs.load(self.kubeconfig, self.context), on_warning=warn), self.namespace
            )
        else:
            session = ApiSession.on(Folder.of(self.cluster), self.namespace)
        # As in kubectl, each flag overrides one field of the kubeconfig and leaves the others.
        flags: dict[str, Any] = {"user": self.as_user, "uid": self.as_uid, "groups": self.as_groups or None}
        overrides = {field: value for field, value in flags.items() if value is not None}
        config = session.rest.config
        session.rest.config = config._replace(impersonation=config.impersonation._replace(**overrides))
        return session


def with_session(command: Command) -> Command:
    """Give a command the options that choose a cluster, an identity and a namespace, and pass it the session."""

    @click.option(
        "-n",
        "--namespace",
        metavar="NAME",
        help="The namespace to work in. [default: $MKUBE_NAMESPACE, or default]",
        shell_complete=complete_names("namespaces"),
    )
    @click.option(
        "--cluster",
        metavar="NAME",
        help="Which mkube cluster; also spelled --name. [default: $MKUBE_CLUSTER, or mkube]",
    )
    @click.option("--kubeconfig", type=click.Path(path_type=Path), help="Use this cluster in place of mkube's.")
    @click.option("--context", metavar="NAME", help="A context of that kubeconfig.")
    @click.option("--as", "as_user", metavar="USER", help="Impersonate this user or service account.")
    @click.option("--as-group", "as_groups", multiple=True, metavar="GROUP", help="A group of that user; repeatable.")
    @click.option("--as-uid", metavar="UID", help="The UID of that user.")
    @gathered("flags", ConfigFlags)
    @wraps(command)
    def wrapper(flags: ConfigFlags, **arguments: Any) -> None:
        session = flags.session()
        command(session, **arguments)
        if session.failed:
            click.get_current_context().exit(1)

    return wrapper


container_option = click.option("-c", "--container", metavar="NAME", help="[default: the pod's first]")
all_namespaces_option = click.option("-A", "--all-namespaces", is_flag=True, help="In every namespace.")
selector_option = click.option(
    "-l", "--selector", "labels", default="", help="Only objects with these labels, like app=web."
)
file_options = stacked(
    click.option(
        "-f",
        "--filename",
        "files",
        multiple=True,
        type=click.Path(allow_dash=True),
        help="A file, a folder, a URL, or - for standard input.",
    ),
    click.option("-R", "--recursive", is_flag=True, help="Read folders within folders too."),
    selector_option,
    gathered("selection", Selection),
)


def object_options(*, all_namespaces: bool = True) -> Callable[[Command], Command]:
    """Give a command kubectl's ways to name objects, and pass it the `selection`."""
    own = stacked(
        click.argument("words", metavar="[TYPE [NAME...] | TYPE/NAME...]", nargs=-1, shell_complete=_complete_objects),
        click.option("--field-selector", "fields", default="", help="Only objects with these fields."),
        click.option("--all", "select_all", is_flag=True, help="Every object of the type."),
    )
    return stacked(own, all_namespaces_option, file_options) if all_namespaces else stacked(own, file_options)


def complete_names(type_: str) -> Callable[[click.Context, click.Parameter, str], list[str]]:
    return lambda context, _parameter, prefix: _names(context, type_, prefix)


def complete_pods(context: click.Context, parameter: click.Parameter, prefix: str) -> list[str]:
    return _complete_objects(context, parameter, prefix) if "/" in prefix else _names(context, "pods", prefix)


def _complete_objects(context: click.Context, _parameter: click.Parameter, prefix: str) -> list[str]:
    type_, slash, name = prefix.partition("/")
    if slash:
        return [f"{type_}/{each}" for each in _names(context, type_, name)]
    if earlier := context.params.get("words"):
        return _names(context, earlier[0], prefix)
    return sorted({resource.plural for resource in BUILT_IN if resource.plural.startswith(prefix)})


def _names(context: click.Context, type_: str, prefix: str) -> list[str]:
    typed = {name: value for name, value in context.params.items() if value and name in ConfigFlags._fields}
    folder = context.params.get("folder")  # The commands that manage a cluster have this in place of the flags.
    try:
        session = ApiSession.on(folder) if folder else ConfigFlags(**typed).session()
        found = get(session, ObjectRef(session.resources(type_)[0], session.namespace))
    except (MkubeError, click.UsageError):
        return []  # A completion has nowhere to show an error.
    return [name for obj in found if (name := obj["metadata"]["name"]).startswith(prefix)]
