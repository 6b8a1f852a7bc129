"""Tables that the real Kafka Connect Iceberg sink began."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from sqlite3 import connect

import pyarrow as pa
import pytest

from harness.calve import Calve
from harness.connect import ConnectWorker
from harness.kafka import unique
from harness.process import LIGHT_JVM
from harness.table import open_catalog
from harness.waiting import wait_until

WORKER = {
    "key.converter": "org.apache.kafka.connect.converters.ByteArrayConverter",
    "value.converter": "org.apache.kafka.connect.json.JsonConverter",
    "value.converter.schemas.enable": "false",
    "plugin.discovery": "only_scan",
    "offset.flush.interval.ms": 200,
    "consumer.session.timeout.ms": 3000,
    "consumer.heartbeat.interval.ms": 500,
}
SCHEMA = pa.schema(
    {"id": pa.int64(), "kind": pa.string(), "target": pa.string(), "at": pa.timestamp("us", "UTC")}
)
KEPT_PROPERTIES = {"history.expire.max-snapshot-age-ms": "86400000"}


def records(start, stop, tables=1):
    return [
        {
            "id": n,
            "kind": f"k{n % 2}",
            "target": f"shop.t{n % tables}",
            "at": f"2026-01-0{1 + n % 3}T10:00:00Z",
        }
        for n in range(start, stop)
    ]


@pytest.fixture
def calve(tmp_path, kafka):
    with Calve(tmp_path, kafka) as program:
        yield program


class Sink:
    def __init__(self, calve, topic, tables, **settings):
        self.calve, self.name = calve, unique("sink")
        catalog = open_catalog(calve.warehouse, create=True)
        catalog.create_namespace("shop")
        for name in tables:
            with catalog.create_table(name, SCHEMA, properties=KEPT_PROPERTIES).update_spec() as spec:
                spec.add_identity("kind")
        self.control = calve.cluster.create_topic(2, unique("control.iceberg"))
        self.config = {
            "connector.class": "org.apache.iceberg.connect.IcebergSinkConnector",
            "topics": topic.name,
            "iceberg.control.topic": self.control.name,
            "iceberg.control.commit.interval-ms": 1000,
            "iceberg.catalog": "calve",
            "iceberg.catalog.catalog-impl": "org.apache.iceberg.jdbc.JdbcCatalog",
            "iceberg.catalog.uri": f"jdbc:sqlite:{calve.warehouse}/catalog.db?busy_timeout=600000",
            "iceberg.catalog.warehouse": f"file://{calve.warehouse}",
            "iceberg.hadoop.fs.file.impl": "org.apache.hadoop.fs.RawLocalFileSystem",
            "iceberg.kafka.bootstrap.servers": calve.cluster.address,
            "iceberg.kafka.auto.offset.reset": "earliest",
            "iceberg.kafka.session.timeout.ms": 3000,
            "iceberg.kafka.heartbeat.interval.ms": 500,
            "iceberg.kafka.transaction.timeout.ms": 10_000,
            **settings,
        }
        self.topic = topic

    def start(self):
        return ConnectWorker(self.calve.cluster, self.calve.folder, "CALVE_CONNECT_JARS", LIGHT_JVM, WORKER)

    def acknowledged(self):
        offsets = self.calve.cluster.group_offsets(
            f"connect-{self.name}", self.topic.name, self.topic.partitions
        )
        return sum(max(offset, 0) for offset in offsets)

    def kill_before_its_commit(self, worker, count_rows, send_more):
        """With the catalog locked, its tasks go on to announce files and move the group's offsets."""
        with closing(
            connect(self.calve.warehouse / "catalog.db", timeout=60, isolation_level=None)
        ) as catalog:
            catalog.execute("begin immediate")
            send_more()
            worker.process.wait_until(
                "the group is ahead of the table", lambda: self.acknowledged() > count_rows()
            )
            worker.process.kill()

    def wait_until_gone(self):
        def can_be_adopted():
            tried = self.calve.spawn("adopt", "--dry-run")
            wait_until("the dry run ends", lambda: tried.exit_code is not None, seconds=300)
            assert (
                tried.exit_code == 0 or "running" in tried.stderr or "transaction" in tried.stderr.lower()
            ), tried.describe()
            return tried.exit_code == 0 and tried.stdout

        return wait_until("the sink has gone", can_be_adopted, seconds=120)


