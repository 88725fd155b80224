"""The parameters of a request for a container's log."""

from minikube.api import clock
from minikube.api.errors import BadRequest, Cause, Invalid
from minikube.api.resource import Key
from minikube.api.streams import LogOptions
from minikube.serving.request import Request

MINIMUM = {"tailLines": 0, "limitBytes": 1, "sinceSeconds": 1}


def log_options(request: Request, pod: Key) -> LogOptions:
    causes = []
    for name, minimum in MINIMUM.items():
        if (number := request.number(name)) is not None and number < minimum:
            bound = "greater than 0" if minimum else "greater than or equal to 0"
            causes.append(Cause("FieldValueInvalid", name, f"Invalid value: {number}: must be {bound}"))
    seconds, moment = request.number("sinceSeconds"), request.text("sinceTime")
    if seconds and moment:
        why = "Forbidden: at most one of `sinceTime` or `sinceSeconds` may be specified"
        causes.append(Cause("FieldValueForbidden", "sinceSeconds", why))
    if request.text("stream") not in ("", "All"):
        causes.append(Cause("FieldValueForbidden", "stream", "Forbidden: may not be specified"))
    if causes:
        raise Invalid.of("PodLogOptions", "", pod.name, causes)
    try:
        since = clock.parse(moment) if moment else clock.now() - seconds if seconds else None
    except (ValueError, OverflowError):
        raise BadRequest(f'sinceTime must be like 2006-01-02T15:04:05Z, not "{moment[:40]}"') from None
    return LogOptions(
        follow=request.flag("follow"),
        previous=request.flag("previous"),
        timestamps=request.flag("timestamps"),
        tail_lines=request.number("tailLines"),
        since=since,
        limit_bytes=request.number("limitBytes"),
    )
