"""Wall-clock time, and the API's format for it. Tests on virtual loop time replace `source`."""

import time
from collections.abc import Callable
from datetime import UTC, datetime
from functools import lru_cache

source: Callable[[], float] = time.time


def now() -> float:
    return source()


def timestamp(seconds: float | None = None) -> str:
    """RFC 3339 to the second, as most fields hold it; the present by default."""
    return _format(int(source() if seconds is None else seconds))


def micro_timestamp(seconds: float | None = None) -> str:
    moment = datetime.fromtimestamp(source() if seconds is None else seconds, UTC)
    return moment.strftime("%Y-%m-%dT%H:%M:%S.%fZ")


@lru_cache(maxsize=4096)
def parse(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()


@lru_cache(maxsize=64)
def _format(seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))
