"""The image's commands, run directly: no container engine is needed."""

import json
import os
import re
import subprocess
import sys
import tomllib
from urllib.parse import urlsplit

import httpx2

from signoff.config.project import Project
from signoff.config.settings import Settings, configured_secrets
from tests.support import needs
from tests.support.databases import free_port
from tests.support.service import eventually, post_form

DOCKERFILE = (needs.ROOT / "Dockerfile").read_text()


def test_the_build_is_given_every_package_and_names_real_extras():
    project = tomllib.loads((needs.ROOT / "pyproject.toml").read_text())
    packages = project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    let_in = re.findall(r"^!(.*)", (needs.ROOT / ".dockerignore").read_text(), re.MULTILINE)
    extras = re.search(r"ARG EXTRAS=(.*)", DOCKERFILE)[1].split(",")

    assert {package.partition("/")[0] for package in packages} <= set(let_in)
    assert set(extras) <= project["project"]["optional-dependencies"].keys()


def test_it_serves_on_postgres_turns_healthy_and_links_to_its_own_port(
    postgres, tmp_path, warm_signoff
):
    port = str(free_port())
    probe, serve = (
        json.loads(command.replace("8484", port))[1:]
        for command in re.findall(r"CMD (\[.*\])", DOCKERFILE)
    )
    (tmp_path / ".vendo" / "data").mkdir(parents=True)
    env = os.environ | {"SIGNOFF_DATABASE_URL": postgres.migrated_database()}
    within = {"cwd": tmp_path, "env": env}

    def is_healthy():
        return not subprocess.run([sys.executable, *probe], capture_output=True).returncode

    assert not is_healthy()
    command = [sys.executable, "-m", "signoff", *serve, "--port", port]
    with subprocess.Popen(command, stdout=subprocess.PIPE, **within) as process:
        try:
            process.stdout.readline()
            eventually(is_healthy, 60)
            link = subprocess.check_output([*warm_signoff, "token", "link"], text=True, **within)
            parts = urlsplit(link.strip())
            assert parts.netloc == f"127.0.0.1:{port}"
            with httpx2.Client(base_url=f"http://{parts.netloc}") as browser:
                post_form(browser, "/sign-in/link", code=parts.query.removeprefix("code="))
                assert "admin" in browser.get("/v1/me").json()["may"]
        finally:
            process.terminate()
    assert process.returncode == 0
    assert [path.name for path in (tmp_path / ".vendo").iterdir()] == ["data"]


def test_the_databases_password_is_a_secret_outside_its_url_too(tmp_path, monkeypatch):
    monkeypatch.setenv("PGPASSWORD", "p@ss/w:rd#1")
    url = "postgresql://signoff@database/signoff"
    assert "p@ss/w:rd#1" in configured_secrets(Project(tmp_path), Settings(), url)
