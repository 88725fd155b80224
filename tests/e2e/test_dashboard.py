"""The dashboard in a real browser, by real clicks and keys. Scripts only read the page."""

import json
import os
import pty
import signal
import subprocess
from urllib.parse import urlencode, urlsplit

import pytest

from tests.support.browser import ENTER, ESCAPE, HOME, SPACE, open_browser
from tests.support.pods import IDLE, Given, container, mount, pod, thing
from tests.support.waiting import until
from tests.support.widgets import definition_of
from tests.support.workloads import job, template, workload

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"
LONG_NAME = "a" * 51
SCRATCH = {"volumes": [{"name": "scratch", "emptyDir": {}}]}

given = Given()


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with open_browser(tmp_path_factory.mktemp("chromium")) as browser:
        yield browser


@pytest.fixture(scope="module")
def pods(module_kubectl):
    return given.start(module_kubectl)


@pytest.fixture
def tab(browser):
    browser.resize(1280)
    browser.errors()
    yield browser
    browser.visit("about:blank")


@pytest.fixture
def page(tab, cluster):
    tab.visit(cluster.mkube("dashboard").strip())
    yield tab
    assert tab.errors() == []


@pytest.fixture
def home(page, pods):
    """The page, in the namespace of what the module's tests are given."""
    choose_namespace(page, pods.kubectl.namespace)
    return page


