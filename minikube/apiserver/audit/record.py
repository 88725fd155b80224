"""The latest requests: who did what, with what result. It holds no body, query or header."""

import re
from collections import deque
from collections.abc import Collection
from typing import Any

from minikube.api import clock
from minikube.api.errors import ApiError
from minikube.apiserver.audit.refusals import PodRefusals
from minikube.apiserver.auth import Attributes
from minikube.client.audit import Entry, Page

# Kept apart, so that neither busy controllers nor busy clients push out the rest.
REQUESTS_KEPT, IN_PROCESS_WRITES_KEPT, DENIALS_KEPT = 5000, 1000, 1000
LONGEST_FIELD, LONGEST_DENIAL = 256, 1024
BY_ADMISSION = re.compile(
    r'(admission webhook "[^"]*" denied the request|\' denied request|failed calling webhook "[^"]*")'
)


class AuditRecord:
    def __init__(self) -> None:
        self.of_pods = PodRefusals()
        self._last = 0
        # The fields of each Entry. Once a queue is full, its first is there only to show how far entries were dropped.
        self._requests: deque[tuple[Any, ...]] = deque(maxlen=REQUESTS_KEPT + 1)
        self._in_process: deque[tuple[Any, ...]] = deque(maxlen=IN_PROCESS_WRITES_KEPT + 1)
        self._denials: deque[tuple[Any, ...]] = deque(maxlen=DENIALS_KEPT + 1)

    def add(
        self, request: Attributes, code: int, error: ApiError | None, dry_run: bool, *, in_process: bool = False
    ) -> None:
        user = request.user
        texts: tuple[str, ...] = (user.name, user.impersonator.name if user.impersonator else "", *request[1:8])
        if len("".join(texts)) > LONGEST_FIELD:
            texts = tuple(text[:LONGEST_FIELD] for text in texts)
        reason, denial = (error.reason, _denial(request, error)) if error else ("", "")
        if denial and code == 403:
            self.of_pods.add(request)
        self._last += 1
        queue = self._denials if denial else self._in_process if in_process else self._requests
        queue.append((self._last, clock.now(), *texts, code, reason, denial, dry_run))

    def read(self, *, after: int = 0, denied: bool = False, users: Collection[str] = ()) -> Page:
        rows, has_gap = [], False
        for queue in (self._denials,) if denied else (self._denials, self._requests, self._in_process):
            newer = [row for row in queue if row[0] > after]
            if len(newer) == queue.maxlen:
                newer, has_gap = newer[1:], True
            rows += newer
        entries = map(Entry._make, sorted(rows))
        return Page(
            [e for e in entries if not users or e.user in users or e.impersonator in users], self._last, has_gap
        )


def _denial(request: Attributes, error: ApiError) -> str:
    """Other errors' messages may quote the body. So may a webhook's or a policy's, which is cut for a Secret."""
    if (
        request.path == "/apply" and "\n" in error.message
    ):  # It lists the errors of objects, which have their own entries.
        return ""
    if found := BY_ADMISSION.search(error.message):
        return error.message[: min(found.end(), LONGEST_DENIAL) if request.resource == "secrets" else LONGEST_DENIAL]
    return error.message[:LONGEST_DENIAL] if error.code in (401, 403) else ""
