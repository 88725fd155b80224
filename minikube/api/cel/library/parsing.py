"""What the types that are parsed from strings share."""

from collections.abc import Callable

from minikube.api.cel.types import BOOL, STRING, Function, Type


def constructors(name: str, test: str, type_: Type, parse: Callable[..., object], *more: Type) -> list[Function]:
    """A pair such as `ip(text)` and `isIP(text)`."""

    def parses(*arguments: object) -> bool:
        try:
            parse(*arguments)
        except ValueError:
            return False
        return True

    return [Function(name, (STRING, *more), type_, parse), Function(test, (STRING, *more), BOOL, parses)]