@pytest.fixture(scope="module")
def crowd(new_module_cluster):
    """150 pods on one fake node of 30, and a real node whose name sorts last."""
    cluster = new_module_cluster("--nodes", "1", "--fake-nodes", "30")
    cluster.kubectl("create", "namespace", "staging")
    until(lambda: cluster.kubectl("get", "serviceaccount", "default", "-n", "staging"))
    items = [pod(f"db-{n}", nodeName="fake-29", metadata={"namespace": "staging"}) for n in range(150)]
    items.append(pod("db-7", nodeName="fake-28", metadata={"namespace": "default"}))
    cluster.mkube("apply", "-f", "-", input=json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
    cluster.mkube("cordon", "fake-30")
    return cluster


def sees(page, selector, *texts):
    def is_shown():
        shown = page.text(selector)
        assert all(text in shown for text in texts), shown

    until(is_shown)


def count(page, selector):
    return page.run("return document.querySelectorAll(arguments[0]).length", selector)


def choose_namespace(page, namespace):
    page.click(f'#namespace option[value="{namespace}"]')
    page.call("execute/async", script="requestAnimationFrame(arguments[0])", args=[])  # By then it is drawn.


def search(page, text):
    page.type("#search", f"\ue009a\ue000{text}")  # Control-A first.


def open_drawer(page, within, kind, name):
    """A list may move between the aim and the click, which then opens a neighbour or nothing."""

    def is_open():
        if page.text("#title h2") != name:
            page.press(ESCAPE)
            page.click(f'{within} a[href^="#{kind}/"][href$="/{name}"]')
        return page.text("#title h2") == name

    until(is_open)


def is_all_clear(page):
    return count(page, ".problems .good") > 0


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
    until(lambda: count(page, "#summary path.line") == 2)

    open_drawer(page, "#nodes", "Pod", page.text("#nodes .pod .name span"))
    sees(page, "#log", MARKUP)
    sees(page, "#verdict", "Nothing is wrong")
    sees(page, "#about .memory", "MiB")
    kubectl("exec", "deploy/web", "-c", "main", "--", "touch", "/go")
    sees(page, "#log", "later")
    page.click("#container option:last-child")
    sees(page, "#log", "aside")
    page.click("#close")

    kubectl("scale", "deploy/web", "--replicas=2")
    sees(page, "#workloads", "2/2")


def test_it_says_why_and_shows_users_text_as_text(page, kubectl):
    kubectl.apply(pod("crash", container(f"echo '{MARKUP}'; exit 7"), restartPolicy="Never"))
    about = {"kind": "Pod", "namespace": kubectl.namespace, "name": MARKUP}
    kubectl.apply(thing("Event", "forged", involvedObject=about, reason="Forged", message=MARKUP, type="Warning"))
    choose_namespace(page, kubectl.namespace)

    sees(page, "#findings", "exit code 7")
    sees(page, "#findings pre", MARKUP)
    sees(page, "#events", f"pod/{MARKUP}")
    assert count(page, "img") == 0

    kubectl("delete", "pod/crash")
    until(lambda: "pod/crash" not in page.text("#findings"))


@given(
    pod(
        "relapsed",
        container(f"echo calm; {IDLE}", "first"),
        container(
            f"[ -e /scratch/ran ] && {{ echo recovered; {IDLE}; }}; touch /scratch/ran; "
            r"printf '\033]0;title\007\033[31mout of\033[0m\033[K luck\n'; exit 1",
            volumeMounts=[mount("scratch")],
        ),
        **SCRATCH,
    )
)
def test_the_crash_of_a_container_that_runs_again_can_be_read_and_the_drawers_links_work(home, pods):
    pods.container("relapsed", lambda status: status["restartCount"] and status["ready"])
    open_drawer(home, "#nodes", "Pod", "relapsed")

    sees(home, "#log", "recovered")
    sees(home, "#container", "main (restarted)")
    until(lambda: count(home, "#previous:checked") or home.click("#previous") or False)  # A finding may move it.
    until(lambda: home.text("#log") == "out of luck")
    home.press(SPACE)
    sees(home, "#log", "recovered")

    home.click('#title a[href^="#Node/"]')
    sees(home, "#title h2", "node-")
    home.call("back")
    sees(home, "#title h2", "relapsed")
    home.click_at(20, 500)
    until(lambda: not count(home, "dialog[open]"))


@given(pod("unborn", initContainers=[container("echo no schema; exit 3", "migrate")], restartPolicy="Never"))
def test_the_drawer_opens_the_log_of_the_init_container_that_crashed(home, pods):
    pods.phase("unborn", "Failed")
    open_drawer(home, "#nodes", "Pod", "unborn")

    sees(home, "#log", "no schema")
    sees(home, "#container", "init: migrate (crashed)")


@given(pod("chatty", container(f"ln -s /proc/$$$$/fd/1 /out; seq 600 | sed s/^/line/; {IDLE}")))
def test_a_long_log_holds_still_while_it_is_read_and_leads_to_all_of_it(home, pods):
    def say(word):
        pods.sh("chatty", f"seq 20 | sed s/^/{word}/ > /out")

    def selected():
        return home.run("return getSelection().toString()").strip()

    def select_last_line():
        home.click_at(*home.run("const r = log.getBoundingClientRect(); return [r.x + 24, r.bottom - 22]"), times=2)
        return selected() == "line600"

    pods.ready("chatty")
    open_drawer(home, "#nodes", "Pod", "chatty")
    sees(home, "#log", "line600")
    sees(home, "#verdict", "Nothing is wrong")
    assert home.text("#log").startswith("line101\n")

    until(select_last_line)
    say("more")
    sees(home, "#follow", "Show the new lines")
    assert selected() == "line600"
    home.click("#follow")
    sees(home, "#log", "more20")

    home.type("#log", HOME)
    until(lambda: home.run("return log.scrollTop") == 0)
    say("last")
    sees(home, "#follow", "Show the new lines")
    assert home.run("return log.scrollTop") == 0 and home.text("#log").startswith("line121\n")

    sees(home, "#cut", "Earlier lines are left out")
    with home.new_tab("#whole"):
        sees(home, "body", "line1\nline2\n", "last20")


def crashing(name, replicas):
    manifest = workload("Deployment", name, replicas=replicas)
    manifest["spec"]["template"]["spec"]["containers"] = [container("exit 9")]
    return manifest


@given(crashing("trio", 3))
def test_each_of_three_crashing_replicas_leads_to_the_problem(home, pods):
    sees(home, "#findings", "deployment/trio", f"in {pods.kubectl.namespace}", "(and 2 like it)")

    for replica in pods.kubectl.get("pods", "-l", "app=trio")["items"]:
        search(home, name := replica["metadata"]["name"])
        until(lambda: home.text("#nodes .pod .name span") == name)
        sees(home, "#findings", "exit code 9")
        assert not is_all_clear(home)

    search(home, "no-such-name")
    sees(home, "#notices", "matches “no-such-name”", "The filter hides")
    assert not is_all_clear(home)
    home.click("#notices .clear")
    sees(home, "#findings", "deployment/trio")


def test_a_stopped_node_is_the_problem_of_its_workloads_and_a_silent_daemon_vouches_for_nothing(tab, new_cluster):
    cluster = new_cluster("--control-plane-only", "--fake-nodes", "1")
    cluster.kubectl.apply(workload("Deployment", "web"))
    tab.visit(cluster.mkube("dashboard").strip())
    sees(tab, "#workloads", "1/1")
    until(lambda: is_all_clear(tab))
    open_drawer(tab, "#nodes", "Pod", name := tab.text("#nodes .pod .name span"))

    def is_well():
        sees(tab, "#drawer", "Running", "Nothing is wrong")
        sees(tab, "#link", "Live")

    def is_unknown():
        sees(tab, "#link", "does not answer")
        sees(tab, "#drawer", "does not answer", "Unknown")
        assert not {"Running", "Nothing is wrong."} & set(tab.text("#drawer").splitlines()) and not is_all_clear(tab)

    is_well()
    os.kill(daemon := cluster.status["pid"], signal.SIGSTOP)
    try:
        is_unknown()
    finally:
        os.kill(daemon, signal.SIGCONT)
    is_well()

    tab.press(ESCAPE)
    cluster.mkube("node", "stop", "fake-1")
    sees(tab, "#workloads", "0/1")
    for text in ("deploy/web", name):
        search(tab, text)
        sees(tab, "#findings", "node/fake-1", "deployment/web")

    open_drawer(tab, "#nodes", "Pod", name)
    cluster.mkube("down")
    is_unknown()


def test_of_many_nodes_and_pods_the_real_and_unhealthy_come_first_and_the_rest_are_a_click_away(tab, crowd):
    tab.visit(crowd.mkube("dashboard").strip())

    until(lambda: tab.text(".node h3").startswith("node-1,fake-30,"))
    sees(tab, "#nodes", "Show 19 more", "Show 138 more")
    tab.type("#nodes .nodes > .more", ENTER)
    until(lambda: count(tab, ".node") == 31)

    open_drawer(tab, "#nodes", "Node", "fake-29")
    sees(tab, "#about", "Show 100 more")
    tab.type("#about .pod + .more", ENTER)
    until(lambda: count(tab, "#about .pod") == 150)


def test_a_filter_finds_a_pod_by_each_form_of_its_name(tab, crowd):
    def finds(text, *lines):
        search(tab, text)
        until(lambda: sorted(tab.text("#nodes .pod:first-child .name").split(",")) == list(lines))

    tab.visit(crowd.mkube("dashboard").strip())

    finds("staging/db-7", "db-7 staging")
    sees(tab, "#nodes", "11 of 150 pods")
    assert tab.text(".node h3") == "fake-29"
    finds("pod/db-7", "db-7 default", "db-7 staging")
    finds("default/pods/DB-7", "db-7 default")
    finds("db-1", "db-1 staging")
    search(tab, "service/db-7")
    sees(tab, "#notices", "Nothing matches “service/db-7”")


@given(workload("Deployment", LONG_NAME, replicas=0))
def test_a_reload_keeps_the_filter_back_does_not_reopen_the_drawer_and_a_bad_address_is_explained(home, pods):
    home.click("h1")
    home.press("/", *"aaaa")
    until(lambda: "filter=aaaa" in home.call("url", "GET"))
    address = home.call("url", "GET")
    home.call("refresh")
    until(lambda: home.text("#workloads .name") == LONG_NAME)
    assert home.run("return [search.value, namespace.value]") == ["aaaa", pods.kubectl.namespace]

    open_drawer(home, "#workloads", "Deployment", LONG_NAME)
    home.press(ESCAPE)
    until(lambda: home.call("url", "GET") == address)
    home.call("back")
    assert home.call("url", "GET") != address and not count(home, "dialog[open]")

    home.visit(f"{address}#Pod/default/50%")
    sees(home, "#drawer", '"50%" not found')
    home.click("#close")
    until(lambda: home.call("url", "GET") == address)
    sees(home, "#workloads", LONG_NAME)


def overflows(page):
    parts = "html, #drawer, .scrolls, .node, .finding"
    return page.run(f"return [...document.querySelectorAll('{parts}')].some(e => e.scrollWidth > e.clientWidth)")


def fits_every_width(page):
    for width in (400, 1280):
        page.resize(width)
        until(lambda: not overflows(page))


def test_a_long_name_and_every_section_push_nothing_out_of_view(home, pods):
    pods.kubectl("get", "secrets", "--as=nobody", check=False)
    sees(home, "#sections", "Workloads", "Services", "Claims", "Events", "Refused")
    sees(home, "#benign", f"deployment/{LONG_NAME}", "scaled to zero")
    fits_every_width(home)
    open_drawer(home, "#workloads", "Deployment", LONG_NAME)
    sees(home, "#verdict", "scaled to zero")
    fits_every_width(home)


def site():
    serve = "mkdir /www; echo open for business > /www/index.html; exec httpd -f -p 8080 -h /www"
    main = container(serve, env=[{"name": "KEY", "value": "hunter2"}], volumeMounts=[mount("files")])
    volumes = [{"name": "files", "persistentVolumeClaim": {"claimName": "files"}}]
    return pod("site", main, metadata={"labels": {"app": "site"}}, volumes=volumes)


@given(
    site(),
    thing(
        "PersistentVolumeClaim",
        "files",
        spec={"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "5Mi"}}},
    ),
    thing("Service", "site", spec={"type": "NodePort", "selector": {"app": "site"}, "ports": [{"port": 8080}]}),
)
def test_an_ingress_and_a_service_open_and_lead_to_the_pod_its_yaml_and_its_claim(home, pods):
    def opens(selector):
        with home.new_tab(selector):
            until(lambda: home.call("refresh") or "open for business" in home.text("body"))

    backend = {"service": {"name": "site", "port": {"number": 8080}}}
    paths = [{"path": "/", "pathType": "Prefix", "backend": backend}]
    rules = [{"host": f"{pods.kubectl.namespace}.localhost", "http": {"paths": paths}}]
    pods.kubectl.apply(thing("Ingress", "door", apiVersion="networking.k8s.io/v1", spec={"rules": rules}))
    pods.ready("site")
    sees(home, "#claims", "files", "Bound", "5Mi")
    sees(home, "#network", "1 of 1 ready service/site")

    open_drawer(home, "#network", "Ingress", "door")
    sees(home, "#verdict", "Nothing is wrong")
    opens("#about a.place")
    home.click('#about a[href^="#Service/"]')
    sees(home, "#drawer", "NodePort", "Nothing is wrong")
    opens("#about a.place")
    home.click('#about a[href^="#Pod/"]')
    sees(home, "#title", "uses persistentvolumeclaim/files")
    home.click("#show-yaml")
    sees(home, "#yaml", "- name: KEY", "value: (withheld)")
    assert "hunter2" not in home.call("source", "GET")
    home.click('#title a[href^="#PersistentVolumeClaim/"]')
    sees(home, "#about .pod", "site")

    home.click("#close")
    until(lambda: "#" not in home.call("url", "GET"))


@given(
    job("unplaced", template=template(restartPolicy="Never", nodeSelector={"no": "where"})),
    job("queue", parallelism=3),
    thing(
        "CronJob",
        "yearly",
        apiVersion="batch/v1",
        spec={"schedule": "0 0 29 2 *", "jobTemplate": {"spec": job(script="false", backoffLimit=0)["spec"]}},
    ),
)
def test_jobs_show_how_their_work_is_going(home, pods):
    def row(name):
        return f'#workloads tr:has(a[href$="/{name}"])'

    pods.kubectl("create", "job", "by-hand", "--from=cronjob/yearly")

    sees(home, row("unplaced"), "Pending")
    sees(home, row("queue"), "3/3", "Complete")
    sees(home, row("yearly"), "Last run failed")
    open_drawer(home, "#workloads", "CronJob", "yearly")
    sees(home, "#about", "job/by-hand", "Failed")


@given(thing("Service", "deaf", spec={"selector": {"app": "site"}, "ports": [{"port": 80}]}))
def test_it_finds_what_why_finds_by_looking_into_a_pod(home, pods, cluster):
    def cause():
        said = cluster.mkube("why", "service/deaf", "-n", pods.kubectl.namespace)
        assert "8080" in said
        return said.split("Cause: ")[1].splitlines()[0]

    pods.ready("site")
    sees(home, "#findings", until(cause)[1:])


def test_a_custom_kind_named_service_has_its_own_columns_and_drawer(tab, crowd):
    columns = [{"name": "Motto", "type": "string", "jsonPath": ".spec.motto"}]
    crowd.kubectl.apply(definition_of("Service", "example.com", columns))
    custom = thing("Service", "kubernetes", apiVersion="example.com/v1", spec={"motto": MARKUP})
    until(lambda: crowd.kubectl.apply({**custom, "status": {"conditions": [{"type": "Ready", "status": "False"}]}}))
    tab.visit(f"{crowd.mkube('dashboard').strip()}&{urlencode({'filter': 'kubernetes'})}")

    sees(tab, "#custom", "Motto", MARKUP)
    open_drawer(tab, "#findings", "Service.example.com", "kubernetes")
    sees(tab, "#drawer", "is not Ready", MARKUP)
    tab.click("#show-yaml")
    sees(tab, "#yaml", "apiVersion: example.com/v1", MARKUP)
    assert count(tab, "img") == 0

    tab.click("#close")
    open_drawer(tab, "#network", "Service", "kubernetes")
    sees(tab, "#title", "ClusterIP")
    sees(tab, "#verdict", "Nothing is wrong")


def test_what_could_not_be_checked_has_a_card_that_no_filter_hides(tab, crowd):
    """Once it is being deleted, an APIService's finding is about that, and no longer about its unread kinds."""
    spec = {"group": "gone.test", "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1}
    spec |= {"service": {"namespace": "default", "name": "gone"}, "insecureSkipTLSVerify": True}
    metadata = {"name": (name := "v1.gone.test"), "finalizers": ["gone.test/hold"]}
    crowd.kubectl.apply(
        {"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": metadata, "spec": spec}
    )
    try:
        crowd.kubectl("delete", "apiservice", name, "--wait=false")
        tab.visit(f"{crowd.mkube('dashboard').strip()}&{urlencode({'filter': 'db-149'})}")

        sees(tab, "#findings .unchecked", "everything could be checked", "gone.test/v1: its APIService does not answer")
        assert not is_all_clear(tab)
    finally:
        crowd.kubectl("patch", "apiservice", name, "--type=merge", "-p", '{"metadata": {"finalizers": null}}')
    until(lambda: not count(tab, ".unchecked"))


def test_refused_requests_are_counted_and_explained(page, kubectl):
    for _ in range(2):
        kubectl("get", "secrets", f"--as={MARKUP}", check=False)
    choose_namespace(page, kubectl.namespace)

    page.click('#sections [data-section="refused"]')
    sees(page, "#refused", f"list secrets in {kubectl.namespace} by {MARKUP} \xd72", "cannot list resource")
    assert count(page, "img") == 0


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
