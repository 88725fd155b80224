from collections.abc import Iterator
from contextlib import contextmanager

from minikube.api.errors import MkubeError


class BuildError(MkubeError):
    pass


class LineError(BuildError):
    """Its message begins with the file and line."""


@contextmanager
def at_line(place: str, text: str) -> Iterator[None]:
    """Give any failure within it the instruction's place. The parsing library raises ValueError."""
    try:
        yield
    except LineError:
        raise
    except (MkubeError, ValueError) as error:
        raise LineError(f"{place}: {text}: {error}") from error
    except OSError as error:
        raise LineError(f"{place}: {text}: {error.strerror or error}") from error
