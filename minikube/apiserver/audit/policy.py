"""An audit.k8s.io/v1 Policy: reading one, and finding the first rule that matches a request."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from minikube.api import names, yaml
from minikube.api.errors import BadRequest, MkubeError
from minikube.apiserver.auth import Attributes
from minikube.apiserver.auth.rbac import has_path

Level = Literal["None", "Metadata", "Request", "RequestResponse"]
Stage = Literal["RequestReceived", "ResponseStarted", "ResponseComplete", "Panic"]


class Model(BaseModel):
    # A misspelt field is refused: ignoring it would widen its rule, perhaps to the bodies of Secrets.
    model_config = ConfigDict(extra="forbid", strict=True, alias_generator=to_camel)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: Any) -> Any:
        return {name: each for name, each in given.items() if each is not None} if isinstance(given, dict) else given


class GroupResources(Model):
    group: str = ""
    resources: list[str] = []
    resource_names: list[str] = []

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.group and (faults := names.dns_subdomain(self.group)):
            raise ValueError(f'the group "{self.group}" is invalid: {faults[0]}')
        if self.resource_names and not self.resources:
            raise ValueError("using resourceNames requires at least one resource")
        return self

    def matches(self, request: Attributes) -> bool:
        if self.group != request.group or (self.resource_names and request.name not in self.resource_names):
            return False
        patterns = {"*", request.target, f"{request.resource}/*", f"*/{request.subresource}"} - {"*/"}
        return not self.resources or not patterns.isdisjoint(self.resources)


class Rule(Model):
    level: Level
    users: list[str] = []
    user_groups: list[str] = []
    verbs: list[str] = []
    resources: list[GroupResources] = []
    namespaces: list[str] = []
    non_resource_urls: list[str] = Field([], alias="nonResourceURLs")
    omit_stages: list[Stage] = []
    omit_managed_fields: bool | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.non_resource_urls and (self.resources or self.namespaces):
            raise ValueError("rules cannot apply to both regular resources and non-resource URLs")
        for url in self.non_resource_urls:
            if url != "*" and not url.startswith("/"):
                raise ValueError("non-resource URL rules must begin with a '/' character")
            if "*" in url[:-1]:
                raise ValueError("non-resource URL wildcards '*' must be the final character of the rule")
        return self

    def matches(self, request: Attributes) -> bool:
        if (
            (self.users and request.user.name not in self.users)
            or (self.user_groups and set(self.user_groups).isdisjoint(request.user.groups))
            or (self.verbs and request.verb not in self.verbs)
        ):
            return False
        if self.namespaces or self.resources:
            return (
                bool(request.resource)
                and (not self.namespaces or request.namespace in self.namespaces)
                and (not self.resources or any(each.matches(request) for each in self.resources))
            )
        if self.non_resource_urls:
            return not request.resource and has_path(
                {"verbs": [], "nonResourceURLs": self.non_resource_urls}, request.path
            )
        return True


class Policy(Model):
    api_version: Literal["audit.k8s.io/v1"]
    kind: Literal["Policy"]
    metadata: dict[str, Any] = {}
    rules: list[Rule] = Field(min_length=1)
    omit_stages: list[Stage] = []
    omit_managed_fields: bool = False

    def rule_for(self, request: Attributes) -> Rule | None:
        return next((rule for rule in self.rules if rule.matches(request)), None)


def load(path: Path) -> Policy:
    try:
        documents = [document for document in yaml.load(path.read_bytes())[0] if document is not None]
        if len(documents) == 1 and isinstance(documents[0], dict):
            return Policy.model_validate(documents[0])
        fault = "it must hold one object, of the kind Policy"
    except OSError as error:
        fault = str(error.strerror)
    except BadRequest as error:
        fault = error.message
    except ValidationError as error:
        fault = "; ".join(f"{_field(each['loc'])}: {_message(each['type'], each['msg'])}" for each in error.errors())
    raise MkubeError(f"cannot use the audit policy {path}: {fault}; correct it, or do without: --audit-policy-file ''")


def _field(steps: tuple[int | str, ...]) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps).removeprefix(".")


def _message(type_: str, message: str) -> str:
    plain = {"extra_forbidden": "unknown field", "model_type": "must be a mapping"}
    return plain.get(type_) or message.removeprefix("Value error, ")
