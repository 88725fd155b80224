"""The mkube command as a process. Starting and ending Python is most of a short command, so both are cut down."""

import atexit
import gc
import os
import sys
from contextlib import suppress

OBJECTS_BETWEEN_COLLECTIONS = 50_000  # More than a command's imports make, and they make no garbage.


def main() -> None:
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    code: object = None

    @atexit.register  # As the first to be registered it runs last, after threads have ended.
    def exit_without_freeing_modules() -> None:
        if isinstance(code, int):
            with suppress(OSError):  # Python then exits as usual, and reports it.
                sys.stdout.flush()
                sys.stderr.flush()
                os._exit(code)

    from minikube.cli import main as command

    try:
        command.main()
    except SystemExit as ending:
        code = ending.code
        raise


if __name__ == "__main__":
    main()
