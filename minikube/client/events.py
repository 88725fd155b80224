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

BACKLOG = 20_000
REMEMBERED = 4096
BATCH = 32
LONGEST_MESSAGE = 1024
# As in Kubernetes, one object's chatter is thinned: a burst, then one event every five minutes.
BURST = 25
REFILL_SECONDS = 300
LAST_WORDS_SECONDS = 10  # Some events, such as Killing, can come just after their object has gone.


class Report(NamedTuple):
    """All that makes two events the same."""

    uid: str
    field_path: str
    component: str
    host: str
    type: str
    reason: str
    message: str


@dataclass(slots=True)
class Tally:
    about: ObjectReference
    first: float
    last: float
    count: int = 0
    stored: Key | None = None


class EventSink:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._unwritten: dict[Report, Tally] = {}
        self._written: OrderedDict[Report, Tally] = OrderedDict()  # The most recent last.
        self._allowances: OrderedDict[tuple[str, str], tuple[float, float]] = OrderedDict()  # Events left, and when.
        self._wake = asyncio.Event()
        self._gone: set[str] = set()  # By uid.
        self._any_gone = asyncio.Event()
        self._last_name = 0

    def add(self, report: Report, obj: Object) -> None:
        now = clock.now()
        tally = self._unwritten.get(report) or self._written.get(report) or Tally(reference_to(obj), now, now)
        tally.count += 1
        tally.last = now
        if report not in self._unwritten and len(self._unwritten) < BACKLOG and self._allows(report, now):
            self._unwritten[report] = tally
            self._wake.set()

    async def run(self) -> None:
        while True:
            await self._wake.wait()
            self._wake.clear()
            reports = list(self._unwritten)
            for start in range(0, len(reports), BATCH):
                await until_idle()
                await asyncio.gather(*map(self._write, reports[start : start + BATCH]))

    def notice(self, old: Object | None, new: Object | None) -> None:
        """A handler for informers."""
        if old is not None and new is None and (uid := old["metadata"].get("uid")):
            self._gone.add(uid)
            self._any_gone.set()

    async def forget_the_gone(self) -> None:
        """A uid is never used again, so nothing about a deleted object will be repeated."""
        while True:
            await self._any_gone.wait()
            self._any_gone.clear()
            gone, self._gone = self._gone, set()
            await asyncio.sleep(LAST_WORDS_SECONDS)
            self._written = OrderedDict(item for item in self._written.items() if item[0].uid not in gone)
            self._allowances = OrderedDict(item for item in self._allowances.items() if item[0][0] not in gone)

    def _allows(self, report: Report, now: float) -> bool:
        topic = report.uid, report.reason
        left, since = self._allowances.pop(topic, (BURST, now))
        left = min(BURST, left + (now - since) / REFILL_SECONDS)
        self._allowances[topic] = left - (left >= 1), now
        if len(self._allowances) > REMEMBERED:
            self._allowances.popitem(last=False)
        return left >= 1

    async def _write(self, report: Report) -> None:
        tally = self._unwritten.pop(report)
        self._written.pop(report, None)
        self._written[report] = tally
        if len(self._written) > REMEMBERED:
            self._written.popitem(last=False)
        try:
            if tally.stored:
                with suppress(NotFound):  # It expired, so make it anew.
                    repeat = {"count": tally.count, "lastTimestamp": clock.timestamp(tally.last)}
                    await self._client.patch(EVENTS, tally.stored, repeat)
                    return
            key = Key(tally.about.get("namespace", "default"), self._name_for(tally))
            await self._client.create(EVENTS, _event(key, report, tally))
            tally.stored = key
        except (Forbidden, NotFound):
            pass  # Its namespace is going or gone.
        except (ApiError, Unreachable) as error:
            log.warning("cannot record the event %s about %s: %s", report.reason, tally.about["name"], error)

    def _name_for(self, tally: Tally) -> str:
        self._last_name = max(self._last_name + 1, int(tally.last * 1e9))
        return f"{tally.about['name'][:230].rstrip('.-')}.{self._last_name:x}"


def _event(key: Key, report: Report, tally: Tally) -> Event:
    return {
        "metadata": {"namespace": key.namespace, "name": key.name},
        "involvedObject": {**tally.about, "fieldPath": report.field_path} if report.field_path else tally.about,
        "reason": report.reason,
        "message": report.message,
        "source": {"component": report.component, "host": report.host}
        if report.host
        else {"component": report.component},
        "firstTimestamp": clock.timestamp(tally.first),
        "lastTimestamp": clock.timestamp(tally.last),
        "count": tally.count,
        "type": report.type,
        "reportingComponent": report.component,
        "reportingInstance": report.host,
    }


@dataclass(frozen=True)
class Recorder:
    sink: EventSink
    component: str
    host: str = ""

    def normal(self, obj: Object, reason: str, message: str, *, field_path: str = "") -> None:
        self._add(obj, field_path, "Normal", reason, message)

    def warning(self, obj: Object, reason: str, message: str, *, field_path: str = "") -> None:
        self._add(obj, field_path, "Warning", reason, message)

    def _add(self, obj: Object, field_path: str, type_: str, reason: str, message: str) -> None:
        uid = obj["metadata"].get("uid", "")
        self.sink.add(Report(uid, field_path, self.component, self.host, type_, reason, message[:LONGEST_MESSAGE]), obj)
