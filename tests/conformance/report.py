"""Which tests of Kubernetes' conformance list have a scenario, and on which system their scenarios pass.

LIST is test/conformance/testdata/conformance.yaml of Kubernetes 1.34. The scenarios run on mkube, and with
--kubeconfig on that cluster too, which they taint and fill. The exit code is 1 if a test has no scenario, a mark
matches no single test, or a scenario fails.
"""

import argparse
import io
import json
import shlex
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path

import pytest
import yaml

SELECTION = ["-q", "--slow", "-m", "conformance", "tests/conformance", "tests/parity"]
PASSES, FAILS, IN_PART, NOT_JUDGED, NO_SCENARIO = "passes", "FAILS", "passes in part", "cannot judge", "NO SCENARIO"


@dataclass
class Entry:
    """A test of the list."""

    testname: str
    codename: str
    scenarios: dict = field(default_factory=dict)  # By id: what each needs that the reference lacks.

    @property
    def needs(self):
        return sorted({need for needs in self.scenarios.values() for need in needs})

    @property
    def reach(self):
        """How much of it the reference can judge, if not all."""
        if not self.scenarios:
            return NO_SCENARIO
        return NOT_JUDGED if all(self.scenarios.values()) else "judged in part"

    def verdict(self, passed, *, reference):
        judged = [name for name, needs in self.scenarios.items() if not (reference and needs)]
        if not judged:
            return NOT_JUDGED if self.scenarios else NO_SCENARIO
        if not all(passed.get(name) for name in judged):  # One that never ran has not passed.
            return FAILS
        return PASSES if len(judged) == len(self.scenarios) else IN_PART


def collect():
    """The marked scenarios, as pytest's items."""
    items = []

    class Collector:
        def pytest_collection_finish(self, session):
            items.extend(session.items)

    with redirect_stdout(io.StringIO()) as output:
        code = pytest.main(["--collect-only", *SELECTION], plugins=[Collector()])
    if code not in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
        sys.exit(output.getvalue())
    return items


def assign(items, entries):
    """Give each entry its scenarios. Returns a line for each mark that does not match exactly one."""
    strays = []
    for item in items:
        for mark in item.iter_markers("conformance"):
            (name,), which = mark.args, mark.kwargs.get("which", "")
            matches = [entry for entry in entries if entry.testname.strip() == name.strip() and which in entry.codename]
            if len(matches) == 1:
                matches[0].scenarios[item.nodeid] = [need.args[0] for need in item.iter_markers("needs")]
            else:
                strays.append(f"{item.nodeid}: the mark {name!r} matches {len(matches)} tests of the list")
    return strays


def run(commands):
    """Run pytest for each system, all at once. Returns, by system, whether each scenario passed."""
    with tempfile.TemporaryDirectory() as folder:
        files = {system: Path(folder, system) for system in commands}
        runs = [
            subprocess.Popen([*command, *SELECTION, f"--outcomes={files[system]}"], stdout=sys.stderr)
            for system, command in commands.items()
        ]
        for each in runs:
            each.wait()
        return {system: json.loads(file.read_text()) if file.exists() else {} for system, file in files.items()}


def show(entries, outcomes):
    """Print a row for each test, and the totals. Returns whether all is well."""
    totals = {system: Counter() for system in outcomes}
    if outcomes:
        print("".join(f"{system:16}" for system in outcomes) + "Test")
    for entry in entries:
        verdicts = {system: entry.verdict(passed, reference=system != "mkube") for system, passed in outcomes.items()}
        for system, verdict in verdicts.items():
            totals[system][verdict] += 1
        if outcomes or entry.needs or not entry.scenarios:
            needs = f" (needs {', '.join(entry.needs)})" if entry.needs else ""
            columns = verdicts.values() or [entry.reach]
            print("".join(f"{column:16}" for column in columns) + entry.codename + needs)
    covered = sum(bool(entry.scenarios) for entry in entries)
    print(f"\n{covered} of {len(entries)} have a scenario")
    for system, counts in totals.items():
        others = "".join(f"; {verdict}: {count}" for verdict, count in counts.items() if verdict != PASSES)
        print(f"{counts[PASSES]} of {len(entries)} pass on {system}{others}")
    return covered == len(entries) and not any(counts[FAILS] for counts in totals.values())


def main():
    parser = argparse.ArgumentParser("scripts/conformance", description=__doc__)
    parser.add_argument("list", metavar="LIST", type=argparse.FileType(encoding="utf-8"))
    parser.add_argument("--covered", action="store_true", help="run nothing; list the gaps, and what needs more")
    parser.add_argument("--kubeconfig", help="of a real Kubernetes that has the image busybox")
    parser.add_argument("--enter", default="", help="a command that runs its arguments where that cluster is reached")
    options = parser.parse_args()

    entries = [Entry(each["testname"], each["codename"]) for each in yaml.safe_load(options.list)]
    strays = assign(collect(), entries)
    command = [sys.executable, "-m", "pytest"]
    commands = {"mkube": ["scripts/isolated", *command, "--numprocesses=3", "--dist=loadfile"]}
    if options.kubeconfig:
        commands["Kubernetes"] = [*shlex.split(options.enter), *command, f"--kubeconfig={options.kubeconfig}"]
    all_is_well = show(entries, {} if options.covered else run(commands))
    sys.exit("\n".join(strays) or not all_is_well)


if __name__ == "__main__":
    main()
