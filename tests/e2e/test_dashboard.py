"""The dashboard in a real browser."""

import json
import os
import pty
import subprocess
from urllib.parse import urlsplit

import pytest

from tests.support.browser import open_browser
from tests.support.pods import IDLE, container, pod, thing
from tests.support.waiting import until

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with open_browser(tmp_path_factory.mktemp("chromium")) as browser:
        yield browser


@pytest.fixture
def page(browser, cluster):
    browser.errors()
    browser.visit(cluster.mkube("dashboard").strip())
    yield browser
    errors = browser.errors()
    browser.visit("about:blank")
    assert errors == []


def sees(page, selector, text):
    def is_shown():
        assert text in page.text(selector)

    until(is_shown)


def choose_namespace(page, namespace):
    until(lambda: page.click(f'#namespace option[value="{namespace}"]'))


def test_it_follows_a_workload_live_and_shows_a_pods_log_and_usage(page, kubectl):
    labels = {"app": "web"}
    talker = container(f"echo '{MARKUP}'; until [ -e /go ]; do sleep 0.1; done; echo later; {IDLE}")
    template = {
        "metadata": {"labels": labels},
        "spec": pod("web", talker, container(f"echo aside; {IDLE}", "side"))["spec"],
    }
    spec = {"selector": {"matchLabels": labels}, "template": template}
    kubectl.apply(thing("Deployment", "web", apiVersion="apps/v1", spec=spec))
    choose_namespace(page, kubectl.namespace)

    sees(page, "#workloads", "1/1")
    sees(page, "#events", "ScalingReplicaSet")
    assert page.text(".node h3") == "node-1,node-2,node-3"
    until(lambda: page.run("return document.querySelectorAll('#summary path.line').length") == 2)

    page.click("#nodes a.pod")
    sees(page, "#log", MARKUP)
    sees(page, "#about", "Nothing is wrong")
    sees(page, "#about .memory", "MiB")
    kubectl("exec", "deploy/web", "-c", "main", "--", "touch", "/go")
    sees(page, "#log", "later")
    page.click("#container option:last-child")
    sees(page, "#log", "aside")
    page.click("#close")

    kubectl("scale", "deploy/web", "--replicas=2")
    sees(page, "#workloads", "2/2")
    page.type("#search", "no-such-name")
    until(lambda: page.text("a.pod") == "")


def test_it_says_why_and_shows_users_text_as_text(page, kubectl):
    kubectl.apply(pod("crash", container(f"echo '{MARKUP}'; exit 7"), restartPolicy="Never"))
    about = {"kind": "Pod", "namespace": kubectl.namespace, "name": MARKUP}
    kubectl.apply(thing("Event", "forged", involvedObject=about, reason="Forged", message=MARKUP, type="Warning"))
    choose_namespace(page, kubectl.namespace)

    sees(page, "#findings", "exit code 7")
    sees(page, "#findings pre", MARKUP)
    sees(page, "#events", f"pod/{MARKUP}")
    assert page.run("return document.querySelectorAll('img').length") == 0

    kubectl("delete", "pod/crash")
    until(lambda: page.text("#findings") == "")


def test_of_many_nodes_the_unhealthy_come_first_and_any_can_be_found(browser, new_cluster):
    cluster = new_cluster("--control-plane-only", "--fake-nodes", "30")
    cluster.mkube("apply", "-f", "-", input=json.dumps(pod("needle", nodeName="fake-29")))
    cluster.mkube("cordon", "fake-30")
    browser.visit(cluster.mkube("dashboard").strip())

    sees(browser, ".node h3", "fake-30,fake-29,fake-1,fake-2,")
    sees(browser, "#nodes", "and 18 more")
    browser.click('a[href="#Node//fake-29"]')
    sees(browser, "#about", "needle")
    browser.visit("about:blank")


def test_it_is_light_or_dark_as_the_reader_prefers(page):
    def brightness(scheme):
        page.emulate(scheme)
        return page.run("return +getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]")

    assert brightness("dark") < 64 and brightness("light") > 192


def test_the_port_outlasts_a_restart_and_the_token_does_not(browser, new_cluster):
    cluster = new_cluster("--control-plane-only")
    link = cluster.mkube("dashboard").strip()
    address, token = link.split("?token=")
    browser.visit(link)
    sees(browser, "#link", "Live")

    assert cluster.status["dashboard"] == address and urlsplit(address).hostname == "127.0.0.1"
    cluster.mkube("down")
    sees(browser, "#link", "does not answer")
    assert "is not running" in cluster.mkube("dashboard", check=False).stderr
    cluster.mkube("up")

    assert cluster.status["dashboard"] == address
    sees(browser, "#link", "token has expired")
    assert not [path for path in cluster.folder.rglob("*") if path.is_file() and token.encode() in path.read_bytes()]


def test_on_a_terminal_with_a_display_it_opens_the_browser_with_no_token_on_its_command_line(
    browser, cluster, tmp_path
):
    opened, opener = tmp_path / "opened", tmp_path / "browser"
    opener.write_text(f'#!/bin/sh\necho "$1" > {opened}\n')
    opener.chmod(0o755)
    env = {**os.environ, **cluster.env, "DISPLAY": ":0", "BROWSER": str(opener)}
    command = [*cluster.launcher, "dashboard"]

    link = subprocess.run(command, env=env, capture_output=True, text=True, check=True).stdout
    assert not opened.exists()
    screen, terminal = pty.openpty()
    with open(screen), open(terminal):
        subprocess.run(command, env=env, stdout=terminal, check=True)

    assert link.split("token=")[1].strip() not in opened.read_text()
    browser.visit(opened.read_text().strip())
    sees(browser, "#link", "Live")
