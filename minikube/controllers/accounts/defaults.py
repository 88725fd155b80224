"""The two objects that every namespace has: the `default` ServiceAccount and the cluster's CA certificate."""

from collections.abc import Callable
from contextlib import suppress

from minikube.api.errors import NotFound
from minikube.api.meta import is_deleting
from minikube.api.resource import Key, Object
from minikube.api.resources import CONFIG_MAPS, NAMESPACES, SERVICE_ACCOUNTS
from minikube.api.types.core import Namespace, ServiceAccount
from minikube.api.well_known import ROOT_CA
from minikube.client.context import Context
from minikube.client.loop import reconciling

ACCOUNT = "default"
ROOT_CA_ANNOTATIONS = {"kubernetes.io/description": "The CA bundle with which pods verify the API server."}


async def keep_service_account(context: Context) -> None:
    namespaces, accounts = await context.informer(NAMESPACES), await context.informer(SERVICE_ACCOUNTS)

    async def reconcile(namespace: Namespace) -> None:
        name = namespace["metadata"]["name"]
        if not is_deleting(namespace) and accounts.get(Key(name, ACCOUNT)) is None:
            account: ServiceAccount = {"metadata": {"namespace": name, "name": ACCOUNT}}
            with suppress(NotFound):  # The namespace is gone.
                await context.client.create(SERVICE_ACCOUNTS, account)

    loop = reconciling(context, namespaces, reconcile)
    loop.follow(accounts, _namespace_if_named(ACCOUNT))
    await loop.run()


async def publish_root_ca(context: Context, ca_bundle: str) -> None:
    namespaces, config_maps = await context.informer(NAMESPACES), await context.informer(CONFIG_MAPS)
    data = {"ca.crt": ca_bundle}

    async def reconcile(namespace: Namespace) -> None:
        if is_deleting(namespace):
            return
        name = namespace["metadata"]["name"]
        published = config_maps.get(Key(name, ROOT_CA))
        if published is None:
            published = {
                "metadata": {"namespace": name, "name": ROOT_CA, "annotations": ROOT_CA_ANNOTATIONS},
                "data": data,
            }
            with suppress(NotFound):  # The namespace is gone.
                await context.client.create(CONFIG_MAPS, published)
        elif published.get("data") != data:
            published = {**published, "data": data}
            await context.client.update(CONFIG_MAPS, published)

    loop = reconciling(context, namespaces, reconcile)
    loop.follow(config_maps, _namespace_if_named(ROOT_CA))
    await loop.run()


def _namespace_if_named(name: str) -> Callable[[Object], list[Key]]:
    return lambda obj: [Key("", obj["metadata"]["namespace"])] if obj["metadata"]["name"] == name else []
