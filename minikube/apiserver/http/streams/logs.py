"""A container's log."""

from minikube.api import clock
from minikube.api.errors import BadRequest, Cause, Invalid
from minikube.api.resource import Key
from minikube.apiserver import nodes
from minikube.apiserver.http.call import Call
from minikube.apiserver.http.replies import Reply, Stream, Whole
from minikube.apiserver.registry.state import Registry
from minikube.client.node import LogOptions

LEAST = {"tailLines": 0, "limitBytes": 1, "sinceSeconds": 1}


async def answer(registry: Registry, call: Call, pod: Key) -> Reply:
    log = await nodes.open_log(registry, pod, call.text("container"), _options(call, pod))
    return Whole(b"", 204, "text/plain") if log is None else Stream(log, "text/plain", patient=True)


def _options(call: Call, pod: Key) -> LogOptions:
    causes = []
    for name, least in LEAST.items():
        if (number := call.number(name)) is not None and number < least:
            bound = "greater than 0" if least else "greater than or equal to 0"
            causes.append(Cause("FieldValueInvalid", name, f"Invalid value: {number}: must be {bound}"))
    seconds, moment = call.number("sinceSeconds"), call.text("sinceTime")
    if seconds and moment:
        why = "Forbidden: at most one of `sinceTime` or `sinceSeconds` may be specified"
        causes.append(Cause("FieldValueForbidden", "sinceSeconds", why))
    if call.text("stream") not in ("", "All"):
        causes.append(Cause("FieldValueForbidden", "stream", "Forbidden: may not be specified"))
    if causes:
        raise Invalid.of("PodLogOptions", "", pod.name, causes)
    try:
        since = clock.parse(moment) if moment else clock.now() - seconds if seconds else None
    except (ValueError, OverflowError):
        raise BadRequest(f'sinceTime must be like 2006-01-02T15:04:05Z, not "{moment[:40]}"') from None
    return LogOptions(
        follow=call.flag("follow"),
        previous=call.flag("previous"),
        timestamps=call.flag("timestamps"),
        tail_lines=call.number("tailLines"),
        since=since,
        limit_bytes=call.number("limitBytes"),
    )
