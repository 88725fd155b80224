"""Reading an Event, by whichever of the two Event APIs it was written."""

from minikube.api.resource import Object


def last_seen(event: Object) -> str:
    repeated = (event.get("series") or {}).get("lastObservedTime")
    single = event.get("lastTimestamp") or event.get("eventTime") or event["metadata"]["creationTimestamp"]
    return str(repeated or single)


def component_of(event: Object) -> str:
    return str(event.get("source", {}).get("component") or event.get("reportingComponent", ""))
