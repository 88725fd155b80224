"""Evaluates the CEL of a webhook or a policy on one request."""

import asyncio
import threading
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Self

import orjson

from minikube.api import cel
from minikube.api.admission.authorizer import Check
from minikube.api.admission.compiler import AUTHORIZERS
from minikube.api.resource import Json, Resource
from minikube.apiserver.admission import matching
from minikube.apiserver.admission.request import Request
from minikube.apiserver.auth import Attributes, User
from minikube.apiserver.auth.identity import service_account_groups, service_account_name


class ExpressionFailed(Exception):
    """An expression gave no result, so the `failurePolicy` applies."""

    def __init__(self, message: str, *, may_ignore: bool = True) -> None:
        super().__init__(message)
        self.may_ignore = may_ignore  # False where CEL is not installed: `Ignore` would then turn the guard off.


class Program:
    """An expression of a stored object. It may not compile, and then it fails each time it is evaluated."""

    def __init__(self, text: str, compile_text: Callable[[str], cel.Expression]) -> None:
        self.text = text
        self.compiled: cel.Expression | cel.CompileError
        try:
            self.compiled = compile_text(text)
        except cel.CompileError as error:
            self.compiled = error.with_traceback(None)


class Inputs:
    """What expressions see of a request at one version. Each part is built when one first uses it."""

    def __init__(self, request: Request, resource: Resource[Any], new: Json | None, old: Json | None) -> None:
        self._request = request
        self._resource = resource
        self._objects = {"object": new, "oldObject": old}
        self._loop, self._thread = asyncio.get_running_loop(), threading.get_ident()

    @classmethod
    async def at(cls, request: Request, resource: Resource[Any], *, managed_fields: bool) -> Self:
        """Managed fields are slow to decode, so they are left out unless an expression names them."""
        new, old = await matching.objects_at(request, resource)
        if managed_fields:
            new, old = _with_managers(new, request.managed_fields), _with_managers(old, request.old_managed_fields)
        return cls(request, resource, new, old)

    def __getitem__(self, name: str) -> Any:
        if name in self._objects:
            return self._objects[name]
        if name == "request":
            return self.admission_request
        check = Check(self._decide)
        if name == "authorizer":
            return check
        request, resource = self._request, self._request.request_resource
        about = replace(check, group=resource.group, resource=resource.plural, subresource=request.subresource)
        return replace(about, namespace=request.namespace, name=request.name)

    @cached_property
    def admission_request(self) -> Json:
        return matching.admission_request(self._request, self._resource)

    def _decide(self, check: Check) -> tuple[bool, str]:
        user = self._request.user
        if account := check.service_account:
            user = User(service_account_name(*account), service_account_groups(account[0]))
        target = check.group, check.resource, check.subresource, check.namespace, check.name
        asked = Attributes(user, check.verb, *target, check.path, check.field_selector)
        if threading.get_ident() == self._thread:
            return self._request.auth.decide(asked)

        async def decide() -> tuple[bool, str]:
            return self._request.auth.decide(asked)

        # A long evaluation runs on a thread, and only the event loop may read the roles.
        return asyncio.run_coroutine_threadsafe(decide(), self._loop).result()


class Activation:
    """The values for a group of expressions, which share a budget and evaluate each of `variables` at most once."""

    def __init__(
        self,
        inputs: Inputs,
        budget: cel.Budget,
        *,
        params: Json | None = None,
        namespace: Json | None = None,
        variables: Mapping[str, Program] | None = None,
        has_authorizer: bool = True,
    ) -> None:
        self._inputs = inputs
        self._budget = budget
        self._has_authorizer = has_authorizer
        self._converted: dict[frozenset[str], cel.Variables] = {}  # So that the library reads an object only once.
        self._values: dict[str, Any] = {"params": params, "namespaceObject": namespace}
        if variables is not None:
            thunks = {name: partial(self._variable, name, program) for name, program in variables.items()}
            self._values["variables"] = cel.Lazy(thunks)

    def evaluate(self, program: Program) -> Any:
        if isinstance(compiled := program.compiled, cel.CompileError):
            may_ignore = not isinstance(compiled, cel.Unavailable)
            raise ExpressionFailed(f"compilation error: {compiled}", may_ignore=may_ignore)
        try:
            return self._run(compiled)
        except RecursionError:
            why = "its variables refer to each other in a circle, or too deeply"
            raise ExpressionFailed(f"expression '{program.text}' resulted in error: {why}") from None
        except cel.EvaluationError as error:
            if isinstance(error, cel.CostExceeded) and error.in_total:
                raise ExpressionFailed(str(error)) from None
            raise ExpressionFailed(f"expression '{program.text}' resulted in error: {error}") from None

    def _variable(self, name: str, program: Program) -> Any:
        if isinstance(compiled := program.compiled, cel.CompileError):
            raise cel.EvaluationError(f'composited variable "{name}" fails to compile: {compiled}')
        try:
            return self._run(compiled)
        except cel.EvaluationError as error:
            raise cel.EvaluationError(f'composited variable "{name}" fails to evaluate: {error}') from None

    def _run(self, expression: cel.Expression) -> Any:
        names = expression.variables if self._has_authorizer else expression.variables.difference(AUTHORIZERS)
        if (values := self._converted.get(names)) is None:
            values = cel.Variables({n: self._values[n] if n in self._values else self._inputs[n] for n in names})
            if "variables" not in names:  # An expression that uses them is still running while they are evaluated.
                self._converted[names] = values
        return expression.evaluate(values, self._budget)


def _with_managers(obj: Json | None, managed: bytes) -> Json | None:
    return {**obj, "metadata": {**obj["metadata"], "managedFields": orjson.loads(managed)}} if obj and managed else obj
