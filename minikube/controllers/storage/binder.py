"""Kubernetes' persistentvolume-binder: one loop for the claims' side of each binding and one for the volumes'."""

import asyncio

from minikube.client.context import Context
from minikube.controllers.storage import claims, phases


async def run(context: Context) -> None:
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(claims.run(context))
        tasks.create_task(phases.run(context))
