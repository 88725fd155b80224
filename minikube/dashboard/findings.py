"""The findings of `mkube why`, with a link for each object on the way."""

from minikube import diagnose
from minikube.client.protocol import Client
from minikube.dashboard.naming import Row, reference
from minikube.diagnose.finding import Finding
from minikube.diagnose.survey import Subject
from minikube.diagnose.terminal import plain


async def read(client: Client, subject: Subject | None) -> Row:
    findings = await (diagnose.why_object(client, *subject) if subject else diagnose.why(client, benign=True))
    return {"findings": [*map(_row, findings)]}


def _row(finding: Finding) -> Row:
    chain = [{**reference(*step.subject), "state": plain(step.state), "like": step.similar} for step in finding.chain]
    return {
        "chain": chain,
        "cause": plain(finding.cause),
        "evidence": [*map(plain, finding.evidence)],
        "fix": plain(finding.fix),
        "affects": finding.affects,
        "benign": finding.benign,
        "unchecked": finding.unchecked,
    }
