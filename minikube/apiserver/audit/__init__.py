"""Audit. The record is always kept, in memory. The log, in Kubernetes' format, is written if there is a policy."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from minikube.api.errors import ApiError
from minikube.api.resource import Key, Resource
from minikube.apiserver.audit.record import AuditRecord
from minikube.apiserver.auth import Attributes
from minikube.apiserver.options import Options

if TYPE_CHECKING:
    from minikube.apiserver.audit.log import AuditLog


class Audit:
    def __init__(self, log_files: tuple[Path, Path] | None) -> None:
        self.record = AuditRecord()
        self.log: AuditLog | None = None
        if log_files:
            from minikube.apiserver.audit import log, policy

            self.log = log.AuditLog(policy.load(log_files[0]), log_files[1])

    def write(
        self, verb: str, resource: Resource[Any], key: Key, subresource: str, options: Options, sent: Any
    ) -> AuditedWrite:
        """Around a write that is not an HTTP request of its own: a component's, or one object of /apply."""
        return AuditedWrite(
            self,
            Attributes(options.user, verb, resource.group, resource.plural, subresource, *key),
            resource,
            options,
            sent,
        )


def name_in(obj: Any) -> str:
    """Of a body that may not have been checked."""
    metadata = obj.get("metadata") if isinstance(obj, dict) else None
    name = metadata.get("name") or metadata.get("generateName") if isinstance(metadata, dict) else None
    return name if isinstance(name, str) else ""


class AuditedWrite:
    __slots__ = ("_attributes", "_audit", "_event", "_options", "_sent", "result")

    def __init__(
        self, audit: Audit, attributes: Attributes, resource: Resource[Any], options: Options, sent: Any
    ) -> None:
        self.result: Any = None  # The object as it was written, for the log.
        self._audit, self._attributes, self._options, self._sent = audit, attributes, options, sent
        self._event = None
        if audit.log:
            name = "" if attributes.verb == "create" and not attributes.subresource else attributes.name
            uri = resource.path(attributes.namespace, name, attributes.subresource) + "?dryRun=All" * options.dry_run
            self._event = audit.log.begin(attributes, resource.version, uri, options.manager, ["127.0.0.1"])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        attributes, options, failure = self._attributes, self._options, None
        code = 201 if attributes.verb == "create" else 200
        if error:
            failure = error if isinstance(error, ApiError) else ApiError("the request did not complete")
            code = failure.code
        if not attributes.name:
            attributes = attributes._replace(name=name_in(self.result or self._sent))
        self._audit.record.add(attributes, code, failure, options.dry_run, in_process=options.trusted)
        if self._event:
            self._event.complete(code, failure, self._sent, self.result, options.audit_annotations)
