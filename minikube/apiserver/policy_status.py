"""Writes a ValidatingAdmissionPolicy's `status.typeChecking`: the mistakes that show against the kinds it matches."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, product

from minikube.api import cel
from minikube.api.admission.compiler import Compiler
from minikube.api.resource import Json, Key, Object
from minikube.api.resources import VALIDATING_ADMISSION_POLICIES as POLICIES
from minikube.apiserver.admission.policies.parameters import describe_kind
from minikube.apiserver.admission.request import find
from minikube.apiserver.auth import component_user
from minikube.apiserver.local_client import LocalClient
from minikube.apiserver.registry.catalog import Catalog, Served
from minikube.apiserver.registry.state import Registry
from minikube.client.loop import Loop

MANAGER = "validatingadmissionpolicy-status"
USER = component_user("system:serviceaccount:kube-system:validatingadmissionpolicy-status-controller")
MAX_KINDS_PER_RULE = 10


def status_loop(registry: Registry) -> Loop[Key]:
    client = LocalClient(registry, MANAGER, USER)

    async def reconcile(key: Key) -> None:
        policy = find(registry.store, POLICIES, key.name)
        if policy and (generation := policy["metadata"]["generation"]) > _observed(policy):
            warnings = expression_warnings(policy["spec"], registry.catalog)
            checked = {"expressionWarnings": warnings} if warnings else {}
            metadata = {"name": key.name, "resourceVersion": policy["metadata"]["resourceVersion"]}
            status = {"observedGeneration": generation, "typeChecking": checked}
            applied = {"apiVersion": POLICIES.api_version, "kind": POLICIES.kind, "metadata": metadata}
            await client.patch(POLICIES, key, applied | {"status": status}, how="apply", subresource="status")

    loop = Loop("the status of admission policies", reconcile, workers=1)
    registry.store.observe(POLICIES.name, lambda change: loop.queue.add(change.after.key))
    return loop


def expression_warnings(spec: Object, catalog: Catalog) -> list[Json]:
    params = None
    if kind := spec.get("paramKind"):
        params = _type_of(catalog.of_kind(kind["apiVersion"], kind["kind"]))
    kinds = {served for rule in spec["matchConstraints"]["resourceRules"] for served in _kinds_of(rule, catalog)}
    compilers = {}
    for served in sorted(kinds, key=lambda each: (each.resource.group, each.resource.version, each.resource.kind)):
        compiler = Compiler(objects=_type_of(served), params=params, has_variables=True)
        for variable in spec.get("variables", ()):
            with suppress(cel.CompileError):  # Kubernetes reports only on validations.
                compiler.variable(variable["name"], variable["expression"])
        compilers[describe_kind(served.resource.api_version, served.resource.kind)] = compiler
    return [
        {"fieldRef": f"spec.validations[{index}].{field}", "warning": warning}
        for index, validation in enumerate(spec.get("validations", ()))
        for field in ("expression", "messageExpression")
        if validation.get(field) and (warning := "\n".join(_mistakes(validation[field], compilers)))
    ]


def _observed(policy: Object) -> int:
    return int(policy.get("status", {}).get("observedGeneration", 0))


def _kinds_of(rule: Object, catalog: Catalog) -> Iterator[Served]:
    """A wildcard or a subresource names none."""
    groups, versions, plurals = (sorted(rule[name]) for name in ("apiGroups", "apiVersions", "resources"))
    api_versions = [f"{group}/{version}" if group else version for group, version in product(groups, versions)]
    return islice(filter(None, (catalog.find(*each) for each in product(api_versions, plurals))), MAX_KINDS_PER_RULE)


def _type_of(served: Served | None) -> cel.Type:
    return (cel.type_of(served.schema, served.resource.kind) if served else None) or cel.DYN


def _mistakes(text: str, compilers: dict[str, Compiler]) -> Iterator[str]:
    for kind, compiler in compilers.items():
        try:
            compiler.environment.compile(text)
        except cel.CompileError as error:
            yield f"{kind}: {error}\n"
