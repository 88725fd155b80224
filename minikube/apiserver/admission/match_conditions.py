"""The `matchConditions` of a webhook or a policy."""

from collections.abc import Sequence
from typing import Any

from minikube.api import cel
from minikube.api.admission.compiler import Compiler
from minikube.api.resource import Object, Resource
from minikube.apiserver.admission.expressions import Activation, ExpressionFailed, Inputs, Program
from minikube.apiserver.admission.request import Request


class MatchConditions:
    def __init__(self, conditions: Sequence[Object], compiler: Compiler | None = None) -> None:
        compiler = compiler or Compiler()
        self._programs = [Program(condition["expression"], compiler.condition) for condition in conditions]
        self._reads_managed_fields = "managedFields" in str(conditions)

    async def match(self, request: Request, resource: Resource[Any]) -> bool:
        inputs = await Inputs.at(request, resource, managed_fields=self._reads_managed_fields)
        return await cel.run(lambda budget: self.hold(Activation(inputs, budget)))

    def hold(self, activation: Activation) -> bool:
        """Raises ExpressionFailed if a condition gives no result, unless another is false."""
        failures = []
        for program in self._programs:
            try:
                if activation.evaluate(program) is False:
                    return False
            except ExpressionFailed as failure:
                failures.append(failure)
        if not failures:
            return True
        messages = list(dict.fromkeys(map(str, failures)))
        message = messages[0] if len(messages) == 1 else f"[{', '.join(messages)}]"
        raise ExpressionFailed(message, may_ignore=failures[0].may_ignore)
