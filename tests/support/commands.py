"""The mkube command, run inside the test's own process where that will do, since that is many times quicker."""

import io
import os
import re
import shlex
import sys
from dataclasses import dataclass, field, replace
from typing import NamedTuple
from unittest.mock import patch

import pytest

from minikube.cli.main import main
from tests.support.clusters import MKUBE, run
from tests.support.programs import running

AGE = re.compile(r"(?<![^ (\n])(\d+[smh])+(?=[ )]|$) *", re.MULTILINE)


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    @classmethod
    def of(cls, process):
        return cls(process.returncode, process.stdout, process.stderr)

    def ageless(self):
        """Two commands cannot run in the same instant."""
        return self._replace(out=AGE.sub("AGE ", self.out))


@dataclass(frozen=True)
class Mkube:
    """`mkube("get pods -o wide")`. The line is split as a shell would split it."""

    env: dict = field(default_factory=dict)
    options: tuple = ()

    def within(self, namespace):
        return replace(self, options=(*self.options, "-n", namespace))

    def __call__(self, line, input=""):
        streams = {
            name: io.TextIOWrapper(io.BytesIO(content), encoding="utf-8", write_through=True)
            for name, content in (("stdin", input.encode()), ("stdout", b""), ("stderr", b""))
        }
        with (
            patch.multiple(sys, argv=["mkube", *self.options, *shlex.split(line)], **streams),
            patch.dict(os.environ, self.env, MKUBE_DEBUG="1"),
            pytest.raises(SystemExit) as ended,
        ):
            main()
        return Outcome(ended.value.code, *(streams[name].buffer.getvalue().decode() for name in ("stdout", "stderr")))

    def ok(self, line, input=""):
        outcome = self(line, input)
        assert outcome.code == 0, outcome
        return outcome.out

    def process(self, line, input=""):
        return Outcome.of(run(*MKUBE, *self.options, *shlex.split(line), input=input, env=self.env, check=False))

    def running(self, line, *, terminal=False, **env):
        return running(*MKUBE, *self.options, *shlex.split(line), env=self.env | env, terminal=terminal)


def by_kubectl(kubectl, line, input=""):
    return Outcome.of(kubectl(*shlex.split(line), input=input, check=False))
