"""POST /apply: from a body of manifests to what was done with each."""

from minikube.api import yaml
from minikube.api.errors import BadRequest, TooLarge
from minikube.apiserver.aggregation.apply import apply
from minikube.apiserver.http.options import options_of
from minikube.apiserver.http.request import HttpRequest, parse
from minikube.apiserver.limits import APPLY_BYTES, APPLY_DOCUMENTS
from minikube.apiserver.registry import manifests
from minikube.apiserver.server import ApiServer


async def handle(server: ApiServer, request: HttpRequest, namespace: str) -> list[manifests.Outcome]:
    options = options_of(request, "", "Strict")
    options.manager = request.text("fieldManager") or manifests.MANAGER
    documents, repeated = await parse(yaml.load, await request.body(APPLY_BYTES))
    request.warnings += repeated
    objects = yaml.objects(documents)
    if not objects:
        raise BadRequest("no objects passed to apply; with curl, send a file as --data-binary @FILE")
    if len(objects) > APPLY_DOCUMENTS:
        raise TooLarge(f"{len(objects)} objects are more than the {APPLY_DOCUMENTS} of one request; split the file")
    return await apply(server.aggregator, objects, namespace, options)
