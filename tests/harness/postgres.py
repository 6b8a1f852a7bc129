"""A PostgreSQL server on loopback, with logical replication."""

import os
import shutil
import signal
import tempfile
from pathlib import Path
from typing import Any, Self

import pg8000.native

from harness.paths import installed
from harness.process import Command, Process, free_port
from harness.table import Row

USER = "calve"

SETTINGS = {
    "listen_addresses": "127.0.0.1",
    "unix_socket_directories": "",
    "wal_level": "logical",
    "fsync": "off",
    "timezone": "UTC",
}
AS_NOBODY = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "--pdeathsig=KILL")


class Postgres:
    def __init__(self) -> None:
        self.port = free_port()
        self._folder = Path(tempfile.mkdtemp(prefix="calve-postgres-"))
        home, data = installed("CALVE_POSTGRES"), self._folder / "data"
        as_owner: tuple[str, ...] = ()
        if os.getuid() == 0:  # It refuses to run as root.
            os.chown(self._folder, 65534, 65534)
            as_owner = AS_NOBODY
        options = [f"--set={key}={value}" for key, value in SETTINGS.items()]
        options += ["--auth=trust", f"--username={USER}", "--encoding=UTF8", "--no-locale", "--no-sync"]
        setup: Command = [*as_owner, home / "bin/initdb", *options, data]
        Process(setup, self._folder / "initdb", cwd=self._folder).finish()
        server: Command = [*as_owner, home / "bin/postgres", "-D", data, "-p", str(self.port)]
        self._process = Process(server, self._folder / "postgres", cwd=self._folder)

    def __enter__(self) -> Self:
        self._process.wait_until("PostgreSQL answers", lambda: "ready to accept" in self._process.stderr)
        self._connection = self.connect()
        return self

    def __exit__(self, *_: object) -> None:
        self._connection.close()
        os.kill(self._process.pid, signal.SIGINT)  # It would wait for every client after SIGTERM.
        self._process.finish()
        shutil.rmtree(self._folder)

    def connect(self) -> Any:
        return pg8000.native.Connection(USER, "127.0.0.1", "postgres", self.port, ssl_context=False)

    def __call__(self, sql: str, **parameters: object) -> list[Row]:
        rows = self._connection.run(sql, **parameters) or []
        names = [column["name"] for column in self._connection.columns or []]
        return [dict(zip(names, row, strict=True)) for row in rows]
