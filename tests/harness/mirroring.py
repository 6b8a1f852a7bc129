"""PostgreSQL, Debezium, Kafka and Calve together, with the last two killed along the way."""

import random
import time
from collections.abc import Callable
from contextlib import ExitStack
from decimal import Decimal
from uuid import UUID

from harness.calve import IMPATIENT, Calve
from harness.connect import ConnectWorker
from harness.kafka import unique
from harness.postgres import USER, Postgres
from harness.process import LIGHT_JVM
from harness.shop import KEYS, Shop
from harness.table import Row, Table
from harness.waiting import wait_until

JSON = "org.apache.kafka.connect.json.JsonConverter"
# Offsets are stored when a connector stops, and otherwise never. So after a kill, much is sent again.
WORKER = {
    "key.converter": JSON,
    "value.converter": JSON,
    "offset.flush.interval.ms": 3_600_000,
    "plugin.discovery": "service_load",
}
BUSY_UPKEEP = {"quiet_after": "0s", "max_snapshots": 5, "grace": "5s"}
VERSIONS = (2, 3)


class Mirroring:
    """Mirrors the database into the namespaces `v2` and `v3`."""

    def __init__(self, calve: Calve, database: Postgres, resources: ExitStack) -> None:
        self._calve, self._database, self._resources = calve, database, resources
        self._prefix = unique("pg")
        self.topics = [calve.cluster.create_topic(3, f"{self._prefix}.public.{name}") for name in KEYS]
        calve.set_kafka_properties(IMPATIENT)
        for version in VERSIONS:
            calve.route(
                None,
                f"v{version}.cdc",
                topic_pattern=rf"{self._prefix}\.public\.(.+)",
                table=f"v{version}.{{1}}",
                mode="debezium",
                format_version=version,
                maintenance=BUSY_UPKEEP,
                overrides={f"v{version}.customers": {"partition_by": ["is_active"]}},
            )

    def start_debezium(self) -> None:
        worker = ConnectWorker(
            self._calve.cluster, self._calve.folder, "CALVE_DEBEZIUM_JARS", LIGHT_JVM, WORKER
        )
        self.worker = self._resources.enter_context(worker)
        self._add_connector()

    def store_offsets(self) -> None:
        self.worker.remove("shop")
        self._wait_until(
            "the slot is let go", lambda: not self._database("select 1 from pg_stat_replication")
        )
        self._add_connector()

    def wait_until_sent(self) -> None:
        """Changes are sent in order, so this waits for one to a table of its own."""
        marks = self._calve.cluster.create_topic(1, f"{self._prefix}.marks.{unique('m')}")
        name = marks.name.rpartition(".")[2]
        self._database(f"create schema if not exists marks; create table marks.{name} (id int primary key)")
        self._database(f"insert into marks.{name} values (1)")
        self._wait_until("Debezium has caught up", lambda: marks.end_offsets() != [0])

    def _add_connector(self) -> None:
        config = {
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "plugin.name": "pgoutput",
            "database.hostname": "127.0.0.1",
            "database.port": self._database.port,
            "database.user": USER,
            "database.dbname": "postgres",
            "topic.prefix": self._prefix,
            "skipped.operations": "none",
            "poll.interval.ms": 20,
            "lsn.flush.mode": "connector",
        }
        self.worker.add("shop", config)
        streaming = "select 1 from pg_stat_replication where state in ('streaming', 'catchup')"
        self._wait_until("Debezium streams", lambda: self._database(streaming))

    def _wait_until(self, what: str, condition: Callable[[], object]) -> None:
        def holds() -> object:
            self.worker.check_tasks()
            return condition()

        self.worker.process.wait_until(what, holds)


def mirror_a_random_workload(calve: Calve, seed: int, rounds: int) -> dict[Table, list[Row]]:
    """Gives each mirror with the rows that it must have."""
    chance = random.Random(seed)
    with Postgres() as database, ExitStack() as resources:
        shop, mirroring = Shop(database, seed), Mirroring(calve, database, resources)
        mirrors = {calve.table(f"v{version}.{name}"): name for version in VERSIONS for name in KEYS}

        def transact(count: int) -> None:
            for _ in range(count):
                shop.transact()
                time.sleep(0.02)

        transact(30)  # These arrive as a snapshot.
        workers = [calve.start(), calve.start()]
        mirroring.start_debezium()
        transact(10)
        mirroring.wait_until_sent()
        mirroring.store_offsets()
        for turn in range(rounds):
            transact(chance.randint(30, 70))
            victim = chance.randrange(2)
            workers[victim].kill()
            workers[victim] = calve.start()
            shop.alter()
            if turn % 4 == 2:
                shop.truncate_order_lines()
            if turn == rounds // 2:
                mirroring.wait_until_sent()
                mirroring.worker.process.kill()
                transact(10)
                mirroring.start_debezium()

        def all_are_compacted() -> bool:
            transact(10)
            tasks = [calve.upkeep(table)["tasks"] for table in mirrors]
            return all(each.get("compaction", {}).get("last_change") for each in tasks)

        wait_until("every mirror has been compacted", all_are_compacted)
        mirroring.wait_until_sent()
        for worker in workers:
            worker.kill()
        calve.catch_up()
        return {table: shop.rows(name) for table, name in mirrors.items()}


def as_in_the_database(table: Table, rows: list[Row], expected: list[Row]) -> list[Row]:
    """With only the columns that the database still has, in its order, and in the types of its client."""

    def convert(column: str, value: object) -> object:
        if isinstance(value, str) and column in ("ratio", "token"):
            return Decimal(value) if column == "ratio" else UUID(value)
        return value

    key = KEYS[table.name.partition(".")[2]]
    converted = [{column: convert(column, row[column]) for column in expected[0]} for row in rows]
    return sorted(converted, key=lambda row: [row[column] for column in key])
