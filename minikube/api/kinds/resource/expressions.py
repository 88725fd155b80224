"""The CEL expressions that select devices. They are compiled, but never run."""

from minikube.api import cel
from minikube.api.cel.library.amounts import QUANTITY
from minikube.api.validation.field import Field


def _by_domain_and_name(value: cel.Type) -> cel.Type:
    return cel.map_of(cel.STRING, cel.map_of(cel.STRING, value))


FIELDS = {"driver": cel.STRING, "attributes": _by_domain_and_name(cel.DYN), "capacity": _by_domain_and_name(QUANTITY)}
ENVIRONMENT = cel.Environment({"device": cel.Type("kubernetes.DRADevice", fields=FIELDS)}, may_bind=True)


def check_expression(expression: Field) -> None:
    try:
        result = ENVIRONMENT.compile(expression.value).type
    except cel.CompileError as error:
        expression.invalid(f"compilation failed: {error}")
    else:
        if result not in (cel.BOOL, cel.DYN):
            expression.invalid(f"must evaluate to bool or the unknown type, not {result}")
