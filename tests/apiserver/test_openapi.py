import re

import orjson
import pytest

from minikube.api.errors import NotFound
from minikube.apiserver.openapi import OpenApi
from minikube.apiserver.openapi.components import _descriptions


async def test_every_document_is_whole_and_every_description_has_its_field(server):
    open_api, described = OpenApi(server.registry.catalog), {}
    for root in orjson.loads(open_api.index({}))["paths"]:
        document = open_api.document(root)
        schemas = orjson.loads(document)["components"]["schemas"]
        assert set(re.findall('"#/components/schemas/([^"]+)"', document.decode())) <= schemas.keys()
        for name, schema in schemas.items():
            described.setdefault(name.rpartition(".")[2], {"."}).update(schema.get("properties", ()))

    described["any"] = set().union(*described.values())
    assert [
        (struct, name) for struct, texts in _descriptions().items() for name in texts.keys() - described[struct]
    ] == []


async def test_a_group_that_is_not_served_has_no_document(server):
    with pytest.raises(NotFound):
        OpenApi(server.registry.catalog).document("apis/example.com/v1")
