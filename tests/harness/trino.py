"""One Trino server on loopback, with one catalog."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from harness.paths import installed
from harness.process import Process, free_port, write_properties
from harness.table import Row
from harness.waiting import wait_until
from harness.web import call


class Trino:
    def __init__(
        self,
        folder: Path,
        catalog: Mapping[str, str],
        *,
        more_settings: Mapping[str, object] | None = None,
        more_plugins: Sequence[str] = (),
        is_optimised: bool = False,
    ) -> None:
        """One that is optimised starts more slowly, and reaches the speed that it has in production."""
        home, port = installed("CALVE_TRINO"), free_port()
        server = home / "opt/trino-server"
        self.url = f"http://127.0.0.1:{port}"
        self._connector = catalog["connector.name"]
        (folder / "etc/catalog").mkdir(parents=True)
        for plugin in (self._connector.replace("_", "-"), *more_plugins):
            shutil.copytree(
                server / "plugin" / plugin,
                folder / "plugin" / plugin,
                copy_function=lambda source, link: Path(link).symlink_to(source),
            )
        write_properties(folder / "etc/catalog/calve.properties", catalog)
        settings = {
            "node.environment": "test",
            "node.bind-ip": "127.0.0.1",
            "node.internal-address": "127.0.0.1",
            "http-server.http.port": port,
            "http-server.log.enabled": "false",
            "discovery.uri": self.url,
            "web-ui.enabled": "false",
            **(more_settings or {}),
        }
        jvm = [
            "-Xmx1500m",
            f"-XX:TieredStopAtLevel={4 if is_optimised else 1}",
            "-XX:+UseG1GC",
            "-Djdk.attach.allowAttachSelf=true",
            "-Djava.net.preferIPv4Stack=true",
        ]
        jvm.append(f"-Dconfig={write_properties(folder / 'etc/config.properties', settings)}")
        command = [
            str(home / "lib/jvm/bin/java"),
            *jvm,
            "-cp",
            f"{server}/lib/*",
            "io.trino.server.TrinoServer",
        ]
        self._process = Process(command, folder / "trino", cwd=folder)

    def __enter__(self) -> Self:
        self._process.wait_until(
            "Trino has started", lambda: "SERVER STARTED" in self._process.stderr, seconds=300
        )
        if self._connector == "tpch":
            self.wait_until_it_serves("tiny.nation")
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def kill(self) -> None:
        self._process.kill()

    def wait_until_it_serves(self, table: str) -> None:
        """For clients that would not wait. It takes a table with rows: `system` is served seconds sooner."""
        self(f"SELECT 1 FROM {table} LIMIT 1")

    def __call__(self, sql: str, session: str = "") -> list[Row]:
        """For some seconds after its start it has no node for a table's rows, and runs no such query."""

        def attempt() -> tuple[list[Row]] | None:
            try:
                return (self._run(sql, session),)
            except AssertionError as error:
                if "No nodes available" not in str(error):
                    raise
                return None

        return wait_until("Trino has a node", attempt)[0]

    def _run(self, sql: str, session: str) -> list[Row]:
        headers = {"x-trino-user": "test", "x-trino-catalog": "calve", "x-trino-session": session}
        page, rows = call("POST", f"{self.url}/v1/statement", sql.encode(), headers).json, []
        while True:
            assert "error" not in page, f"{sql}: {page['error']['message']}"
            rows += [
                dict(zip([column["name"] for column in page["columns"]], row, strict=True))
                for row in page.get("data", [])
            ]
            if "nextUri" not in page:
                return rows
            page = call("GET", page["nextUri"], headers=headers).json
