"""`calve verify`, on sound tables and on ones that PyIceberg and Iceberg Java have damaged."""

import json
from datetime import UTC, datetime

import pyarrow as pa
import pytest

from harness.kafka import Record, numbered
from harness.serializers import avro_writer, field, record_of
from harness.table import Filter


def verify(calve, table, *flags, expect=0):
    return json.loads(calve.call("verify", table.name, "--json", *flags, expect=expect).stdout)


def problems(calve, table, *flags):
    return [(each["kind"], each["message"]) for each in verify(calve, table, *flags, expect=1)["problems"]]


def copy_row(table, number, **changes):
    rows = table.scan(Filter("id", "==", number)).to_arrow()
    return pa.Table.from_pylist([{**row, **changes} for row in rows.to_pylist()], rows.schema)


@pytest.fixture
def table(calve, topic):
    table = calve.define(topic, partition_by=[])
    topic.send([*({"id": number, "name": f"n{number}"} for number in range(10)), b"{oops", None])
    calve.catch_up()
    return table


def test_every_kind_of_record_is_accounted_for(calve, kafka):
    topic = kafka.create_topic(3)
    table = calve.define(topic, retention={"age": "1d", "column": "at"}, columns={"at": "timestamptz"})
    fanned = calve.define(
        topic, "shop.tags", transform="select id, unnest(tags) as tag from records where id % 2 = 0"
    )
    now = datetime.now(UTC).isoformat()
    topic.send(
        [
            {"id": 0, "at": "2020-01-01T00:00:00Z", "tags": ["a", "b"]},
            {"id": 1, "at": now, "more": []},
            None,
            b"{",
        ]
    )
    calve.catch_up()
    for commits, number in ((True, 2), (False, 4)):
        producer = topic.open_transaction()
        topic.send(
            [{"id": number, "at": now, "tags": ["c", "c"], "more": [1.5], "geo": {"x": True}}], producer
        )
        producer.commit_transaction() if commits else producer.abort_transaction()
    topic.send([{"id": 3, "at": now, "more": "drifted"}, b"[]"])
    calve.catch_up()
    calve.call("maintain")
    calve.call("dlq", "discard", table.name, "--code", "malformed_json")

    found = verify(calve, table)
    assert (found["rows"], found["dead_letters"], found["expired_rows"], found["compared_with_kafka"]) == (
        3,
        1,
        1,
        5,
    )
    assert (found["counted"]["null_values"], found["counted"]["discarded"]) == (1, 1)
    assert (verify(calve, fanned)["rows"], fanned.ids()) == (4, [0, 0, 2, 2])
    assert "No offset is missing or doubled, and the values agree." in calve.call("verify", table.name).stdout


def test_rows_from_before_a_second_record_type_do_not_differ(calve, topic, registry):
    table = calve.define(topic)
    by_record = {"subject.name.strategy": lambda _, name: name}
    for number, name in enumerate(["Click", "Purchase"]):
        write = avro_writer(registry, topic, record_of(field("id", "long"), name=name), by_record)
        topic.send([write({"id": number})])
        calve.catch_up()
    assert [row["_schema_name"] for row in table.rows()] == [None, "Purchase"]
    assert verify(calve, table)["problems"] == []


def test_a_planted_gap_is_caught(calve, topic, table, java):
    java.delete_by_position(table, Filter("id", "==", 4))
    counted = ("missing", "1 row fewer than its progress accounts for: 9 of 10")

    assert problems(calve, table, "--no-kafka") == [counted]
    [first, (kind, message)] = problems(calve, table)
    assert (first, kind) == (counted, "missing")
    assert message.endswith(f"at offset 4 of topic {topic.name} partition 0")
    topic.delete_before(12)
    assert problems(calve, table) == [counted]


def test_a_planted_duplicate_is_caught_and_does_not_hide_a_gap(calve, topic, table):
    table.load().append(copy_row(table, 7))
    doubled = ("doubled", f"1 record with more than one row: offset 7 of topic {topic.name} partition 0")
    assert problems(calve, table, "--no-kafka") == [doubled]

    table.load().delete("id = 2")
    assert [kind for kind, _ in problems(calve, table, "--no-kafka")] == ["doubled", "missing"]


def test_a_changed_value_is_caught_while_kafka_has_the_record(calve, topic, table):
    table.load().overwrite(copy_row(table, 5, name="forged"), "id = 5")

    assert verify(calve, table, "--no-kafka")["ok"]
    [(kind, message)] = problems(calve, table)
    assert (kind, message.split(", ")[-1]) == ("differing", f"at offset 5 of topic {topic.name} partition 0")
    topic.delete_before(6)
    assert verify(calve, table)["compared_with_kafka"] == 6


