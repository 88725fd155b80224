"""Events, written in the background so that reporting never holds up the work. Repeats raise a count."""

from __future__ import annotations

import asyncio
import logging
from collections import OrderedDict
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from minikube.api import clock
from minikube.api.errors import ApiError, Forbidden, NotFound, Unreachable
from minikube.api.meta import reference_to
from minikube.api.resource import Key, Object
from minikube.api.resources import EVENTS
from minikube.client.pacing import until_idle
from minikube.client.protocol import Client

if TYPE_CHECKING:
    from minikube.api.types.core import Event, ObjectReference

log = logging.getLogger(__name__)

SLOW_WRITE_SECONDS = 1  # An event that a webhook holds for longer does not hold up the rest.
BACKLOG = 20_000
CACHE_SIZE = 4096
BATCH = 32
LONGEST_MESSAGE = 1024
# As in Kubernetes, each object's events are rate-limited: a burst, then one event every five minutes.
BURST = 25
REFILL_SECONDS = 300
FORGET_DELAY_SECONDS = 10  # Some events, such as Killing, can come just after their object has gone.


class EventKey(NamedTuple):
    """All that makes two events the same."""

    uid: str
    field_path: str
    component: str
    host: str
    type: str
    reason: str
    message: str


@dataclass(slots=True)
class EventSeries:
    client: Client
    about: ObjectReference
    first: float
    last: float
    count: int = 1
    stored: Key | None = None


class EventSink:
    def __init__(self) -> None:
        self._unwritten: dict[EventKey, EventSeries] = {}
        self._written: OrderedDict[EventKey, EventSeries] = OrderedDict()  # The most recent last.
        self._buckets: OrderedDict[tuple[str, str], tuple[float, float]] = OrderedDict()  # Tokens, and their time.
        self._wake = asyncio.Event()
        self._deleted: set[str] = set()  # By uid.
        self._any_deleted = asyncio.Event()
        self._last_name = 0

    def add(self, identity: EventKey, obj: Object, client: Client) -> None:
        now = clock.now()
        if series := self._unwritten.get(identity) or self._written.get(identity):
            series.count += 1
            series.last = now
        if identity not in self._unwritten and len(self._unwritten) < BACKLOG and self._allows(identity, now):
            self._unwritten[identity] = series or EventSeries(client, reference_to(obj), now, now)
            self._wake.set()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            while True:
                await self._wake.wait()
                self._wake.clear()
                pending = list(self._unwritten)
                for start in range(0, len(pending), BATCH):
                    await until_idle()
                    writes = [tasks.create_task(self._write(each)) for each in pending[start : start + BATCH]]
                    await asyncio.wait(writes, timeout=SLOW_WRITE_SECONDS)

    def on_change(self, old: Object | None, new: Object | None) -> None:
        """A handler for informers."""
        if old is not None and new is None and (uid := old["metadata"].get("uid")):
            self._deleted.add(uid)
            self._any_deleted.set()

    async def forget_deleted(self) -> None:
        """A uid is never used again, so nothing about a deleted object will be repeated."""
        while True:
            await self._any_deleted.wait()
            self._any_deleted.clear()
            deleted, self._deleted = self._deleted, set()
            await asyncio.sleep(FORGET_DELAY_SECONDS)
            self._written = OrderedDict(item for item in self._written.items() if item[0].uid not in deleted)
            self._buckets = OrderedDict(item for item in self._buckets.items() if item[0][0] not in deleted)

    def _allows(self, identity: EventKey, now: float) -> bool:
        topic = identity.uid, identity.reason
        left, since = self._buckets.pop(topic, (BURST, now))
        left = min(BURST, left + (now - since) / REFILL_SECONDS)
        self._buckets[topic] = left - (left >= 1), now
        if len(self._buckets) > CACHE_SIZE:
            self._buckets.popitem(last=False)
        return left >= 1

    async def _write(self, identity: EventKey) -> None:
        series = self._unwritten.pop(identity)
        self._written.pop(identity, None)
        self._written[identity] = series
        if len(self._written) > CACHE_SIZE:
            self._written.popitem(last=False)
        try:
            if series.stored:
                with suppress(NotFound):  # It expired, so create it again.
                    repeat = {"count": series.count, "lastTimestamp": clock.timestamp(series.last)}
                    await series.client.patch(EVENTS, series.stored, repeat)
                    return
            key = Key(series.about.get("namespace", "default"), self._name_for(series))
            await series.client.create(EVENTS, _event(key, identity, series))
            series.stored = key
        except (Forbidden, NotFound):
            pass  # Its namespace is terminating or deleted.
        except (ApiError, Unreachable) as error:
            log.warning("cannot record the event %s about %s: %s", identity.reason, series.about["name"], error)

    def _name_for(self, series: EventSeries) -> str:
        self._last_name = max(self._last_name + 1, int(series.last * 1e9))
        return f"{series.about['name'][:230].rstrip('.-')}.{self._last_name:x}"


def _event(key: Key, identity: EventKey, series: EventSeries) -> Event:
    return {
        "metadata": {"namespace": key.namespace, "name": key.name},
        "involvedObject": {**series.about, "fieldPath": identity.field_path} if identity.field_path else series.about,
        "reason": identity.reason,
        "message": identity.message,
        "source": {"component": identity.component, "host": identity.host}
        if identity.host
        else {"component": identity.component},
        "firstTimestamp": clock.timestamp(series.first),
        "lastTimestamp": clock.timestamp(series.last),
        "count": series.count,
        "type": identity.type,
        "reportingComponent": identity.component,
        "reportingInstance": identity.host,
    }


@dataclass(frozen=True)
class Recorder:
    sink: EventSink
    client: Client
    component: str
    host: str = ""

    def normal(self, obj: Object, reason: str, message: str, *, field_path: str = "") -> None:
        self._add(obj, field_path, "Normal", reason, message)

    def warning(self, obj: Object, reason: str, message: str, *, field_path: str = "") -> None:
        self._add(obj, field_path, "Warning", reason, message)

    def _add(self, obj: Object, field_path: str, type_: str, reason: str, message: str) -> None:
        uid = obj["metadata"].get("uid", "")
        self.sink.add(
            EventKey(uid, field_path, self.component, self.host, type_, reason, message[:LONGEST_MESSAGE]),
            obj,
            self.client,
        )
