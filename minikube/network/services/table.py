"""One namespace's Service table: what it should hold, what it does hold, and the updates between the two."""

import asyncio
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from ipaddress import IPv4Network
from itertools import filterfalse
from typing import Generic, TypeVar

from minikube.network.kernel import conntrack, links, nftables
from minikube.network.kernel.nftables import Element
from minikube.network.services import rules
from minikube.network.services.plan import LOCALHOST, Frontend, ServiceRoute

# Without root a transaction must fit a socket's ordinary buffer. One frontend is never split.
ELEMENTS_IN_A_BATCH = 2000

Owner = TypeVar("Owner", bound=Hashable)


class ServiceTable(Generic[Owner]):
    def __init__(self, netns: str, service_range: IPv4Network, *, on_node: bool) -> None:
        self._netns = netns
        self._service_range = service_range
        self._on_node = on_node
        self._owned: dict[Owner, Mapping[Frontend, ServiceRoute]] = {}
        self._claims: dict[Frontend, dict[Owner, ServiceRoute]] = {}  # If several claim a frontend, the first has it.
        self._dirty: set[Frontend] = set()
        self._installed: dict[Frontend, set[Element]] | None = None  # None when the kernel must be asked.
        self._chains: set[str] = set()
        self._lock = asyncio.Lock()

    @property
    def owners(self) -> Collection[Owner]:
        return self._owned.keys()

    def want(self, owner: Owner, routes: Mapping[Frontend, ServiceRoute]) -> None:
        """Replace the routes of one Service or pod. They take effect at the next flush."""
        before = self._owned.pop(owner, {})
        for frontend in before.keys() - routes.keys():
            del self._claims[frontend][owner]
            if not self._claims[frontend]:
                del self._claims[frontend]
        for frontend, route in routes.items():
            self._claims.setdefault(frontend, {})[owner] = route
        if routes:
            self._owned[owner] = routes
        self._dirty.update(frontend for frontend, _ in before.items() ^ routes.items())

    async def flush(self) -> None:
        async with self._lock:
            installed, self._installed = self._installed, None
            if installed is None:
                installed = await self._adopt()
                self._dirty.update(installed, self._claims)
            changed, self._dirty = {frontend: self._route(frontend) for frontend in self._dirty}, set()
            sticky = any(e.set == "lifetimes" for frontend in changed for e in installed.get(frontend, ()))
            await self._load_chains(changed)
            for remove, add in _batches(installed, changed):
                await nftables.change(self._netns, rules.TABLE, remove, add)
            if sticky:
                await self._forget_affinities()
            await self._forget_udp_flows(changed)
            self._installed = installed

    def _route(self, frontend: Frontend) -> ServiceRoute | None:
        return next(iter(self._claims.get(frontend, {}).values()), None)

    async def _adopt(self) -> dict[Frontend, set[Element]]:
        """Carry on from what an earlier run left, so that its traffic never stops."""
        installed: dict[Frontend, set[Element]] = {}
        self._chains.clear()
        if rules.TABLE not in await nftables.tables(self._netns):
            await nftables.load(self._netns, rules.base(self._service_range, on_node=self._on_node))
            return installed
        for name in rules.SETS:
            for element in await nftables.elements(self._netns, rules.TABLE, name):
                installed.setdefault(rules.frontend_of(element), set()).add(element)
        return installed

    async def _load_chains(self, changed: Mapping[Frontend, ServiceRoute | None]) -> None:
        needed = {script for route in changed.values() if route for script in rules.chains_for(route)}
        if any(route and frontend.address == LOCALHOST for frontend, route in changed.items()):
            needed.add(rules.LOCALHOST_RULES)
        if missing := needed - self._chains:
            await nftables.load(self._netns, "".join(missing))
            if rules.LOCALHOST_RULES in missing:
                await links.set_sysctls(self._netns, {"ipv4/conf/all/route_localnet": 1})
            self._chains |= missing

    def _routes(self, frontend: Frontend) -> list[ServiceRoute]:
        """For traffic from within the node and from beyond it."""
        return [route for outside in (False, True) if (route := self._route(frontend._replace(outside=outside)))]

    async def _forget_affinities(self) -> None:
        """Release the clients that are bound to an endpoint that has gone."""

        def holds(binding: Element) -> bool:
            routes = self._routes(rules.frontend_of(binding))
            return any(route.affinity_seconds and rules.target_of(binding) in route.targets for route in routes)

        stale = list(filterfalse(holds, await nftables.elements(self._netns, rules.TABLE, rules.AFFINITY)))
        for start in range(0, len(stale), ELEMENTS_IN_A_BATCH):
            await nftables.change(self._netns, rules.TABLE, stale[start : start + ELEMENTS_IN_A_BATCH], ())

    async def _forget_udp_flows(self, changed: Iterable[Frontend]) -> None:
        """UDP has no end of connection, so a client on a fixed port would be sent to a dead endpoint for ever."""
        kept = {
            (frontend.address, frontend.port): {target for route in self._routes(frontend) for target in route.targets}
            for frontend in changed
            if frontend.protocol == "UDP"
        }
        if kept:
            await conntrack.forget_udp(self._netns, lambda asked, target: asked in kept and target not in kept[asked])


def _batches(
    installed: dict[Frontend, set[Element]], changed: Mapping[Frontend, ServiceRoute | None]
) -> Iterator[tuple[list[Element], list[Element]]]:
    """The elements to remove and to add. `installed` is brought up to date along the way."""
    remove: list[Element] = []
    add: list[Element] = []
    for frontend, route in changed.items():
        old, new = installed.pop(frontend, set()), rules.elements(frontend, route) if route else set()
        if new:
            installed[frontend] = new
        remove += old - new
        add += new - old
        if len(remove) + len(add) >= ELEMENTS_IN_A_BATCH:
            yield remove, add
            remove, add = [], []
    yield remove, add
