"""What the network writes to the API once for the whole cluster. It runs beside the controllers."""

import asyncio
from collections.abc import Callable

from minikube.client.context import Context
from minikube.client.relay import Address
from minikube.network import gateway_hooks
from minikube.network.addresses import reachable
from minikube.network.ingress import status
from minikube.network.policy import external
from minikube.network.services import built_in


async def lead(
    context: Context, address: str, api: Address | None = None, gateway: Callable[[], str | None] = lambda: None
) -> None:
    """`address` is the one that the Ingress answers on. The other two are for `built_in.run`."""
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(built_in.run(context, api, gateway))
        tasks.create_task(external.evict_selected_pods(context.named("network-policy")))
        tasks.create_task(status.run(context.named("ingress-controller"), reachable(address)))
        tasks.create_task(gateway_hooks.write_status(context.named("gateway-controller")))
