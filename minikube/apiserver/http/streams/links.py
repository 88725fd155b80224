"""Links in what is proxied. One that starts at the server's root must start at the proxy's path instead."""

import asyncio
import html
import zlib
from collections.abc import AsyncGenerator
from contextlib import aclosing, closing, suppress
from dataclasses import dataclass
from html.parser import HTMLParser
from itertools import accumulate
from urllib.parse import urlsplit

from minikube.apiserver.limits import REWRITTEN_PAGE_BYTES
from minikube.client import http1
from minikube.serving.replies import StreamReply
from minikube.serving.request import Headers, Request

# The tags on which each attribute holds a URL.
URL_ATTRIBUTES = {
    "action": {"form"},
    "background": {"body"},
    "cite": {"blockquote", "del", "ins", "q"},
    "classid": {"object"},
    "codebase": {"applet", "object"},
    "data": {"object"},
    "formaction": {"button", "input"},
    "href": {"a", "area", "base", "link"},
    "icon": {"command"},
    "longdesc": {"frame", "iframe", "img"},
    "manifest": {"html"},
    "poster": {"video"},
    "profile": {"head"},
    "src": {"audio", "embed", "frame", "iframe", "img", "input", "script", "source", "video"},
    "usemap": {"img", "input", "object"},
}
Attributes = list[tuple[str, str | None]]


@dataclass(frozen=True, slots=True)
class LinkRewriter:
    prefix: str  # The proxy's path.
    host: str  # As the client named the API server, which is also what the proxied server was told.

    def url(self, link: str) -> str:
        with suppress(ValueError):
            url = urlsplit(link)
            if url.netloc in ("", self.host) and url.path.startswith("/") and not url.path.startswith(self.prefix):
                return url._replace(path=self.prefix + url.path).geturl()
        return link

    def page(self, body: bytes) -> bytes:
        """Only the tags whose links change are written anew."""
        text = body.decode(errors="surrogateescape")
        finder = _LinkFinder(self, text)
        with suppress(AssertionError):  # How the parser reports a malformed `<![`. The rest stays as it is.
            finder.feed(text)
        return "".join([*finder.pieces, text[finder.copied :]]).encode(errors="surrogateescape")


class _LinkFinder(HTMLParser):
    def __init__(self, rewriter: LinkRewriter, text: str) -> None:
        super().__init__()
        self._rewriter, self._text = rewriter, text
        self._line_starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
        self.pieces: list[str] = []  # The new page, as far as `copied` in the old one.
        self.copied = 0

    def handle_starttag(self, tag: str, attrs: Attributes) -> None:
        rewritten = [
            (name, self._rewriter.url(value) if value and tag in URL_ATTRIBUTES.get(name, ()) else value)
            for name, value in attrs
        ]
        if rewritten == attrs:
            return
        (line, column), old = self.getpos(), self.get_starttag_text() or ""
        start = self._line_starts[line - 1] + column
        attributes = "".join(f' {name}="{html.escape(value or "")}"' for name, value in rewritten)
        self.pieces += self._text[self.copied : start], f"<{tag}{attributes}{'/>' if old.endswith('/>') else '>'}"
        self.copied = start + len(old)


def is_page(request: Request, response: http1.Response) -> bool:
    """Whether it is a whole HTML page, in an encoding that can be read."""
    return (
        response.header(b"content-type").partition(b";")[0].strip() == b"text/html"
        and response.header(b"content-encoding") in (b"", b"gzip")
        and response.status not in (101, 204, 206, 304)
        and request.method != "HEAD"
    )


@dataclass(slots=True)
class PageReply:
    """A page with its links rewritten. One that is too large to hold is passed on unchanged."""

    response: http1.Response
    headers: Headers
    rewriter: LinkRewriter

    async def send(self, request: Request) -> None:
        headers = [(name, value) for name, value in self.headers if name != b"content-length"]
        with closing(self.response):
            await StreamReply(self._chunks(), None, self.response.status, headers, wait_for_reader=True).send(request)

    async def _chunks(self) -> AsyncGenerator[bytes, None]:
        body = bytearray()
        async with aclosing(self.response.chunks()) as chunks:
            async for chunk in chunks:
                body += chunk
                if len(body) > REWRITTEN_PAGE_BYTES:
                    yield bytes(body)
                    async for rest in chunks:
                        yield rest
                    return
        is_compressed = self.response.header(b"content-encoding")
        yield await asyncio.to_thread(self._rewrite_gzip if is_compressed else self.rewriter.page, bytes(body))

    def _rewrite_gzip(self, body: bytes) -> bytes:
        gzip = zlib.MAX_WBITS | 16
        with suppress(zlib.error):
            reader = zlib.decompressobj(gzip)
            page = reader.decompress(body, REWRITTEN_PAGE_BYTES)
            if reader.eof and not reader.unused_data:
                return zlib.compress(self.rewriter.page(page), wbits=gzip)
        return body
