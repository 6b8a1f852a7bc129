"""Whatever could skip or repeat records stops the table, and `calve offsets set` settles it."""

import re

import pyarrow as pa
import pytest

from harness.java import agreed_rows
from harness.kafka import numbered
from harness.table import open_catalog
from harness.waiting import wait_until


@pytest.fixture
def table(calve, topic):
    """Has the topic's first ten records."""
    topic.send(numbered(0, 10))
    table = calve.define(topic)
    calve.catch_up()
    return table


def assert_stops(calve, table, cause):
    before = table.metadata_location()
    message = calve.catch_up(expect=1).stderr
    assert table.name in message
    assert "calve offsets set" in message
    assert re.search(cause, message, re.IGNORECASE)
    assert table.metadata_location() == before


def create_with_pyiceberg(table, schema):
    catalog = open_catalog(table.warehouse, create=True)
    catalog.create_namespace_if_not_exists(table.name.partition(".")[0])
    return catalog.create_table(table.name, schema)


def test_offsets_lost_to_retention(calve, topic, table):
    topic.send(numbered(10, 100))
    topic.delete_before(70)
    assert_stops(calve, table, r"\b70\b")

    report = calve.set_offsets(table, "earliest", "--dry-run")
    assert "gap" in report
    assert re.search(r"\b60\b", report)
    assert_stops(calve, table, r"\b70\b")

    calve.set_offsets(table, "earliest")
    calve.catch_up()
    assert table.ids() == [*range(10), *range(70, 100)]


def test_retention_of_what_was_already_read_is_no_loss(calve, topic, table):
    topic.delete_before(10)
    topic.send(numbered(10, 12))
    calve.catch_up()
    assert table.ids() == list(range(12))


@pytest.mark.parametrize("count", [3, 60], ids=["shorter", "longer"])
def test_a_recreated_topic(calve, topic, table, count):
    topic.recreate().send(numbered(100, 100 + count))
    assert_stops(calve, table, "created")

    calve.set_offsets(table, "earliest")
    calve.catch_up()
    assert table.ids() == [*range(10), *range(100, 100 + count)]


def test_a_topic_recreated_under_a_running_worker(calve, topic, table):
    calve.set_kafka_properties({"topic.metadata.refresh.interval.ms": 500})
    calve.start()
    calve.wait_for_members(calve.group(table), 1)
    topic.recreate().send(numbered(100, 160))
    calve.wait_for_status(table, state="stopped")
    assert table.ids() == list(range(10))

    calve.set_offsets(table, "earliest")
    calve.wait_for_rows(table, 70)
    assert table.ids() == [*range(10), *range(100, 160)]


def test_a_table_dropped_between_runs(calve, table):
    table.drop()
    assert_stops(calve, table, "dropped")

    calve.set_offsets(table, 4)
    calve.catch_up()
    assert table.ids() == list(range(4, 10))


def test_a_table_dropped_under_a_running_worker(calve, topic, table):
    worker = calve.start()
    calve.wait_for_members(calve.group(table), 1)
    table.drop()
    topic.send(numbered(10, 12))
    wait_until("the worker names the remedy", lambda: "calve offsets set" in worker.stderr)
    assert table.metadata_location() is None

    calve.set_offsets(table, "earliest")
    calve.wait_for_rows(table, 12)
    assert table.ids() == list(range(12))


def test_a_table_replaced_by_one_with_other_field_ids(calve, topic, java):
    records = [{"id": number, "score": -number} for number in range(4)]
    topic.send(records[:2])
    table = calve.define(topic)
    calve.start()
    calve.wait_for_rows(table, 2)

    table.drop()
    create_with_pyiceberg(table, pa.schema({"score": pa.int64(), "id": pa.int64()}))
    topic.send(records[2:])
    assert "calve offsets set" in calve.wait_for_status(table, state="stopped")["message"]
    assert table.snapshot_id() is None

    calve.set_offsets(table, "earliest")
    calve.wait_for_rows(table, 4)
    assert [{"id": row["id"], "score": row["score"]} for row in agreed_rows(java, table)] == records


def test_someone_elses_table_with_rows(calve, topic, java):
    topic.send(numbered(0, 5))
    table = calve.define(topic)
    theirs = pa.table({"id": [-1], "note": ["theirs"]})
    create_with_pyiceberg(table, theirs.schema).append(theirs)
    assert_stops(calve, table, "rows|empty")

    calve.set_offsets(table, 3)
    calve.catch_up()
    assert [(row["id"], row["note"]) for row in agreed_rows(java, table)] == [
        (-1, "theirs"),
        (3, None),
        (4, None),
    ]


def test_a_rollback_by_another_engine(calve, topic, table, java):
    earlier = table.snapshot_id()
    topic.send(numbered(10, 20))
    calve.catch_up()
    java.roll_back(table, earlier)
    topic.send(numbered(20, 25))
    assert_stops(calve, table, "roll")
    assert "offsets 10 to 19 were rolled back, and stay out" in calve.set_offsets(
        table, "current", "--dry-run"
    )

    calve.set_offsets(table, "history")
    calve.catch_up()
    assert table.ids() == list(range(25))


def test_one_stopped_table_does_not_stop_another(calve, kafka, topic, table):
    other_topic = kafka.create_topic()
    healthy = calve.define(other_topic, "shop.healthy")
    topic.send(numbered(10, 20))
    topic.delete_before(15)
    other_topic.send(numbered(0, 5))
    calve.catch_up(expect=1)
    assert healthy.ids() == list(range(5))

    calve.start()
    calve.wait_for_status(table, state="stopped")
    other_topic.send(numbered(5, 10))
    calve.wait_for_rows(healthy, 10)
    calve.wait_for_status(healthy, state="running")

    calve.set_offsets(table, "earliest")
    calve.wait_for_rows(table, 15)
    calve.wait_for_status(table, state="running")
    assert table.ids() == [*range(10), *range(15, 20)]
