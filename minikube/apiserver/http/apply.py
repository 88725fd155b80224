"""POST /apply."""

from functools import partial

from minikube.api import yaml
from minikube.api.errors import BadRequest, TooLarge
from minikube.api.resource import Key
from minikube.apiserver.auth import Attributes, Auth
from minikube.apiserver.http import rendering
from minikube.apiserver.http.call import JSON, Call, parse
from minikube.apiserver.http.options import guard_for, options_of
from minikube.apiserver.http.replies import TEXT, Reply, Whole
from minikube.apiserver.limits import APPLY_BYTES, APPLY_DOCUMENTS
from minikube.apiserver.registry import manifests
from minikube.apiserver.registry.manifests import Outcome
from minikube.apiserver.registry.rehearsal import Rehearsal
from minikube.apiserver.registry.request import Guard, Target
from minikube.apiserver.registry.state import Registry
from minikube.apiserver.server import ApiServer


async def answer(server: ApiServer, call: Call) -> Reply:
    options = options_of(call, None, "Strict")
    options.manager = call.text("fieldManager") or manifests.MANAGER
    dry_run, options.dry_run = options.dry_run, False
    documents, repeated = await parse(yaml.load, await call.body(APPLY_BYTES))
    call.warnings += repeated
    objects = yaml.objects(documents)
    if not objects:
        raise BadRequest("no objects passed to apply; with curl, send a file as --data-binary @FILE")
    if len(objects) > APPLY_DOCUMENTS:
        raise TooLarge(f"{len(objects)} objects are more than the {APPLY_DOCUMENTS} of one request; split the file")

    async def apply_to(registry: Registry, auth: Auth, *, rehearsing: bool) -> list[Outcome]:
        permit = partial(_permit, auth, call)
        return await manifests.apply(registry, objects, call.text("namespace"), options, permit, rehearsing=rehearsing)

    await server.registry.store.sync()
    stage = Rehearsal(server.registry.store)
    outcomes = await apply_to(Registry(stage, server.registry.settings), Auth(stage), rehearsing=True)
    if not dry_run:
        outcomes = await apply_to(server.registry, server.auth, rehearsing=False)
    if JSON in call.header(b"accept"):
        return rendering.document(call, {"results": [outcome.summary() for outcome in outcomes]})
    lines = [f"Warning: {warning}\n" for warning in dict.fromkeys(call.warnings)]
    lines += (f"{outcome}{' (server dry run)' if dry_run else ''}\n" for outcome in outcomes)
    return Whole("".join(lines).encode(), 200, TEXT)


def _permit(auth: Auth, call: Call, target: Target, exists: bool) -> Guard:
    """The caller needs the rights that kubectl would need to do the same."""

    def attributes(verb: str, key: Key) -> Attributes:
        resource = target.resource
        return Attributes(call.user, verb, resource.group, resource.plural, namespace=key.namespace, name=key.name)

    writing = attributes("patch", target.key) if exists else attributes("create", Key(target.key.namespace, ""))
    auth.authorize(attributes("get", target.key))
    auth.authorize(writing)
    return guard_for(auth, writing)
