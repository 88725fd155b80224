"""Rewriting the links of a proxied page, beyond what the parity scenarios show."""

import gzip
from types import SimpleNamespace

import pytest

from minikube.apiserver.http.streams import links

REWRITER = links.LinkRewriter("/proxy", "api:6443")
PAGE, REWRITTEN = b"\xe9\r\n<A HREF=/a>\xff</A><![what", b'\xe9\r\n<a href="/proxy/a">\xff</A><![what'


@pytest.mark.parametrize(
    ("link", "rewritten"),
    [
        ("/", "/proxy/"),
        ("https://api:6443/a?b", "https://api:6443/proxy/a?b"),
        *((kept, kept) for kept in ("/proxy/a", "//elsewhere/a", "a/b", "#a", "mailto:a@b", "http://[/a")),
    ],
)
def test_only_links_to_the_server_s_root_change(link, rewritten):
    assert REWRITER.url(link) == rewritten


async def passed_on(*pieces, encoding=b""):
    async def chunks():
        for piece in pieces:
            yield piece

    response = SimpleNamespace(chunks=chunks, header=lambda _: encoding)
    return b"".join([chunk async for chunk in links.PageReply(response, [], REWRITER)._chunks()])


async def test_a_page_keeps_its_other_bytes_however_it_arrives():
    assert await passed_on(PAGE[:8], PAGE[8:]) == REWRITTEN
    assert gzip.decompress(await passed_on(gzip.compress(PAGE), encoding=b"gzip")) == REWRITTEN


async def test_a_page_that_is_too_large_or_unreadable_is_passed_on_unchanged(monkeypatch):
    monkeypatch.setattr(links, "REWRITTEN_PAGE_BYTES", 100)
    swelling = gzip.compress(PAGE * 20)

    assert await passed_on(*[PAGE] * 20) == PAGE * 20
    assert await passed_on(swelling, encoding=b"gzip") == swelling
    assert await passed_on(PAGE, encoding=b"gzip") == PAGE
