"""One node's policy table: the elements that it should hold, those that it does, and the updates between the two."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import TypeVar

from minikube.network.errors import NetworkError
from minikube.network.kernel import nftables
from minikube.network.kernel.nftables import Element
from minikube.network.policy.rules import HOOKS, ISOLATED

Item = TypeVar("Item")

TABLE = "mkube-policy"  # With a number, which rises each time that the rules change.
# Without root a transaction must fit a socket's ordinary buffer.
STATEMENTS_IN_A_BATCH, ELEMENTS_IN_A_BATCH = 300, 1000


class PolicyTable:
    def __init__(self, netns: str) -> None:
        self._netns = netns
        self._name = ""
        self._owned: dict[Hashable, frozenset[Element]] = {}
        self._wanted: Counter[Element] = Counter()  # By how many owners: for a moment two pods may share an address.
        self._dirty: set[Element] = set()
        self._installed: set[Element] = set()
        self._statements: Sequence[str] | None = None  # Those in force, if known.

    def want(self, owner: Hashable, elements: frozenset[Element]) -> None:
        """Replace the elements of one pod. They take effect at the next flush."""
        before = self._owned.pop(owner, frozenset())
        if elements:
            self._owned[owner] = elements
        self._wanted.update(elements - before)
        for element in before - elements:
            self._wanted[element] -= 1
            if not self._wanted[element]:
                del self._wanted[element]
        self._dirty |= before ^ elements

    def clear(self) -> None:
        self._dirty.update(self._wanted)
        self._owned.clear()
        self._wanted.clear()

    async def flush(self, statements: Sequence[str]) -> None:
        """`statements` make the sets and chains. A node does without them until it has a pod to isolate."""
        loaded, self._statements = self._statements, None
        dirty, self._dirty = self._dirty, set()
        if statements != loaded and not any(each.set in ISOLATED for each in (dirty if loaded == () else self._wanted)):
            statements = ()
        if statements != loaded:
            await self._replace(statements)
        elif statements:
            await self._update(dirty)
        self._statements = statements

    async def _update(self, dirty: Iterable[Element]) -> None:
        """What forbids goes before what allows, so that nothing slips through between two batches."""

        def order(element: Element) -> int:
            if element.set in ISOLATED:
                return 0 if element in wanted else 3
            return 2 if element in wanted else 1

        wanted, installed = self._wanted, self._installed
        changed = sorted((each for each in dirty if (each in wanted) != (each in installed)), key=order)
        for batch in _batches(changed, ELEMENTS_IN_A_BATCH):
            remove, add = [each for each in batch if each in installed], [each for each in batch if each in wanted]
            await nftables.change(self._netns, self._name, remove, add)
            installed.symmetric_difference_update(batch)

    async def _replace(self, statements: Sequence[str]) -> None:
        """The new table is filled beside the old, and sees no packet until one transaction swaps the two."""
        old = [name for name in await nftables.tables(self._netns) if name.startswith(TABLE)]
        swap = "".join(map(nftables.dropping, old))
        if statements:
            self._name = f"{TABLE}-{max((int(name[len(TABLE) + 1 :] or 0) for name in old), default=0) + 1}"
            await self._fill(statements)
            swap += self._script(HOOKS)
        if swap:
            await nftables.load(self._netns, swap)

    async def _fill(self, statements: Sequence[str]) -> None:
        try:
            for batch in _batches(statements, STATEMENTS_IN_A_BATCH):
                await nftables.load(self._netns, self._script(batch))
            self._installed = set()
            await self._update(self._wanted)
        except (NetworkError, OSError):
            with suppress(NetworkError, OSError):  # Or each attempt would leave a table behind.
                await nftables.load(self._netns, nftables.dropping(self._name))
            raise

    def _script(self, statements: Iterable[str]) -> str:
        table = f"ip {self._name}"
        parts = (statement.partition(" ") for statement in statements)
        return f"add table {table}\n" + "".join(f"add {kind} {table} {rest}\n" for kind, _, rest in parts)


def _batches(items: Sequence[Item], size: int) -> Iterator[Sequence[Item]]:
    return (items[start : start + size] for start in range(0, len(items), size))
