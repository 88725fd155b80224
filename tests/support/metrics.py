"""Reading Prometheus metrics through the API server."""

from prometheus_client.parser import text_string_to_metric_families


def scrape(rest, path, **labels):
    reply = rest.send("GET", path)
    assert reply.status_code == 200, reply.text
    samples = (sample for family in text_string_to_metric_families(reply.text) for sample in family.samples)
    return {sample.name: sample for sample in samples if labels.items() <= sample.labels.items()}
