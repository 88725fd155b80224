"""What every verb works on."""

from collections.abc import Sequence

from minikube.api.errors import NotFound
from minikube.apiserver.admission import Admission
from minikube.apiserver.registry.addresses import Addresses
from minikube.apiserver.registry.catalog import Catalog
from minikube.apiserver.registry.request import Target
from minikube.apiserver.settings import Settings
from minikube.store.protocol import Record, Store


class Registry:
    def __init__(self, store: Store, settings: Settings) -> None:
        self.store = store
        self.settings = settings
        self.catalog = Catalog(store)
        # By collection, namespace and revision: lists that are being read a page at a time.
        self.paged: dict[tuple[str, str, int], Sequence[Record]] = {}
        self.admission = Admission(store)
        self.addresses = Addresses(store, settings.service_range, settings.node_ports)

    async def find(self, target: Target) -> Record | None:
        await self.store.sync()
        return self.store.get(target.served.collection, target.key)

    async def get(self, target: Target) -> Record:
        if record := await self.find(target):
            return record
        raise NotFound.of(target.resource, target.key.name)
