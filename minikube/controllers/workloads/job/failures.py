"""How a Job handles a failed pod: the rules of its podFailurePolicy, and the wait before another try."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from minikube.api import clock
from minikube.api.meta import annotations_of, condition_of, is_deleting, key_of
from minikube.api.pods import container_statuses, phase
from minikube.client.backoff import backoff

if TYPE_CHECKING:
    from minikube.api.types.batch import Job, PodFailurePolicyRule
    from minikube.api.types.core import Pod

FAILURE_COUNT = "batch.kubernetes.io/job-index-failure-count"
IGNORED_COUNT = "batch.kubernetes.io/job-index-ignored-failure-count"


class PolicyMatch(NamedTuple):
    action: str  # Count, Ignore, FailIndex or FailJob.
    message: str = ""


class Attempts(NamedTuple):
    """The failures of one index so far. Each pod carries those before it in annotations."""

    counted: int = 0
    ignored: int = 0


def match_failure_policy(job: Job, pod: Pod) -> PolicyMatch:
    for place, rule in enumerate(job["spec"].get("podFailurePolicy", {}).get("rules", ())):
        if matching := _match_message(rule, pod):
            return PolicyMatch(rule["action"], f"{matching} matching {rule['action']} rule at index {place}")
    return PolicyMatch("Count")


def _match_message(rule: PodFailurePolicyRule, pod: Pod) -> str:
    if codes := rule.get("onExitCodes"):
        for status in container_statuses(pod):
            name, code = status["name"], status.get("state", {}).get("terminated", {}).get("exitCode")
            listed = code in codes["values"]
            if code and codes.get("containerName", name) == name and listed == (codes["operator"] == "In"):
                return f"Container {name} for pod {key_of(pod)} failed with exit code {code}"
    for pattern in rule.get("onPodConditions", ()):
        if (condition_of(pod, pattern["type"]) or {}).get("status") == pattern.get("status", "True"):
            return f"Pod {key_of(pod)} has condition {pattern['type']}"
    return ""


def attempts_after(job: Job, failed: Pod) -> Attempts:
    before = (annotations_of(failed).get(name, "") for name in (FAILURE_COUNT, IGNORED_COUNT))
    counted, ignored = (int(text) if text.isdecimal() else 0 for text in before)
    if match_failure_policy(job, failed).action == "Ignore":
        return Attempts(counted, ignored + 1)
    return Attempts(counted + 1, ignored)


def retry_time(last: Pod, failures: int) -> float:
    return end_time(last) + _wait_after(failures)


@dataclass
class Backoff:
    """A Job's failures since its last success, which double the wait. It outlasts their pods, but not a restart."""

    failures: dict[str, float] = field(default_factory=dict)  # When each ended, by the pod's uid.
    last_success: float = 0

    def note(self, pods: Sequence[Pod], newly_failed: Sequence[Pod]) -> None:
        for pod in (*newly_failed, *(pod for pod in pods if phase(pod) == "Failed" and not is_deleting(pod))):
            self.failures.setdefault(pod["metadata"]["uid"], end_time(pod))
        if self.failures:
            self.last_success = max([self.last_success, *(end_time(pod) for pod in pods if phase(pod) == "Succeeded")])
            self.failures = {uid: ended for uid, ended in self.failures.items() if ended > self.last_success}

    @property
    def next_try(self) -> float:
        return max(self.failures.values()) + _wait_after(len(self.failures)) if self.failures else 0


def _wait_after(failures: int) -> float:
    return backoff(failures, first=10, longest=600)


def end_time(pod: Pod) -> float:
    metadata = pod["metadata"]
    ends = (each.get("state", {}).get("terminated", {}).get("finishedAt") for each in container_statuses(pod))
    if last := max(filter(None, ends), default=None):
        return clock.parse(last)
    if is_deleting(pod):
        return clock.parse(metadata["deletionTimestamp"]) - metadata.get("deletionGracePeriodSeconds", 0)
    return clock.parse((condition_of(pod, "Ready") or {}).get("lastTransitionTime") or metadata["creationTimestamp"])
