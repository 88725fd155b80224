"""The findings of `mkube why`, with a link for each object on the way."""

from collections.abc import Sequence
from typing import Any

from minikube import diagnose
from minikube.api.resource import Resource
from minikube.client.protocol import Client, get_if_present
from minikube.dashboard.naming import Row, of_kind, reference
from minikube.dashboard.terminal import plain
from minikube.diagnose.finding import Finding, Symptom
from minikube.diagnose.survey import Subject


async def read(client: Client, subject: Subject | None) -> Row:
    findings = await (diagnose.why_object(client, *subject) if subject else diagnose.why(client, benign=True))
    resources = await client.resources()
    return {"findings": [await _row(client, resources, finding, subject) for finding in findings]}


async def _row(client: Client, resources: Sequence[Resource[Any]], finding: Finding, subject: Subject | None) -> Row:
    chain = []
    for depth, step in enumerate(finding.chain):
        candidates = of_kind(resources, step.kind)
        if not depth and subject and subject[0] in candidates and subject[1] == step.key:
            candidates = [subject[0]]
        elif not depth and len(candidates) > 1:
            candidates = [each for each in candidates[1:] if await _has(client, each, step)] or candidates
        named = reference(candidates[0].api_version if candidates else "", step.kind, step.key)
        chain.append({**named, "state": plain(step.state), "like": step.similar})
    return {
        "chain": chain,
        "cause": plain(finding.cause),
        "evidence": [*map(plain, finding.evidence)],
        "fix": plain(finding.fix),
        "affects": finding.affects,
        "benign": finding.benign,
        "unchecked": finding.unchecked,
    }


async def _has(client: Client, resource: Resource[Any], symptom: Symptom) -> bool:
    """A symptom names no group, so of kinds with one name it belongs to that whose object shows it."""
    if not await get_if_present(client, resource, symptom.key):
        return False
    return any(finding.chain[:1] == (symptom,) for finding in await diagnose.why_object(client, resource, symptom.key))
