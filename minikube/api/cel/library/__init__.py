"""The functions that Kubernetes 1.34 lets a new expression use.

That is the set of 1.33, so that a cluster can be rolled back: cel-go's list extension (`sort`, `distinct`, `flatten`)
is not among them.
"""

from minikube.api.cel.library import amounts, conversions, formats, formatting, lists, network, regex, standard, strings
from minikube.api.cel.types import Function

TYPE_NAMES = standard.TYPE_NAMES | network.TYPE_NAMES
FUNCTIONS: dict[str, list[Function]] = {}
for module in (standard, conversions, strings, formatting, regex, lists, network, amounts, formats):
    for function in module.FUNCTIONS:
        FUNCTIONS.setdefault(function.name, []).append(function)
