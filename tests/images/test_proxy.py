import ssl

import httpx
import pytest

from minikube.images.proxy import proxy_for

TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def proxy_of(url):
    return (proxy := proxy_for(httpx.URL(url), TLS)) and str(proxy.url)


@pytest.mark.parametrize(
    ("no_proxy", "direct", "proxied"),
    [
        ("", "localhost localhost:5000 127.0.0.1 127.9.9.9:1 [::1] [::ffff:127.0.0.1]", "a.localhost 10.0.0.1"),
        ("a.com, *", "b.org 10.0.0.1 [fd00::1]", ""),
        ("Example.com", "example.com a.EXAMPLE.com:5000", "notexample.com example.com.org"),
        (".example.com,*.example.org", "a.example.com a.b.example.org", "example.com example.org"),
        ("a.com:443,b.com:5000,c.com:", "a.com x.b.com:5000 c.com:1", "a.com:5000 b.com"),
        ("10.1.2.3/8 , fd00::/8", "10.200.0.1:5000 [fd12::1] [::ffff:10.0.0.1]", "11.0.0.1 [fe80::1] ten.com"),
        ("10.0.0.1,10.0.0.2:5000", "10.0.0.1:9 10.0.0.2:5000", "10.0.0.2 10.0.0.10"),
        ("fd00:0::1,[fd00::2]:5000", "[fd00::1]:9 [fd00::2]:5000", "[fd00::2] [fd00::3]"),
        ("bücher.example", "xn--bcher-kva.example a.bücher.example", "bucher.example"),
        (",:443,10.0.0.0/99,https://a.com,a*.com,[,b.com c.com,.", "", "a.com ab.com b.com 10.0.0.1"),
    ],
)
def test_no_proxy_is_read_as_go_reads_it(monkeypatch, no_proxy, direct, proxied):
    monkeypatch.setenv("https_proxy", "proxy:3128")
    monkeypatch.setenv("no_proxy", no_proxy)

    found = {host: proxy_of(f"https://{host}") for host in f"{direct} {proxied}".split()}

    assert found == dict.fromkeys(direct.split()) | dict.fromkeys(proxied.split(), "http://proxy:3128")


def test_each_scheme_has_its_own_variable_and_upper_case_wins(monkeypatch):
    monkeypatch.setenv("all_proxy", "socks5://all")
    monkeypatch.setenv("http_proxy", "http://lower")
    monkeypatch.setenv("HTTP_PROXY", "")
    assert (proxy_of("http://a.com"), proxy_of("https://a.com")) == ("http://lower", None)

    monkeypatch.setenv("HTTP_PROXY", "https://upper")
    assert proxy_of("http://a.com") == "https://upper"
