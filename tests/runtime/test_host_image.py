"""`image: host`, as an mkube that is installed in some other venv makes it."""

import os
import pickle
import subprocess
import sys
import sysconfig
from pathlib import Path
from types import SimpleNamespace

import pytest

from minikube.runtime.spec import Security
from tests.support.clusters import ROOT, run

BASE_PYTHON = Path(sys.executable).resolve()
VERSION = f"python{sysconfig.get_python_version()}"
LOOKUP = """if True:
    import pathlib, pickle, sys
    from minikube.images.store import ImageStore
    pickle.dump(ImageStore(pathlib.Path(sys.argv[1])).lookup("host"), sys.stdout.buffer)
"""


def install(prefix, name):
    """A package and its script, as pip leaves them."""
    packages = prefix / "lib" / VERSION / "site-packages"
    (packages / f"{name}-1.dist-info").mkdir(parents=True)
    (packages / f"{name}-1.dist-info/RECORD").write_text(f"{name}.py,,\n../../../bin/{name},,\n../../../bin/gone,,\n")
    (packages / f"{name}.py").write_text(f"print('{name} ran')")
    (prefix / "bin" / name).write_text(f"#!{prefix}/bin/{VERSION}\nimport {name}")
    (prefix / "bin" / name).chmod(0o755)


@pytest.fixture
def base(tmp_path):
    """A Python outside /usr, as pyenv, uv and conda install them, with a package of its own."""
    prefix, stdlib = tmp_path / "base", Path(sysconfig.get_path("stdlib"))
    (prefix / "bin").mkdir(parents=True)
    (prefix / "lib" / VERSION).mkdir(parents=True)
    run("cp", BASE_PYTHON, prefix / "bin" / VERSION)
    (prefix / "bin/python3").symlink_to(VERSION)
    unneeded = {"site-packages", "test", "idlelib", "ensurepip", "lib2to3", "tkinter", "__pycache__"}
    parts = [part for part in stdlib.iterdir() if part.name not in unneeded and not part.name.startswith("config-")]
    run("cp", "-rL", *parts, prefix / "lib" / VERSION)
    install(prefix, "basetool")
    (prefix / "lib" / VERSION / "dist-packages").symlink_to("site-packages")  # Where Debian's Python looks.
    return prefix


@pytest.fixture
def in_host(pods, tmp_path):
    """Run a script in the `host` image of the mkube that this Python runs, and give its lines."""

    async def in_host(python, script):
        env = os.environ | {"PYTHONPATH": f"{ROOT}:{sysconfig.get_path('purelib')}", "HOME": str(tmp_path)}
        image = pickle.loads(subprocess.check_output([python, "-P", "-c", LOOKUP, tmp_path / "cache"], env=env))
        pods.images = SimpleNamespace(lookup=lambda name: image)
        # The copied interpreter still looks for libpython where it was built.
        built_at = [folder for folder in [f"{sys.base_prefix}/lib"] if not folder.startswith("/usr")]
        folders = [*image.machine_folders, *built_at]
        return (await pods.output(script, image="host", machine_folders=folders)).splitlines()

    return in_host


@pytest.mark.parametrize("flags", [[], ["--copies"]], ids=["links", "copies"])
async def test_a_venv_gives_its_packages_and_scripts_and_nothing_else(in_host, base, tmp_path, flags):
    venv = tmp_path / "project/venv"
    run(base / "bin/python3", "-m", "venv", "--without-pip", *flags, venv)
    install(venv, "tool")
    for private in ("../.env", "notes", "bin/deploy", "lib/notes"):
        (venv / private).write_text("secret")
    script = f"""
        tool; python -c 'import basetool' 2>&1 | tail -1
        find {tmp_path} -name 'basetool*'; find {venv} -name 'activate*'; grep -rs secret {venv.parent}
    """

    assert await in_host(venv / "bin/python", script) == ["tool ran", "ModuleNotFoundError: No module named 'basetool'"]


async def test_system_and_user_packages_are_there_if_the_python_imports_them(in_host, base, tmp_path):
    run(base / "bin/python3", "-m", "venv", "--without-pip", "--system-site-packages", tmp_path / "venv")
    (tmp_path / ".local/bin").mkdir(parents=True)
    install(tmp_path / ".local", "usertool")

    for python in (tmp_path / "venv/bin/python", base / "bin/python3"):
        lines = await in_host(python, "python -c 'import basetool, usertool'; basetool")
        assert lines == ["basetool ran", "usertool ran", "basetool ran"]


async def test_a_venv_behind_a_link_and_a_later_install(in_host, tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to("real")
    run(BASE_PYTHON, "-m", "venv", "--without-pip", venv := tmp_path / "link/venv")

    for name in ("first", "second"):
        install(venv, name)
        assert await in_host(venv / "bin/python", name) == [f"{name} ran"]


async def test_our_own_scripts_run_as_any_user_and_that_user_has_a_name(pods):
    script = "id -un; id -g; echo $HOME; pygmentize -V | cut -c-8; touch /etc/passwd 2>/dev/null || echo refused"

    for read_only in (False, True):
        security = Security(user="1234", read_only_root=read_only)
        output = await pods.output(script, image="host", security=security)
        assert output.split() == ["user1234", "0", "/", "Pygments", "refused"]
    assert await pods.output("id -un", image="host", security=Security(user="65534")) == "nobody"
    assert await pods.output("grep -c 1234 /etc/passwd", security=Security(user="1234")) == "0"


def test_a_state_folder_under_usr_is_hidden():
    in_private_usr_src = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs tmpfs /usr/src && exec "$@"', "sh"]

    image = subprocess.check_output([*in_private_usr_src, sys.executable, "-c", LOOKUP, "/usr/src/mkube/images"])

    assert "/usr/src/mkube" in pickle.loads(image).hidden_folders
