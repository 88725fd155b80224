"""POST /apply."""

from minikube.api import yaml
from minikube.api.errors import BadRequest, TooLarge
from minikube.apiserver.http import rendering
from minikube.apiserver.http.call import JSON, Call, parse
from minikube.apiserver.http.options import options_of
from minikube.apiserver.http.replies import TEXT, Reply, Whole
from minikube.apiserver.limits import APPLY_BYTES, APPLY_DOCUMENTS
from minikube.apiserver.registry import manifests
from minikube.apiserver.server import ApiServer


async def answer(server: ApiServer, call: Call) -> Reply:
    options = options_of(call, "", "Strict")
    options.manager = call.text("fieldManager") or manifests.MANAGER
    documents, repeated = await parse(yaml.load, await call.body(APPLY_BYTES))
    call.warnings += repeated
    objects = yaml.objects(documents)
    if not objects:
        raise BadRequest("no objects passed to apply; with curl, send a file as --data-binary @FILE")
    if len(objects) > APPLY_DOCUMENTS:
        raise TooLarge(f"{len(objects)} objects are more than the {APPLY_DOCUMENTS} of one request; split the file")
    outcomes = await manifests.apply(server.registry, objects, call.text("namespace"), options)
    if JSON in call.header(b"accept"):
        return rendering.document(call, {"results": [outcome.summary() for outcome in outcomes]})
    lines = [f"Warning: {warning}\n" for warning in dict.fromkeys(call.warnings)]
    lines += (f"{outcome}{' (server dry run)' if options.dry_run else ''}\n" for outcome in outcomes)
    return Whole("".join(lines).encode(), 200, TEXT)
