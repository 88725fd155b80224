from contextlib import suppress

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from minikube.images.image import InvalidReference
from minikube.images.reference import parse

DIGEST = "sha256:" + "ab" * 32


@pytest.mark.parametrize(
    ("text", "in_full"),
    [
        ("nginx", "docker.io/library/nginx:latest"),
        ("bitnami/redis:7.2_x-y", "docker.io/bitnami/redis:7.2_x-y"),
        ("index.docker.io/nginx", "docker.io/library/nginx:latest"),
        ("localhost/app", "localhost/app:latest"),
        ("localhost:5000", "docker.io/library/localhost:5000"),
        ("box:5000/a/b__c/d--e", "box:5000/a/b__c/d--e:latest"),
        ("[::1]:5000/app:v1", "[::1]:5000/app:v1"),
        (f"quay.io/app:v1@{DIGEST}", f"quay.io/app@{DIGEST}"),
    ],
)
def test_names_are_completed_by_dockers_rules(text, in_full):
    assert str(parse(text)) == in_full


@pytest.mark.parametrize(
    "text", ["", "Nginx", "nginx:", "nginx:-x", "a//b", "../a", "a/../b", "http://a/b", "a@sha256:ab", "a\n", "a" * 256]
)
def test_what_is_no_name_is_refused(text):
    with pytest.raises(InvalidReference, match="invalid reference format"):
        parse(text)


PIECES = st.sampled_from([*"ab0A/:@._-[] \n?#%é", "docker.io/", "localhost", "library/", ":5000", f"@{DIGEST}"])


@settings(max_examples=600)
@given(st.lists(PIECES, max_size=9).map("".join) | st.text())
@example("a" * 100_000 + "!")
@example("a-" * 120 + "!.b/c")
def test_any_text_is_refused_or_gives_a_stable_name_that_is_safe_in_a_url(text):
    reference = None
    with suppress(InvalidReference):
        reference = parse(text)

    if reference:
        assert parse(str(reference)) == reference
        assert str(reference).isascii() and not set(str(reference)) & set(" \n?#%")
        assert ".." not in reference.path.split("/")
