"""docker-compose.yml, without a Docker engine: its own commands and settings as local processes.

Only what containers provide is swapped: host names, ports and the paths of volumes.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack, closing

import pytest

from tests.harness import Postgres, Process, Server, calls
from tests.harness.postgres import free_port
from tests.harness.processes import ENSEMBLED, ROOT, run


@pytest.fixture(scope="module")
def services(missing):
    for program in (["docker", "compose"], ["docker-compose"]):
        if shutil.which(program[0]) and not run([*program, "version"], {}).returncode:
            done = run([*program, "config", "--format", "json"], {})
            assert done.returncode == 0, done.stderr
            return json.loads(done.stdout)["services"]
    return missing("Docker Compose")


class Local:
    def __init__(self, services, folder):
        self.services, self.folder = services, folder
        self.swaps = {"/secrets": f"{folder}/secrets", "0.0.0.0": "127.0.0.1"}
        self.swaps |= {"scheduler:": "127.0.0.1:", "postgres:": "127.0.0.1:"}
        self.swaps |= {"8786": str(free_port()), "8000": str(free_port())}

    def words(self, words):
        pattern = "|".join(map(re.escape, self.swaps))
        return [re.sub(pattern, lambda found: self.swaps[found[0]], word) for word in words]

    def settings(self, name):
        variables = self.services[name].get("environment", {})
        swapped = dict(zip(variables, self.words(variables.values()), strict=True))
        return swapped | {"data_dir": self.folder / name}

    def command(self, name):
        return [*ENSEMBLED, *self.words(self.services[name]["command"])]

    def is_healthy(self, name):
        _, program, *arguments = self.services[name]["healthcheck"]["test"]
        assert program == "ensembled"
        return run([*ENSEMBLED, *arguments], self.settings(name)).returncode == 0


def test_only_the_api_is_published_and_only_to_this_machine(services):
    ports = [(name, port["host_ip"]) for name, s in services.items() for port in s.get("ports", [])]
    assert ports == [("api", "127.0.0.1")]


@pytest.mark.slow
@pytest.mark.usefixtures("postgres")
def test_its_commands_and_settings_make_a_working_service(services, tmp_path):
    local = Local(services, tmp_path)
    assert run(local.command("secrets"), local.settings("secrets")).stdout.count("Made") == 3
    key = (tmp_path / "secrets/api_key").read_text()
    assert run(local.command("secrets"), local.settings("secrets")).stdout.count("Kept") == 3

    with ExitStack() as stack:
        wanted = local.settings("postgres")
        password = (tmp_path / wanted["POSTGRES_PASSWORD_FILE"]).read_text()
        postgres = stack.enter_context(closing(Postgres(wanted["POSTGRES_USER"], password)))
        postgres.new_database(wanted["POSTGRES_DB"])
        local.swaps["5432"] = str(postgres.port)
        postgres.run(*local.words(services["postgres"]["healthcheck"]["test"][1:]))

        for name in ("scheduler", "worker"):
            assert name == "scheduler" or not local.is_healthy(name)
            part = Process(local.command(name), local.settings(name), tmp_path / f"{name}.log")
            stack.callback(part.kill)
            part.wait_until(lambda name=name: local.is_healthy(name))

        api = Server(tmp_path, local.words(services["api"]["command"][1:]), **local.settings("api"))
        stack.enter_context(closing(api)).start()
        check = re.search(r"HEALTHCHECK[^[]*(\[.*\])", (ROOT / "Dockerfile").read_text())[1]
        command = [sys.executable, *local.words(json.loads(check)[1:])]
        # A proxy that cannot answer for the service: the check must not ask it.
        proxy = {"http_proxy": f"http://127.0.0.1:{postgres.port}", "no_proxy": ""}
        subprocess.run(command, env=os.environ | proxy, check=True)

        assert api.client.get("/api/v1/models").status_code == 401
        api.client.headers["Authorization"] = f"Bearer {key}"
        assert len(calls.predict(api, calls.train(api, calls.upload(api)))) == 20
        logs = "".join(path.read_text() for path in tmp_path.glob("*.log"))
        assert key not in logs
        assert password not in logs
