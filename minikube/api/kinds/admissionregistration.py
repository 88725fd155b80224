"""Webhook configurations and admission policies."""

import re
from collections.abc import Callable, Iterator
from urllib.parse import urlsplit

from minikube.api import names, resources
from minikube.api.kinds.columns import AGE, NAME, Column, at, length
from minikube.api.kinds.rules import Rules, fill, spec_of, status, stored_only
from minikube.api.resource import Json, Object
from minikube.api.validation import metadata
from minikube.api.validation.field import Field, show

OPERATIONS = ("*", "CONNECT", "CREATE", "DELETE", "UPDATE")
PLURALS = {"apiGroups": "API groups", "apiVersions": "API versions"}


def _default_matching(matcher: Json | None) -> None:
    if matcher is not None:
        fill(matcher, {"matchPolicy": "Equivalent", "namespaceSelector": {}, "objectSelector": {}})
        for name in ("rules", "resourceRules", "excludeResourceRules"):
            for rule in matcher.get(name, ()):
                rule.setdefault("scope", "*")


def _check_matching(matcher: Field) -> None:
    matcher["matchPolicy"].one_of("Equivalent", "Exact")
    for selector in matcher.present("namespaceSelector", "objectSelector"):
        metadata.check_selector(selector)
    for rules in matcher.present("rules", "resourceRules", "excludeResourceRules"):
        for rule in rules:
            for name in ("operations", "apiGroups", "apiVersions", "resources"):
                listed = rule[name].required()
                if name != "resources" and "*" in rule.get(name, ()) and len(listed.value) > 1:
                    listed.invalid(f"if '*' is present, must not specify other {PLURALS.get(name, name)}")
            _check_wildcards(rule["resources"])
            for item in (*rule.each("apiVersions"), *rule.each("resources")):
                item.required()
            for operation in rule.each("operations"):
                operation.one_of(*OPERATIONS)
            rule["scope"].one_of("*", "Cluster", "Namespaced")


def _check_wildcards(listed: Field) -> None:
    earlier: set[str] = set()
    for resource in listed:
        whole, slash, part = resource.value.partition("/")
        for wildcard in earlier & {f"{whole}/*", f"*/{part}"} if slash else ():
            resource.invalid(f"if '{wildcard}' is present, must not specify {resource.value}")
        earlier.add(resource.value)
    if "*/*" in earlier and len(listed.value) > 1:
        listed.invalid("if '*/*' is present, must not specify other resources")
    # Kubernetes looks only at the last resource that has no subresource.
    if "*" in earlier and [name for name in listed.value if "/" not in name][-1] != "*":
        listed.invalid("if '*' is present, must not specify other resources without subresources")


def default_webhooks(configuration: Json) -> None:
    for webhook in configuration.get("webhooks", ()):
        fill(webhook, {"failurePolicy": "Fail", "timeoutSeconds": 10})
        _default_matching(webhook)
        default_client(webhook.get("clientConfig", {}))


def default_mutating_webhooks(configuration: Json) -> None:
    default_webhooks(configuration)
    for webhook in configuration.get("webhooks", ()):
        webhook.setdefault("reinvocationPolicy", "Never")


def default_client(client: Json) -> None:
    if "service" in client:
        client["service"].setdefault("port", 443)


def check_client(client: Field) -> None:
    """How a webhook is reached."""
    if len(client.present("url", "service")) != 1:
        client.missing("exactly one of url or service is required")
    elif service := client["service"]:
        service["name"].required()
        service["namespace"].required()
        service["port"].between(1, 65535, "port is not valid: must be between 1 and 65535, inclusive")
        service["path"].follows(lambda path: list(_path_errors(path)))
    else:
        _check_url(client["url"])


def _check_url(url: Field) -> None:
    form = "; desired format: https://host[/path]"
    try:
        parts = urlsplit(url.value)
        if re.search(r"[\x00-\x1f\x7f]", url.value):
            raise ValueError("net/url: invalid control character in URL")
        if not re.fullmatch(r"(.*@)?(\[.*\]|[^ :]*)(:[0-9]*)?", parts.netloc):
            raise ValueError("invalid host or port")
    except ValueError as error:
        url.missing(f"url must be a valid URL: parse {show(url.value)}: {error}{form}")
        return
    user, at_sign, host = parts.netloc.rpartition("@")
    if parts.scheme != "https":
        url.holding(parts.scheme).invalid(f"'https' is the only allowed URL scheme{form}")
    if not host:
        url.holding("").invalid(f"host must be specified{form}")
    if at_sign:
        url.holding(user).invalid("user information is not permitted in the URL")
    if parts.fragment:
        url.holding(parts.fragment).invalid("fragments are not permitted in the URL")
    if parts.query:
        url.holding(parts.query).invalid("query parameters are not permitted in the URL")


def _path_errors(path: str) -> Iterator[str]:
    if path in ("", "/"):
        return
    if not path.startswith("/"):
        yield "must start with a '/'"
    for index, step in enumerate(path[1:].removesuffix("/").split("/")):
        if step:
            yield from (f"segment[{index}]: {error}" for error in names.dns_subdomain(step))
        else:
            yield f"segment[{index}] may not be empty"


