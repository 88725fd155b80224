"""When an event happened, by whichever of the two Event APIs it was written."""

from minikube.api.kinds.columns import since
from minikube.api.resource import Object


def last_seen(event: Object) -> str:
    repeated = (event.get("series") or {}).get("lastObservedTime")
    single = event.get("lastTimestamp") or event.get("eventTime") or event["metadata"]["creationTimestamp"]
    return str(repeated or single)


def age(event: Object) -> str:
    count, latest = (event.get("series") or event).get("count", 1), since(last_seen(event))
    first = event.get("eventTime") or event.get("firstTimestamp")
    return f"{latest} (x{count} over {since(first)})" if count > 1 else latest
