"""Programs that a test talks to while they run, through a pipe or a terminal."""

import fcntl
import os
import re
import select
import struct
import subprocess
import termios
import time
from contextlib import contextmanager, suppress


class Running:
    def __init__(self, process, descriptor):
        self.process = process
        self.descriptor = descriptor
        self.output = ""
        self._matched = 0

    def expect(self, pattern, within=60):
        """Wait for output that matches, beyond the last match. Returns the match."""
        deadline, wanted = time.monotonic() + within, re.compile(pattern)
        while not (match := wanted.search(self.output, self._matched)):
            data = b""
            if select.select([self.descriptor], [], [], max(deadline - time.monotonic(), 0))[0]:
                with suppress(OSError):  # How a terminal says that its program has ended.
                    data = os.read(self.descriptor, 65536)
            assert data, f"no {pattern!r} in:\n{self.output}"
            self.output += data.decode(errors="replace")
        self._matched = match.end()
        return match

    def type(self, text):
        os.write(self.descriptor, text.encode())

    def resize(self, rows, columns):
        fcntl.ioctl(self.descriptor, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    def wait(self):
        return self.process.wait(60)


@contextmanager
def running(*command, env=None, terminal=False):
    """Both of its output streams arrive as one. It is killed at the end of the block."""
    ours, theirs = os.openpty() if terminal else os.pipe()
    process = subprocess.Popen(
        [*(["setsid", "--ctty"] if terminal else []), *map(str, command)],
        stdin=theirs if terminal else subprocess.DEVNULL,
        stdout=theirs,
        stderr=theirs,
        env={**os.environ, **(env or {})},
    )
    os.close(theirs)
    try:
        yield Running(process, ours)
    finally:
        process.kill()
        process.wait()
        os.close(ours)
