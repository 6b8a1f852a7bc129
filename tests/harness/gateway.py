"""`calve gateway` with a file and keys of its own, and clients for it. It needs no broker."""

import base64
import json
import re
from pathlib import Path
from typing import Any, Self

import trino
import yaml

from harness.paths import CALVE
from harness.process import Process, free_port
from harness.web import Response, call


class Replica:
    def __init__(self, process: Process, secrets: dict[str, str]) -> None:
        self.process = process
        self._secrets = secrets
        self.url = self.wait_for(r"the Trino gateway is at (\S+)")[1]

    def wait_for(self, pattern: str) -> re.Match[str]:
        return self.process.wait_until(f"it logs {pattern}", lambda: re.search(pattern, self.process.stderr))

    def connect(self, key: str, **options: Any) -> Any:
        auth = trino.auth.BasicAuthentication(key, self._secrets[key])
        return connect(self.url, **{"auth": auth, "allow_insecure_auth": True, **options})

    def call(self, key: str, method: str, link: str, body: bytes | None = None, **headers: str) -> Response:
        """Only the link's path counts, so it may be another replica's. A header has `_` for `-`."""
        basic = base64.b64encode(f"{key}:{self._secrets[key]}".encode()).decode()
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        url = self.url + link[link.index("/v1/") :]
        return call(method, url, body, {"authorization": f"Basic {basic}", **named})

    def query_log(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in re.findall(r"(?m)^\S+ info +query (.*)$", self.process.stderr)]


class Gateways:
    """Change `section` freely: `write()` and `start()` put it in calve.yaml."""

    def __init__(self, folder: Path, clusters: dict[str, str]) -> None:
        self.folder = folder
        self.secrets: dict[str, str] = {}
        self.section: dict[str, Any] = {
            "listen": "127.0.0.1:0",
            "clusters": {name: {"url": url} for name, url in clusters.items()},
        }
        self.other_sections: dict[str, Any] = {}
        self.processes: list[Process] = []
        (folder / "logs").mkdir(parents=True)
        self.write()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for process in self.processes:
            process.kill()

    def keep_one_port(self) -> None:
        """So that a client finds a gateway again after a restart."""
        self.section["listen"] = f"127.0.0.1:{free_port()}"

    def write(self) -> None:
        draft = self.folder / "calve.yaml.draft"
        draft.write_text(yaml.safe_dump({"gateway": self.section, **self.other_sections}, sort_keys=False))
        draft.replace(self.folder / "calve.yaml")

    def spawn(self, *arguments: str) -> Process:
        log = self.folder / "logs" / f"{len(self.processes):03}"
        self.processes.append(Process([CALVE, *arguments], log, cwd=self.folder))
        return self.processes[-1]

    def call(self, *arguments: str, expect: int = 0) -> Process:
        return self.spawn(*arguments).finish(expect)

    def add_key(self, name: str, grant: str = "admin:*") -> None:
        created = self.call("keys", "create", name, "--grant", grant, "--json")
        self.secrets[name] = json.loads(created.stdout)["secret"]

    def start(self) -> Replica:
        self.write()
        return Replica(self.spawn("gateway"), self.secrets)

    def states(self) -> dict[str, str]:
        clusters = json.loads(self.call("gateway", "status", "--json").stdout)["clusters"]
        return {cluster["name"]: cluster["state"] for cluster in clusters}


def connect(url: str, **options: Any) -> Any:
    return trino.dbapi.Connection(url, **options)


def execute(connection: Any, sql: str, *parameters: object) -> Any:
    """A cursor that has its first rows."""
    return connection.cursor().execute(sql, parameters or None)


def rows(connection: Any, sql: str, *parameters: object) -> list[list[Any]]:
    return list(execute(connection, sql, *parameters).fetchall())
