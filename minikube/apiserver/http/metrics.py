"""Counts of the requests served. They are plain numbers until /metrics is read, which keeps a request cheap."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from minikube.apiserver.http.request_info import VERBS, RequestInfo
from minikube.apiserver.registry.state import Registry
from minikube.store.protocol import Store

LABELS = ("verb", "group", "resource", "subresource")
KNOWN_VERBS = {*VERBS.values(), "list", "watch", "deletecollection", "post"}


class RequestMetrics:
    def __init__(self) -> None:
        self.in_flight = 0
        self._counts: Counter[tuple[tuple[str, ...], int]] = Counter()
        self._seconds: dict[tuple[str, ...], float] = defaultdict(float)

    def record(self, info: RequestInfo | None, code: int, seconds: float) -> None:
        labels: tuple[str, ...] = ("", "", "", "")
        # Only names that the server knows become labels, or callers could make any number of series.
        if info and info.is_served and (asked := info.attributes).verb in KNOWN_VERBS:
            labels = (asked.verb.upper(), asked.group, asked.resource, asked.subresource)
        self._counts[labels, code] += 1
        self._seconds[labels] += seconds

    def exposition(self, registry: Registry) -> bytes:
        """In Prometheus' format, with the metrics of this process's other components."""
        from prometheus_client import CollectorRegistry, generate_latest

        own = CollectorRegistry()
        others = (family for source in registry.settings.metrics for family in source())
        own.register(_Collected([*self._families(registry.store), *others]))
        return generate_latest(own) + generate_latest()

    def _families(self, store: Store) -> Iterator[Any]:
        from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, SummaryMetricFamily

        requests = CounterMetricFamily("apiserver_request", "Requests answered.", labels=[*LABELS, "code"])
        totals: Counter[tuple[str, ...]] = Counter()
        for (labels, code), count in self._counts.items():
            requests.add_metric([*labels, str(code)], count)
            totals[labels] += count
        durations = SummaryMetricFamily("apiserver_request_duration_seconds", "Time to a reply.", labels=LABELS)
        for labels, count in totals.items():
            durations.add_metric(labels, count, self._seconds[labels])
        objects = GaugeMetricFamily("apiserver_storage_objects", "Objects stored.", labels=["resource"])
        for collection in store.collections():
            objects.add_metric([collection], len(store.list(collection)))
        yield from (requests, durations, objects)
        yield GaugeMetricFamily("apiserver_current_inflight_requests", "Requests being answered.", self.in_flight)


class _Collected:
    def __init__(self, families: list[Any]) -> None:
        self._families = families

    def collect(self) -> list[Any]:
        return self._families
