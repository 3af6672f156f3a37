"""The compose file's own commands and environment, run against real servers without Docker."""

import json
import re
import subprocess
import sys

import yaml

from testbed.markets import simulated_market, small_spec
from testbed.reference_data import ROOT
from testbed.servers import Redis, eventually
from testbed.service import COMMAND, Deployment

COMPOSE = (ROOT / "docker-compose.yml").read_text()
PASSWORDS = {"POSTGRES_PASSWORD": "first", "REDIS_PASSWORD": "second"}
REQUIRED = re.compile(r"\$\{(\w+):\?[^}]*\}")
SERVICES = yaml.safe_load(REQUIRED.sub(lambda match: PASSWORDS[match[1]], COMPOSE))["services"]


def test_no_password_has_a_default_and_workers_can_scale():
    assert re.findall(r"\$\{(\w+)", REQUIRED.sub("", COMPOSE)) == ["TAILCAST_PORT"]
    [mapping] = SERVICES["api"]["ports"]
    assert mapping.endswith(f":{SERVICES['api']['environment']['TAILCAST_PORT']}")
    assert not {"ports", "container_name"} & set(SERVICES["worker"])
    assert [name for name, service in SERVICES.items() if "ports" in service] == ["api"]
    assert re.search(r"^USER tailcast$", (ROOT / "Dockerfile").read_text(), re.MULTILINE)


def test_the_compose_commands_serve_a_job(postgres, tmp_path):
    database = SERVICES["postgres"]["environment"]
    postgres.execute(
        f"CREATE ROLE {database['POSTGRES_USER']} LOGIN PASSWORD '{database['POSTGRES_PASSWORD']}'",
        f"CREATE DATABASE {database['POSTGRES_DB']} OWNER {database['POSTGRES_USER']}",
    )
    redis = Redis(*SERVICES["redis"]["command"][1:])
    assert SERVICES["api"]["environment"] == SERVICES["worker"]["environment"]
    settings = {
        variable.removeprefix("TAILCAST_").lower(): value.replace(
            "postgres:5432", f"127.0.0.1:{postgres.port}"
        ).replace("redis:6379", f"127.0.0.1:{redis.port}")
        for variable, value in SERVICES["api"]["environment"].items()
    }
    service = Deployment(tmp_path, command=COMMAND, **settings)
    service.settings["port"] = service.port
    try:
        service.api = service.spawn(*SERVICES["api"]["command"][1:])
        for _ in range(2):
            service.spawn(*SERVICES["worker"]["command"][1:])
        service.wait_until_ready()
        probe = json.loads(re.search(r'CMD (\["python".*)', (ROOT / "Dockerfile").read_text())[1])
        subprocess.run([sys.executable, *probe[1:]], env=service.environment, check=True)

        client = service.client
        assert client.get("/v1/jobs").status_code == 401
        key = service.cli("keys", "create", "me", "--role", "write")
        client.headers["Authorization"] = f"Bearer {key}"
        eventually(lambda: client.read("/v1/monitors", monitor="workers")[0]["value"] == 2)
        client.upload("market", simulated_market())
        client.save_model("composed", small_spec("market"))
        assert client.read("/v1/models/composed/forecast")[0]["period"] == "2020-01"
    finally:
        service.close()
        redis.close()
