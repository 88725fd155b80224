"""CEL, the expression language of CRD rules and admission policies. Import it on first use.

Google's `cel-expr-python` parses and evaluates. Types and costs are worked out here: that library's checker knows
objects only as protobuf messages, which cannot hold a list of lists, and it has no cost estimate.

    text -> syntax.py -> checker.py, literals.py -> lowering.py -> runtime.py
                                                 -> cost.py
"""

from minikube.api.cel.environment import Environment, Expression
from minikube.api.cel.errors import CompileError, CostExceeded, EvaluationError, ProgramError, Unavailable
from minikube.api.cel.runtime import Budget, Lazy, Opaque, Variables, run
from minikube.api.cel.schemas import type_of
from minikube.api.cel.types import BOOL, DOUBLE, DYN, INT, STRING, Function, Type, list_of, map_of, optional_of

__all__ = [
    "BOOL",
    "DOUBLE",
    "DYN",
    "INT",
    "STRING",
    "Budget",
    "CompileError",
    "CostExceeded",
    "Environment",
    "EvaluationError",
    "Expression",
    "Function",
    "Lazy",
    "Opaque",
    "ProgramError",
    "Type",
    "Unavailable",
    "Variables",
    "list_of",
    "map_of",
    "optional_of",
    "run",
    "type_of",
]
