"""List, then watch: the state machine behind informers, the test fixtures' waits and the command's waits.

    no revision  --the list arrives-->  a revision  --an event arrives-->  a later revision
    a revision   --the watch ends-->    the same revision, from which to watch again
    either       --an error-->          no revision

It does no I/O, so that the blocking command can drive it without importing asyncio.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from minikube.api.errors import ApiError, Expired, MkubeError, Unreachable
from minikube.api.resource import Object
from minikube.client.backoff import backoff


class WatchState:
    def __init__(self, on_error: Callable[[MkubeError], None] | None = None) -> None:
        """With `on_error`, a failure is reported to it and retried. Otherwise it is raised."""
        self.revision: str | None = None  # Where to watch from. With None, list first.
        self._on_error = on_error
        self._failures = 0

    def listed(self, revision: str) -> None:
        self.revision = revision

    def received(self, obj: Object) -> None:
        """For the object of each event, bookmarks included."""
        self.revision = obj["metadata"]["resourceVersion"]

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Around one watch, and the list before it if one is needed."""
        try:
            yield
        except Expired:
            self.revision = None
        except (ApiError, Unreachable) as error:
            if self._on_error is None:
                raise
            self.revision = None  # The server that answers next may have another history, as after a restore.
            self._failures += 1
            self._on_error(error)
        else:
            self._failures = 0

    @property
    def delay(self) -> float:
        """Seconds to wait before the next attempt."""
        return backoff(self._failures + 1, first=0.02, longest=3)
