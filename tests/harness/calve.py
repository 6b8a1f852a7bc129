"""The program under test, with a folder, a configuration file and a warehouse of its own."""

import json
import re
import signal
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import yaml

from harness.kafka import Cluster, Topic, unique
from harness.paths import CALVE
from harness.process import Process
from harness.table import Table
from harness.waiting import wait_until

# A dead worker's partitions move after a second, and new partitions are soon seen.
IMPATIENT = {
    "session.timeout.ms": 1000,
    "heartbeat.interval.ms": 100,
    "topic.metadata.refresh.interval.ms": 500,
}


def names_of(topics: Topic | list[Topic]) -> str | list[str]:
    return topics.name if isinstance(topics, Topic) else [topic.name for topic in topics]


class Calve:
    """Change `config` freely: it is written to calve.yaml before each command, if it has been added to."""

    def __init__(self, folder: Path, cluster: Cluster, warehouse: Path | None = None) -> None:
        self.folder = folder
        self.cluster = cluster
        self.warehouse = warehouse or folder / "calve-data"
        self.config: dict[str, Any] = {
            "kafka": {"main": {"brokers": cluster.address, "group": unique("group"), "properties": {}}},
            "defaults": {"freshness": "300ms"},
            "tables": {},
        }
        self.environment: dict[str, str] = {}
        self.processes: list[Process] = []
        (folder / "logs").mkdir(parents=True, exist_ok=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for process in self.processes:
            process.kill()

    def set_kafka_properties(self, properties: Mapping[str, object]) -> None:
        self.config["kafka"]["main"]["properties"].update(properties)

    def define(self, topics: Topic | list[Topic], name: str = "shop.events", **options: object) -> Table:
        self.config["tables"][name] = {"topic": names_of(topics), **options}
        return self.table(name)

    def route(
        self, topics: Topic | list[Topic] | None, name: str = "shop.events", **options: object
    ) -> Table:
        source = {"topic": names_of(topics)} if topics else {}
        self.config.setdefault("routes", {})[name] = {**source, **options}
        return self.table(name)

    def use_registry(self, registry: object) -> None:
        self.config["kafka"]["main"]["registry"] = registry

    def table(self, name: str) -> Table:
        return Table(self.warehouse, name)

    def write_config(self) -> None:
        if self.config["tables"] or self.config.keys() - {"kafka", "defaults", "tables"}:
            text = yaml.safe_dump({"warehouse": str(self.warehouse), **self.config}, sort_keys=False)
            # Renamed into place, since an earlier command may still be reading the file.
            draft = self.folder / "calve.yaml.draft"
            draft.write_text(text)
            draft.replace(self.folder / "calve.yaml")

    def spawn(self, *arguments: str | int | Path, measured: bool = False) -> Process:
        self.write_config()
        log = self.folder / "logs" / f"{len(self.processes):03}"
        process = Process(
            [CALVE, *arguments], log, cwd=self.folder, environment=self.environment, measured=measured
        )
        self.processes.append(process)
        return process

    def call(self, *arguments: str | int | Path, expect: int = 0) -> Process:
        return self.spawn(*arguments).finish(expect)

    def start(self) -> Process:
        return self.spawn("run")

    def catch_up(self, expect: int = 0) -> Process:
        return self.call("run", "--until-caught-up", expect=expect)

    def follow_remedy(self, error: str) -> str:
        """Runs the first command that the error quotes, and returns the error."""
        command = re.search("`calve (.*?)`", error)
        assert command, error
        self.call(*command[1].split())
        return error

    def set_offsets(self, table: Table, to: str | int, *options: str | int) -> str:
        return self.call("offsets", "set", table.name, "--to", to, *options).stdout

    def offsets(self, table: Table) -> list[dict[str, Any]]:
        [shown] = json.loads(self.call("offsets", "show", table.name, "--json").stdout)["tables"]
        return sorted(shown["partitions"], key=lambda entry: (entry["topic"], entry["partition"]))

    def status(self, table: Table) -> dict[str, Any]:
        tables = json.loads(self.call("status", "--json").stdout)["tables"]
        return next((entry for entry in tables if entry["name"] == table.name), {})

    def upkeep(self, table: Table) -> dict[str, Any]:
        tables = json.loads(self.call("status", "--json").stdout)["maintenance"]
        return next((entry for entry in tables if entry["name"] == table.name), {})

    def workers(self) -> list[dict[str, Any]]:
        return list(json.loads(self.call("status", "--json").stdout)["workers"])

    def sql(self, query: str, *options: str | int) -> list[dict[str, Any]]:
        output = self.call("sql", query, "--format", "jsonl", *options).stdout
        return [json.loads(line) for line in output.splitlines()]

    def wait_for_rows(self, table: Table, count: int) -> None:
        """Fails at once if every worker has ended."""

        def arrived() -> bool:
            running = any(process.exit_code is None for process in self.processes)
            if table.count() >= count:
                return True
            assert running, f"no worker is left, and {table.name} has {table.count()} of {count} rows"
            return False

        wait_until(f"{table.name} has {count} rows", arrived)

    def wait_for_status(self, table: Table, **wanted: object) -> dict[str, Any]:
        def matches() -> dict[str, Any] | None:
            status = self.status(table)
            return status if all(status.get(key) == value for key, value in wanted.items()) else None

        wait_until(f"{table.name} exists", lambda: (self.warehouse / "catalog.db").exists())
        return wait_until(f"the status of {table.name} has {wanted}", matches)

    def group(self, table: Table) -> str:
        wait_until(f"{table.name} exists", table.metadata_location)
        return str(wait_until(f"{table.name} has a group", lambda: self.status(table).get("group")))

    def wait_for_members(self, group: str, count: int) -> None:
        """Until the group has settled on `count` members that each hold a partition."""

        def settled() -> bool:
            members = self.cluster.group_members(group)
            return members is not None and len(members) == count and all(members.values())

        wait_until(f"{group} has {count} busy members", settled)

    def crashes(self) -> list[Process]:
        """The processes that a signal ended, other than one that a test sends."""
        sent = (-signal.SIGKILL, -signal.SIGTERM)
        return [each for each in self.processes if (each.exit_code or 0) < 0 and each.exit_code not in sent]
