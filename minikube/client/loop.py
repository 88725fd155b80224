"""The one reconcile loop. Reconcilers read the present state and just fail; this queues, reports and backs off.

async def run(context: Context) -> None:
    replica_sets, pods = await context.informer(REPLICA_SETS), await context.informer(PODS)

    async def reconcile(replica_set: ReplicaSet) -> float | None: ...

    loop = reconciling(context, replica_sets, reconcile)
    loop.follow(pods, controller_key(REPLICA_SETS))
    await loop.run()
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable
from contextlib import ExitStack, suppress
from typing import Any, Generic

from minikube.api.errors import AlreadyExists, Conflict, Forbidden, MkubeError, NotFound, first_cause
from minikube.api.meta import controller_of, key_of
from minikube.api.resource import Key, Object, Resource, T
from minikube.client.backoff import backoff
from minikube.client.context import Context
from minikube.client.informer import Informer
from minikube.client.pacing import turn
from minikube.client.queue import K, WorkQueue

log = logging.getLogger(__name__)

# These mean that the cache was behind, which the next reconcile fixes.
RACES = (Conflict, AlreadyExists, NotFound)
RACES_BEFORE_REPORTING = 8
STALL_SECONDS, MAX_WORKERS = 0.25, 1024


class Loop(Generic[K]):
    """Runs `reconcile` on each queued key. It returns the seconds until it should run again, or None."""

    def __init__(
        self,
        name: str,
        reconcile: Callable[[K], Awaitable[float | None]],
        *,
        workers: int = 16,
        report: Callable[[K, Exception], None] | None = None,
    ) -> None:
        self.queue: WorkQueue[K] = WorkQueue(name)
        self._name = name
        self._reconcile = reconcile
        self._workers = workers
        self._report = report
        self._failures: dict[K, int] = {}
        self._subscriptions = ExitStack()
        self._idle = self._busy = self._reconciles = 0
        self._stall_check: asyncio.TimerHandle | None = None

    def follow(
        self, informer: Informer[T], keys: Callable[[T], Iterable[K]], *, if_any: Informer[Any] | None = None
    ) -> None:
        """When an object changes, queue the `keys` of its old state and of its new."""

        def of_both(old: T | None, new: T | None) -> Iterable[K]:
            return [*(keys(old) if old else ()), *(keys(new) if new else ())]

        self.follow_changes(informer, of_both, if_any=if_any)

    def follow_changes(
        self,
        informer: Informer[T],
        keys: Callable[[T | None, T | None], Iterable[K]],
        *,
        if_any: Informer[Any] | None = None,
    ) -> None:
        """For a loop that cares about only some changes, and so must compare the two states.

        Changes are not looked at while `if_any` is empty: a cluster with no Jobs does not pay for them on each pod.
        """
        interested = True if if_any is None else if_any.all()

        def enqueue(old: T | None, new: T | None) -> None:
            if interested:
                for key in keys(old, new):
                    self.queue.add(key)

        self._subscriptions.enter_context(informer.subscription(enqueue))

    async def run(self) -> None:
        with self._subscriptions:
            self._subscriptions.callback(self.queue.close)
            self._subscriptions.callback(self._cancel_stall_check)
            async with asyncio.TaskGroup() as self._tasks:
                self._add_workers(1)  # Most loops never need more.

    def _add_workers(self, count: int) -> None:
        self._idle += count
        with suppress(RuntimeError):  # The loop is being stopped.
            for _ in range(count):
                self._tasks.create_task(self._work())

    def _on_all_busy(self) -> None:
        if self._busy < self._workers:
            self._add_workers(min(self._busy, self._workers - self._busy))
        else:
            self._schedule_stall_check()

    def _grow_if_stalled(self, reconciles_before: int) -> None:
        """If every worker is waiting, as for a slow webhook, other keys get workers of their own."""
        self._stall_check = None
        if self._idle:
            return
        if self._reconciles == reconciles_before and self._busy < MAX_WORKERS:
            self._add_workers(self._busy)
        else:
            self._schedule_stall_check()

    def _schedule_stall_check(self) -> None:
        if self._stall_check is None and self._workers > 1:  # A single worker promises one reconcile at a time.
            loop = asyncio.get_running_loop()
            self._stall_check = loop.call_later(STALL_SECONDS, self._grow_if_stalled, self._reconciles)

    def _cancel_stall_check(self) -> None:
        if self._stall_check:
            self._stall_check.cancel()
        self._stall_check, self._idle, self._busy = None, 0, 0

    async def _work(self) -> None:
        while self._idle <= self._workers or not self.queue.is_empty():
            key = await self.queue.take()
            self._idle, self._busy = self._idle - 1, self._busy + 1
            if not self._idle:
                self._on_all_busy()
            await turn("reconciles")
            try:
                delay = await self._reconcile(key)
                self._failures.pop(key, None)
            except Exception as error:
                delay = self._failed(key, error)
            self.queue.done(key)
            if delay is not None:
                self.queue.add_after(key, delay)
            self._idle, self._busy, self._reconciles = self._idle + 1, self._busy - 1, self._reconciles + 1
        self._idle -= 1

    def _failed(self, key: K, error: Exception) -> float | None:
        error = first_cause(error)
        if is_namespace_terminating(error):
            self._failures.pop(key, None)
            return None
        failures = self._failures[key] = self._failures.get(key, 0) + 1
        if not isinstance(error, RACES) or failures > RACES_BEFORE_REPORTING:
            unexpected = None if isinstance(error, MkubeError) else error
            log.warning("%s cannot reconcile %s: %s", self._name, key, error, exc_info=unexpected)
            if self._report:
                self._report(key, error)
        return backoff(failures, first=0.005, longest=60)


def is_namespace_terminating(error: Exception) -> bool:
    """Such an error is neither reported nor retried."""
    causes = error.details.get("causes", ()) if isinstance(error, Forbidden) else ()
    return any(cause.get("reason") == "NamespaceTerminating" for cause in causes)


def reconciling(
    context: Context, subjects: Informer[T], reconcile: Callable[[T], Awaitable[float | None]], *, workers: int = 16
) -> Loop[Key]:
    """A loop over the objects of `subjects` that still exist. A failure becomes an event on its object."""

    async def reconcile_key(key: Key) -> float | None:
        subject = subjects.get(key)
        return None if subject is None else await reconcile(subject)

    def report(key: Key, error: Exception) -> None:
        if subject := subjects.get(key):
            context.events.warning(subject, "FailedSync", str(error) or type(error).__name__)

    loop = Loop(context.events.component, reconcile_key, workers=workers, report=report)
    loop.follow(subjects, lambda subject: (key_of(subject),))
    return loop


def controller_key(resource: Resource[Any]) -> Callable[[Object], tuple[Key, ...]]:
    """For `follow`: the key of an object's controller, if that is one of `resource`."""

    def keys(obj: Object) -> tuple[Key, ...]:
        owner = controller_of(obj)
        if owner is None or owner["kind"] != resource.kind:
            return ()
        return (Key(obj["metadata"].get("namespace", "") if resource.namespaced else "", owner["name"]),)

    return keys
