"""The one place that loads `cel-expr-python`."""

from __future__ import annotations

import platform
import re
import threading
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any

from minikube.api.cel.errors import Unavailable

if TYPE_CHECKING:
    from cel_expr_python.cel import Env

CALLBACK = "@python"  # Takes the number of a Python function, and a list of its arguments.
EXTENSIONS = ("optional", "regex", "sets", "strings", "two-var-comprehensions")
STATUS_CODE = re.compile(r"\A[A-Z_]+: | \[[A-Z_]+\]\Z")


class Current(threading.local):
    """What CALLBACK calls, which is set by the evaluation that this thread is running."""

    callback: Callable[[int, list[Any]], Any] | None = None


current = Current()


@cache
def library() -> Env:
    try:
        from cel_expr_python import cel
    except ImportError as error:
        raise Unavailable(
            f"CEL needs the package cel-expr-python, which cannot be loaded in Python {platform.python_version()} on "
            f"{platform.machine()} ({error}); install mkube with Python 3.11 to 3.14 on x86_64 or aarch64"
        ) from error
    overload = cel.Overload(CALLBACK, cel.Type.DYN, [cel.Type.INT, cel.Type.LIST], impl=_call_back)
    return cel.NewEnv(
        config=cel.NewEnvConfigFromYaml(f"extensions: [{', '.join(f'{{name: {name}}}' for name in EXTENSIONS)}]"),
        functions=[cel.FunctionDecl(CALLBACK, [overload])],
        options=cel.Options(enable_pratt_parser=False),  # The other parser shares cel-go's grammar and messages.
    )


def message_of(status: object) -> str:
    return STATUS_CODE.sub("", str(status))


def _call_back(number: int, arguments: list[Any]) -> Any:
    assert current.callback is not None
    return current.callback(number, arguments)
