"""Which objects a workload controls, and the loop that wakes it when one of them changes."""

from collections.abc import Awaitable, Callable, Collection, Iterable
from typing import Any

from minikube.api import clock
from minikube.api.errors import Conflict
from minikube.api.meta import controlled_by, controller_of, is_deleting, key_of, labels_of
from minikube.api.resource import Key, Object, T
from minikube.api.resources import REPLICATION_CONTROLLERS
from minikube.api.selectors import Selector, from_label_selector, from_labels
from minikube.client.context import Context
from minikube.client.informer import by_controller_uid, by_label, by_namespace
from minikube.client.loop import Loop, controller_key, reconciling
from minikube.client.pacing import filtered, pause_after
from minikube.controllers.workloads.cache import CachedWriter, slow_start_batches


def workload_loop(
    context: Context,
    owners: CachedWriter[T],
    dependents: CachedWriter[Any],
    reconcile: Callable[[T], Awaitable[float | None]],
) -> Loop[Key]:
    """`reconcile` returns the time by the clock at which it wants another pass, or None."""
    controllers_of = controller_key(owners.resource)

    async def paced(owner: T) -> float | None:
        began = clock.now()
        due = await reconcile(owner)
        await pause_after(len(controlled(owner, dependents)), took=max(clock.now() - began, 0))
        return None if due is None else due - clock.now()

    def concerned(old: Object | None, new: Object | None) -> Iterable[Key]:
        keys = [*(controllers_of(old) if old else ()), *(controllers_of(new) if new else ())]
        if new and not controller_of(new) and (not old or controller_of(old) or labels_of(old) != labels_of(new)):
            neighbours = owners.informer.in_namespace(new["metadata"]["namespace"])
            keys += [key_of(owner) for owner in neighbours if selector_of(owner).matches(labels_of(new))]
        return keys

    loop = reconciling(context, owners.informer, paced)
    loop.follow_changes(dependents.informer, concerned, if_any=owners.informer)
    return loop


def selector_of(owner: Object) -> Selector:
    selector = owner["spec"].get("selector")
    return from_labels(selector) if owner["kind"] == REPLICATION_CONTROLLERS.kind else from_label_selector(selector)


def controlled(owner: Object, dependents: CachedWriter[T]) -> Collection[T]:
    return dependents.informer.index(by_controller_uid)[owner["metadata"]["uid"]]


async def claim(
    owners: CachedWriter[Any],
    owner: Object,
    dependents: CachedWriter[T],
    adoptable: Callable[[T], bool] = lambda _: True,
) -> list[T]:
    """Release what no longer matches the selector, adopt orphans that do, and return what `owner` then has."""
    selector, (namespace, name), uid = selector_of(owner), key_of(owner), owner["metadata"]["uid"]

    def is_local(dependent: T) -> bool:
        return bool(dependent["metadata"]["namespace"] == namespace)

    def is_stray(dependent: T) -> bool:
        return not selector.matches(labels_of(dependent)) and is_local(dependent)

    async def release(stray: T) -> None:
        others = [reference for reference in stray["metadata"]["ownerReferences"] if reference["uid"] != uid]
        await dependents.set_metadata(stray, ownerReferences=others or None)

    async def adopt(orphan: T) -> None:
        others = [reference for reference in orphan["metadata"].get("ownerReferences", ()) if reference["uid"] != uid]
        await dependents.set_metadata(orphan, ownerReferences=[*others, controlled_by(owners.resource, owner)])

    if is_deleting(owner):
        return await filtered(controlled(owner, dependents), is_local)
    await slow_start_batches(release, await filtered(controlled(owner, dependents), is_stray))
    if orphans := list(filter(adoptable, _orphans(dependents, namespace, selector))):
        # They may be orphans because this very owner is being deleted, and adoption would take them with it.
        current = await owners.client.get(owners.resource, key_of(owner))
        if current["metadata"]["uid"] != uid or is_deleting(current):
            raise Conflict.of(owners.resource, name, "it has just been deleted")
        await slow_start_batches(adopt, orphans)
    return await filtered(controlled(owner, dependents), is_local)


def _orphans(dependents: CachedWriter[T], namespace: str, selector: Selector) -> list[T]:
    index = dependents.informer.index(_orphans_by_label)
    pinned = [(r.key, value) for r in selector.requirements if (value := selector.pinned(r.key)) is not None]
    candidates = min((index[namespace, *label] for label in pinned), key=len, default=index[namespace])
    return [each for each in candidates if selector.matches(labels_of(each))]


def _orphans_by_label(obj: Object) -> Collection[str | tuple[str, str, str]]:
    return () if controller_of(obj) or is_deleting(obj) else (*by_namespace(obj), *by_label(obj))