def check_review_versions(versions: Field) -> None:
    seen: set[str] = set()
    for version in versions:
        if version.follows(names.dns_1035_label).value in seen:
            version.invalid("duplicate version")
        seen.add(version.value)
    if versions and seen.isdisjoint(("v1", "v1beta1")):
        versions.invalid("must include at least one of v1, v1beta1")


def _check_conditions(holder: Field) -> None:
    holder["matchConditions"].no_more_than(64)
    seen: set[str] = set()
    for condition in holder.each("matchConditions"):
        condition["expression"].required()
        condition["name"].required().follows(names.qualified_name).unique(seen)


def check_webhooks(configuration: Field) -> None:
    seen: set[str] = set()
    for webhook in configuration.each("webhooks"):
        name = webhook["name"].required().follows(names.dns_subdomain)
        if name and name.value.count(".") < 2:
            name.invalid("should be a domain with at least three segments separated by dots")
        name.unique(seen)
        _check_matching(webhook)
        webhook["failurePolicy"].one_of("Fail", "Ignore")
        webhook["sideEffects"].required("must specify one of None, NoneOnDryRun").one_of("None", "NoneOnDryRun")
        webhook["timeoutSeconds"].between(1, 30, "the timeout value must be between 1 and 30 seconds")
        webhook["reinvocationPolicy"].one_of("IfNeeded", "Never")
        check_client(webhook["clientConfig"])
        _check_conditions(webhook)
        check_review_versions(webhook["admissionReviewVersions"].required("must specify one of v1, v1beta1"))


def default_policy(policy: Json) -> None:
    policy.setdefault("spec", {}).setdefault("failurePolicy", "Fail")
    _default_matching(policy["spec"].get("matchConstraints"))


def check_policy(policy: Field) -> None:
    spec = policy["spec"]
    spec["failurePolicy"].one_of("Fail", "Ignore")
    if constraints := spec["matchConstraints"].required():
        _check_matching(constraints)
        constraints["resourceRules"].required()
    if not spec.present("validations", "auditAnnotations"):
        for name in ("validations", "auditAnnotations"):
            spec[name].missing("validations or auditAnnotations must contain at least one item")
    for validation in spec.each("validations"):
        validation["expression"].required("expression is not specified")
        validation["reason"].one_of("Forbidden", "Invalid", "RequestEntityTooLarge")
    for variable in spec.each("variables"):
        variable["name"].required("name is not specified")
        variable["expression"].required("expression is not specified")
    if kind := spec["paramKind"]:
        kind["apiVersion"].required()
        kind["kind"].required()
    _check_conditions(spec)


def check_binding(binding: Field) -> None:
    spec = binding["spec"]
    spec["policyName"].required().follows(names.dns_subdomain)
    _check_matching(spec["matchResources"])
    if reference := spec["paramRef"]:
        if not reference.present("name", "selector"):
            reference.missing("one of name or selector must be specified")
        reference["parameterNotFoundAction"].required().one_of("Allow", "Deny")
    seen: set[str] = set()
    for action in spec["validationActions"].required("at least one validation action is required"):
        action.one_of("Audit", "Deny", "Warn").unique(seen)
    if {"Deny", "Warn"} <= seen:
        spec["validationActions"].invalid("must not contain both Deny and Warn")


def _parameter_kind(policy: Object) -> str:
    kind = policy["spec"].get("paramKind")
    return f"{kind.get('apiVersion', '')}/{kind.get('kind', '')}" if kind else "<unset>"


def _parameter(binding: Object) -> str:
    reference = binding["spec"].get("paramRef", {})
    return f"{reference.get('namespace', '*')}/{reference['name']}" if "name" in reference else "<unset>"


def _warn_stored_only(instead: str) -> Callable[[Field], list[str]]:
    return lambda obj: [stored_only(obj.get("kind"), instead)]


RULES = (
    *(
        Rules(
            resource,
            bare_finalizers=True,
            default=default,
            generation=at("webhooks"),
            check=check_webhooks,
            columns=(NAME, length("Webhooks", "webhooks"), AGE),
        )
        for resource, default in (
            (resources.MUTATING_WEBHOOK_CONFIGURATIONS, default_mutating_webhooks),
            (resources.VALIDATING_WEBHOOK_CONFIGURATIONS, default_webhooks),
        )
    ),
    Rules(
        resources.VALIDATING_ADMISSION_POLICIES,
        bare_finalizers=True,
        default=default_policy,
        generation=spec_of,
        check=check_policy,
        warn=_warn_stored_only("its expressions are not evaluated"),
        subresources=status(),
        columns=(NAME, length("Validations", "spec.validations"), Column("ParamKind", _parameter_kind), AGE),
    ),
    Rules(
        resources.VALIDATING_ADMISSION_POLICY_BINDINGS,
        bare_finalizers=True,
        default=lambda binding: _default_matching(binding.get("spec", {}).get("matchResources")),
        generation=spec_of,
        check=check_binding,
        warn=_warn_stored_only("the policy is not evaluated"),
        columns=(NAME, Column("PolicyName", at("spec.policyName")), Column("ParamRef", _parameter), AGE),
    ),
)