def test_lost_dead_letters_and_records_read_twice_are_caught(calve, table):
    table.dead_letters.load().delete()
    assert problems(calve, table, "--no-kafka") == [
        ("missing", "1 dead letter fewer than its progress accounts for: 0 of 1")
    ]

    calve.set_offsets(table, 8)
    assert "has yet to read that far: offsets 8-9" in problems(calve, table)[0][1]
    calve.catch_up()
    [(kind, message)] = problems(calve, table, "--no-kafka")
    assert (kind, message.split(" of ")[0]) == ("doubled", "2 records with more than one row: offsets 8-9")


def test_a_letter_that_was_read_twice_and_retried_is_not_missed(calve, topic):
    table = calve.define(topic, max_record_size="1KiB", dead_letter_limit="100%")
    topic.send([{"id": number, "text": "x" * 2000 * (number == 5)} for number in range(6)])
    calve.catch_up()
    calve.set_offsets(table, 5)
    calve.catch_up()
    topic.send(numbered(6, 9))
    calve.set_offsets(table, 8)
    calve.catch_up()
    calve.define(topic)
    calve.call("dlq", "retry", table.name)
    assert table.ids() == [0, 1, 2, 3, 4, 5, 8]
    assert verify(calve, table, "--no-kafka")["problems"] == []


def test_a_mirror_is_held_to_the_last_change_of_each_key(calve, topic, java):
    table = calve.define(topic, mode="upsert", maintenance=False)
    topic.send([Record({"id": number, "v": "old"}, b"%d" % number) for number in range(4)])
    calve.catch_up()
    outdated = copy_row(table, 1)
    topic.send([Record({"id": 1, "v": "new"}, b"1"), Record(None, b"2")])
    calve.catch_up()
    assert verify(calve, table)["rows"] == 3

    table.load().append(outdated)
    [(kind, message)] = problems(calve, table)
    assert (kind, "offset 1 of" in message) == ("doubled", True)
    java.delete_by_position(table, Filter("id", "==", 1))
    [(kind, message)] = problems(calve, table)
    assert (kind, "at offset 4 of" in message) == ("missing", True)


def test_a_late_change_is_no_gap_and_excuses_none(calve, topic, java):
    table = calve.define(topic, mode="upsert", key=["id"], order_by="v", maintenance=False)
    for records in ([{"id": 0, "v": 2}, {"id": 1, "v": 1}], [{"id": 0, "v": 1}]):
        topic.send(records)
        calve.catch_up()
    assert verify(calve, table)["rows"] == 2

    java.delete_by_position(table, Filter("id", "==", 0))
    [(kind, message)] = problems(calve, table)
    assert (kind, "at offset 0 of" in message) == ("missing", True)


def test_changes_that_debezium_sends_again_are_no_gap(calve, topic):
    def change(op, lsn, number=None):
        image = {"before" if op == "d" else "after": None if number is None else {"id": number}}
        key = None if number is None else b'{"id":%d}' % number
        return Record({**image, "op": op, "source": {"connector": "postgresql", "lsn": lsn}}, key)

    table = calve.define(topic, mode="debezium")
    history = [
        change("c", 1, 0),
        change("t", 2),
        change("d", 3, 1),
        Record(None, b'{"id":1}'),
        change("c", 4, 1),
    ]
    topic.send(history)
    for again in (history[2:4], history[:1], history[1:2]):
        topic.send(again)
        calve.catch_up()
        assert verify(calve, table)["rows"] == 1


def test_a_migration_is_no_change_and_hides_none_in_other_columns(calve, topic):
    table = calve.define(topic, partition_by=[])
    topic.send([{"id": 0, "code": 7}, {"id": 1, "code": "x"}])
    calve.catch_up()
    calve.call("migrate", table.name)
    assert [row["code"] for row in table.rows()] == ["7", "x"]
    assert verify(calve, table)["notes"] == [
        "the values of code were not compared, as a migration has changed them"
    ]

    table.load().overwrite(copy_row(table, 0, id=5), "id = 0")
    assert [kind for kind, _ in problems(calve, table)] == ["differing"]


def test_routed_deduplicated_and_unlisted_tables(calve, kafka, topic):
    topic.send(
        [Record({"id": number % 5, "kind": "ab"[number % 2]}, b"%d" % (number % 5)) for number in range(8)]
    )
    calve.call("run", "--brokers", kafka.address, "--topic", topic.name, "--until-caught-up")
    unlisted = calve.table(f"default.{topic.name}")
    assert "no brokers are known" in verify(calve, unlisted)["notes"][0]
    assert verify(calve, unlisted, "--brokers", kafka.address)["compared_with_kafka"] == 8

    route = calve.route(topic, by={"field": "kind"}, table="shop.kind_{value}")
    once = calve.define(topic, "shop.once", dedupe={"key": "id", "window": "1h"})
    late = calve.define(topic, "shop.late", start="latest")
    calve.catch_up()
    topic.send([Record({**value, "kind": "a"}, b"new") for value in numbered(8, 9)])
    calve.catch_up()

    compared = [
        verify(calve, table)["compared_with_kafka"] for table in (calve.table("shop.kind_a"), once, late)
    ]
    assert compared == [5, 9, 1]
    assert "verify its tables" in calve.call("verify", route.name, expect=2).stderr
