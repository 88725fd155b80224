import random
from contextlib import suppress

import pytest

from minikube.network.defaults import COREFILE
from minikube.network.dns import config
from minikube.network.dns.corefile import CorefileError
from minikube.network.patterns import Pattern

KUBEADM = """
.:53 {
    errors
    health {
       lameduck 5s
    }
    ready
    kubernetes cluster.local in-addr.arpa ip6.arpa {
       pods insecure
       fallthrough in-addr.arpa ip6.arpa
       ttl 30
    }
    prometheus :9153
    forward . /etc/resolv.conf {
       max_concurrent 1000
    }
    cache 30 {
       disable success cluster.local  # Only forwarded answers are cached anyway.
    }
    loop
    reload
    loadbalance
}
"""


def test_the_usual_corefile_means_the_same_as_ours_and_draws_no_warning():
    assert config.read(KUBEADM) == config.read(COREFILE)
    assert config.read(KUBEADM).ignored == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "line 1: there is no server block"),
        (". {\n errors\n", "line 1: this block is never closed"),
        (". {\n}\n}", "line 3: unexpected }"),
        ("{", "line 1: unexpected {"),
        (". {\n forward .\n}", "line 2: forward: expected a zone"),
        (". {\n forward . tls://9.9.9.9\n}", 'line 2: forward: "tls://9.9.9.9" is not a server'),
        (". {\n cache soon\n}", 'line 2: cache: "soon" is not a number'),
        (". {\n hosts {\n 1.2.3 a\n }\n}", "line 2: hosts: '1.2.3'"),
        (". {\n rewrite name regex ( a\n}", "line 2: rewrite: invalid regular expression"),
        ('. {\n log "x\n}', "line 2: a quotation is never closed"),
        (". {\n log\n}\n.:53 {\n log\n}", "line 4: . already has a server block"),
    ],
)
def test_a_fault_is_named_with_its_line(text, message):
    with pytest.raises(CorefileError) as caught:
        config.read(text)
    assert message in str(caught.value)


@pytest.mark.parametrize(
    "directive",
    ["template IN A {\n answer x\n }", "autopath @kubernetes", "import x", "rewrite type ANY A", "hosts /etc/other"],
)
def test_what_would_change_answers_is_reported(directive):
    (message,) = config.read(f". {{\n {directive}\n}}").ignored
    assert message.startswith("Corefile line 2:")


@pytest.mark.parametrize(
    ("rule", "result"),
    [
        ("name db.example.com web.default", "web.default."),
        ("stop name exact DB.example.com. web", "web."),
        ("name prefix db. web.", "web.example.com."),
        ("name suffix .example.com .local answer auto", "db.local."),
        ("name substring example sample", "db.sample.com."),
        (r"name regex (.*)\.example\.com {1}.svc", "db.svc."),
        ("stop {\n name regex (d)(b) {2}{1}\n answer name a b\n }", "bd."),
        ("name example.com other", None),
    ],
)
def test_rewrites(rule, result):
    (rewrite,) = config.read(f". {{\n rewrite {rule}\n}}").servers["."].rewrites
    assert rewrite.apply("db.example.com.") == result


def test_a_pattern_can_neither_hang_nor_swell():
    assert Pattern("^(a|aa)+$").search("a" * 80 + "b") is None
    with pytest.raises(ValueError, match="too large"):
        Pattern("((a{999}){999}){999}")


VOCABULARY = """{ } . .:53 dns://a:53 # " hosts forward cache rewrite kubernetes name regex suffix stop answer ttl pods
fallthrough except 1.2.3.4 1.2.3.4:0 [::1]:53 fe80::1%x 30 a.b a..b ( (a*)* {1} /etc/resolv.conf"""
FRAMES = ["%s", ". {\n%s\n}", ". {\nhosts {\n%s\n}\n}", ". {\nrewrite name %s\n}", ". {\nforward . %s\n}"]


def test_any_text_is_either_understood_or_refused():
    chance, understood = random.Random(1), 0

    def word():
        noise = "".join(chance.choices('\\()[]{}?*+|^$<>=!:,."#\0\tPpxuN19é', k=chance.randrange(8)))
        return chance.choice([*VOCABULARY.split(), *["\n", noise] * 8])

    for _ in range(10_000):
        with suppress(CorefileError):
            text = chance.choice(FRAMES) % " ".join(word() for _ in range(chance.randrange(7)))
            understood += bool(config.read(text).servers)
    assert understood > 500
