"""Reading the dashboard's streams. No test's password may ever be in one."""

import json

import pytest

PASSWORD = "hunter2"


async def updates_of(response):
    async for line in response.aiter_lines():
        if line:
            assert PASSWORD not in line
            yield json.loads(line.removeprefix("data: "))


async def next_row(updates, table):
    async for each in updates:
        for name, _, row in each.get("rows", ()):
            if name == table:
                return row
    pytest.fail("the stream ended")


async def reading(http, path, part, /, **query):
    """The first that a new stream sends."""
    async with http.stream("GET", f"/{path}", params=http.params.merge(query)) as response:
        return await anext(each[part] async for each in updates_of(response) if part in each)


async def about(http, kind, name, **query):
    return await reading(http, "detail", "about", kind=kind, namespace="default", name=name, **query)