def test_a_table_is_adopted_mid_stream_with_every_record_once(calve, kafka):
    topic = kafka.create_topic(3)
    table = calve.define(topic)
    sink = Sink(calve, topic, [table.name], **{"iceberg.tables": table.name})
    sent, done = [], threading.Event()

    def send():
        while not done.wait(0.05):
            sent.extend(topic.send(records(len(sent), len(sent) + 6)))

    with ThreadPoolExecutor(1) as pool, sink.start() as worker:
        sender = pool.submit(send)
        try:
            worker.add(sink.name, sink.config)
            worker.process.wait_until("the sink has committed", lambda: table.count() > 0, seconds=180)
            assert "calve adopt" in calve.catch_up(expect=1).stderr
            assert "still running" in calve.call("adopt", expect=1).stderr
            sink.kill_before_its_commit(worker, table.count, lambda: None)
            before = table.load().metadata
            plan = sink.wait_until_gone()
            assert f"with {sink.acknowledged() - table.count():,} rows, which the sink wrote" in plan
            assert table.load().metadata == before

            calve.call("adopt")
            calve.start()
            calve.wait_for_rows(table, len(sent) + 100)
        finally:
            done.set()
        sender.result()
    calve.wait_for_rows(table, len(sent))

    after = table.load().metadata
    assert table.ids() == list(range(len(sent)))
    assert len(table.load().scan("kind = 'k1'").to_arrow()) == len(sent) // 2
    assert (after.schemas, after.partition_specs) == (before.schemas, before.partition_specs)
    assert after.properties.items() >= before.properties.items()
    assert {each.snapshot_id for each in before.snapshots} <= {each.snapshot_id for each in after.snapshots}

    assert "feeds it already" in calve.call("adopt").stdout
    calve.call("adopt", "--add-columns")

    def origin_of_a_new_row():
        sent.extend(topic.send(records(len(sent), len(sent) + 1)))
        calve.wait_for_rows(table, len(sent))
        return max(table.rows(), key=lambda row: row["id"])["_kafka"]

    assert wait_until("the worker fills the new columns", origin_of_a_new_row)["topic"] == topic.name

    with sink.start() as worker:
        worker.add(sink.name, sink.config)
        wait_until(
            "Calve notices", lambda: "both are feeding it" in calve.status(table)["message"], seconds=180
        )


def test_hundreds_of_routed_tables_are_adopted_at_once(calve, kafka):
    count, topic = 200, kafka.create_topic(2)
    tables = [calve.table(f"shop.t{number}") for number in range(count)]
    schema = {"id": "long", "kind": "string", "target": "string", "at": "timestamptz"}
    # The sink's field holds the whole name, and Calve's only what follows the namespace.
    calve.route(
        topic,
        "shop.all",
        by={"field": "short"},
        table="shop.t{value}",
        max_tables=count,
        schema=schema,
        unknown_fields="ignore",
    )
    routing = {"iceberg.tables.dynamic-enabled": "true", "iceberg.tables.route-field": "target"}
    sink = Sink(calve, topic, [table.name for table in tables], **routing)

    def send(turn):
        topic.send(
            {**record, "short": str(record["id"] % count)}
            for record in records(turn * count, (turn + 1) * count, count)
        )

    def count_rows():
        return sum(table.count() for table in tables)

    with sink.start() as worker:
        worker.add(sink.name, sink.config)
        send(0)
        worker.process.wait_until("the sink has committed", lambda: count_rows() == count, seconds=600)
        sink.kill_before_its_commit(worker, count_rows, lambda: send(1))
    send(2)
    sink.wait_until_gone()

    assert calve.call("adopt").stdout.count("       adopted\n") == count + 1
    calve.catch_up()

    for number, table in enumerate(tables):
        assert table.ids() == [number, count + number, 2 * count + number]
