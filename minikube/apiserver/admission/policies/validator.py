"""One policy's expressions, and what they say about a request."""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from minikube.api import cel
from minikube.api.admission.compiler import Compiler
from minikube.api.resource import Json, Object
from minikube.apiserver.admission.expressions import Activation, ExpressionFailed, Inputs, Program
from minikube.apiserver.admission.match_conditions import MatchConditions

MAX_MESSAGE_BYTES, MAX_ANNOTATION_BYTES = 5 * 1024, 10 * 1024


class Failure(NamedTuple):
    message: str
    reason: str = "Invalid"
    position: int = 0  # Of the validation in the policy.


@dataclass(slots=True)
class Result:
    failures: list[Failure] = field(default_factory=list)  # The binding's actions say what comes of these.
    annotations: dict[str, str] = field(default_factory=dict)
    annotation_errors: list[str] = field(default_factory=list)  # These refuse the request, whatever the actions.


class Validation:
    def __init__(self, spec: Object, compiler: Compiler) -> None:
        self.program = Program(spec["expression"], compiler.condition)
        self.reason = spec.get("reason", "Invalid")
        text = spec.get("messageExpression")
        self._message_program = Program(text, compiler.message) if text else None
        self._message: str = spec.get("message", "").strip() or f"failed expression: {spec['expression'].strip()}"

    def message(self, activation: Activation) -> str:
        """That of the `messageExpression`, if it gives one short line."""
        with suppress(ExpressionFailed):
            computed = self._message_program and activation.evaluate(self._message_program)
            line = computed.strip() if isinstance(computed, str) else ""
            if line and "\n" not in line and len(line.encode()) <= MAX_MESSAGE_BYTES:
                return line
        return self._message


class Validator:
    def __init__(self, spec: Object) -> None:
        compiler = Compiler(params=cel.DYN if "paramKind" in spec else None, has_variables=True)
        self._ignores_errors = spec.get("failurePolicy") == "Ignore"
        self._variables = {
            variable["name"]: Program(variable["expression"], partial(compiler.variable, variable["name"]))
            for variable in spec.get("variables", ())
        }
        conditions = spec.get("matchConditions")
        self._conditions = MatchConditions(conditions, compiler) if conditions else None
        self._validations = [Validation(each, compiler) for each in spec.get("validations", ())]
        self._annotations = {
            each.get("key", ""): Program(each.get("valueExpression", ""), compiler.annotation)
            for each in spec.get("auditAnnotations", ())
        }

    async def validate(self, inputs: Inputs, params: Json | None, namespace: Json | None) -> Result:
        return await cel.run(partial(self._validate, inputs, params, namespace))

    def _validate(self, inputs: Inputs, params: Json | None, namespace: Json | None, budget: cel.Budget) -> Result:
        # As on Kubernetes, conditions see no namespace, and messages and annotations no authorizer.
        activation = partial(Activation, inputs, budget, params=params, variables=self._variables)
        try:
            if self._conditions and not self._conditions.hold(activation()):
                return Result()
        except ExpressionFailed as error:
            return Result([Failure(str(error))] if self._counts(error) else [])
        result, for_validations = Result(), activation(namespace=namespace)
        for_text = partial(activation, namespace=namespace, has_authorizer=False)
        for position, validation in enumerate(self._validations):
            try:
                if for_validations.evaluate(validation.program) is not True:
                    result.failures.append(Failure(validation.message(for_text()), validation.reason, position))
            except ExpressionFailed as error:
                if self._counts(error):
                    result.failures.append(Failure(str(error), position=position))
        if self._annotations:
            self._annotate(for_text(), result)
        return result

    def _annotate(self, activation: Activation, result: Result) -> None:
        for key, program in self._annotations.items():
            try:
                value = activation.evaluate(program)
            except ExpressionFailed as error:
                if self._counts(error):
                    result.annotation_errors.append(str(error))
                continue
            if isinstance(value, str) and value.strip():
                result.annotations[key] = value.strip().encode()[:MAX_ANNOTATION_BYTES].decode(errors="ignore")

    def _counts(self, error: ExpressionFailed) -> bool:
        return not (self._ignores_errors and error.may_ignore)
