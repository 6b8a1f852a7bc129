"""A table as a stream again: tail, replay and rebuild."""

import json
import random
from datetime import UTC, datetime, timedelta

import pyarrow
import pytest

from harness.calve import IMPATIENT
from harness.java import agreed_rows
from harness.kafka import Record, Topic, numbered, unique
from harness.table import open_catalog, position
from harness.waiting import wait_until


def tail(calve, table, *options):
    lines = calve.call("tail", table.name, *options).stdout.splitlines()
    return [(row["_change"], row["id"], row.get("n")) for row in map(json.loads, lines)]


def test_tail_prints_each_change_once_whatever_compaction_does(calve, topic, java):
    table = calve.define(topic, mode="upsert", key=["id"], maintenance={"quiet_after": "0s"})
    topic.send({"id": n, "n": 0} for n in range(3))
    calve.catch_up()
    start = table.snapshot_id()
    follower = calve.spawn("tail", table.name, "--from", start, "--follow")
    topic.send([{"id": 1, "n": 1}, Record(None, key=b'{"id": 2}')])
    calve.catch_up()
    java.rewrite(table)
    topic.send([{"id": 3, "n": 0}])
    calve.catch_up()

    changes = [("delete", 1, 0), ("delete", 2, 0), ("insert", 1, 1), ("insert", 3, 0)]
    assert sorted(tail(calve, table, "--from", start)) == changes
    assert tail(calve, table) == changes[-1:]
    assert tail(calve, table, "--from", "latest") == []
    assert sorted(tail(calve, table, "--from", "earliest")) == [("insert", 0, 0), *changes[2:]]
    follower.wait_until("it has printed all", lambda: len(follower.stdout.splitlines()) == 4)
    at_once = calve.call("tail", table.name, "--from", start).stdout
    assert sorted(follower.terminate().stdout.splitlines()) == sorted(at_once.splitlines())


def test_tail_tells_the_commits_of_a_version_1_table_apart(calve):
    catalog = open_catalog(calve.warehouse, create=True)
    catalog.create_namespace("old")
    rows = [pyarrow.table({"id": [number]}) for number in range(3)]
    table = catalog.create_table("old.ids", rows[0].schema, properties={"format-version": "1"})
    for each in rows:
        table.append(each)
    assert tail(calve, calve.table("old.ids")) == [("insert", 2, None)]


def odd_records(count):
    dice = random.Random(1)
    for number in range(count):
        yield Record(
            dice.choice([b'{ "id" : %d,"x":1.50 }' % number] * 6 + [None, b"", b"\xff not JSON"]),
            key=dice.choice([None, b"", dice.randbytes(5)]),
            headers=dice.choice([[], [("a", None), ("a", b""), ("é", b"\x00")]]),
            time=datetime.now(UTC) - timedelta(seconds=dice.randrange(100_000)),
            partition=dice.randrange(3),
        )


def as_kept(table):
    """Each partition's records in order, without their offsets."""
    rows = [(row["_kafka"], row["_raw"]) for row in table.rows()]
    rows += [(row["_kafka"], row["value"]) for row in table.dead_letters.rows()]
    rows.sort(key=lambda each: (each[0]["partition"], each[0]["offset"]))
    return [(at["partition"], at["timestamp"], at["key"], at["headers"], value) for at, value in rows]


def test_replay_followed_by_ingest_gives_the_same_bytes(calve, kafka):
    source, target = kafka.create_topic(3), Topic(kafka, unique("restored"), 3)
    keeping = {"keep_raw": True, "keep_nulls": True}
    first = calve.define(source, **keeping, sort_by=["id desc"], maintenance={"quiet_after": "0s"})
    records = list(odd_records(600))
    for half in (records[:300], records[300:]):
        source.send(half)
        calve.catch_up()
        assert "replayed 300 records" in calve.call("replay", first.name, "--to-topic", target.name).stdout
    assert "replayed 0 records" in calve.call("replay", first.name, "--to-topic", target.name).stdout

    second = calve.define(target, "shop.again", **keeping)
    calve.catch_up()
    assert as_kept(second) == as_kept(first)
    sent = sorted(records, key=lambda record: record.partition)
    assert [(key, value) for _, _, key, _, value in as_kept(second)] == [
        (each.key, each.value) for each in sent
    ]


def test_a_replay_that_is_killed_goes_on_where_it_was(calve, kafka, topic):
    table = calve.define(topic, keep_raw=True)
    topic.send({"id": n, "padding": "x" * 4000} for n in range(20_000))
    calve.catch_up()
    target = kafka.create_topic()
    replay = calve.spawn("replay", table.name, "--to-topic", target.name, "--log-level", "debug")
    replay.wait_until("a transaction has committed", lambda: "replayed" in replay.stderr)
    replay.kill()
    assert (
        "after those of an earlier replay"
        in calve.call("replay", table.name, "--to-topic", target.name).stdout
    )
    again = calve.define(target, "shop.again", transform="select id from records")
    calve.catch_up()
    assert [row["id"] for row in again.rows()] == list(range(20_000))


def test_replay_refuses_what_would_double_or_lose_records(calve, kafka, topic):
    table = calve.define(topic)
    topic.send(numbered(0, 2))
    calve.catch_up()
    used = kafka.create_topic()
    used.send(numbered(0, 1))

    def replay(to, *flags, expect):
        return calve.call("replay", table.name, "--to-topic", to.name, *flags, expect=expect).stderr

    assert "keep_raw: true" in replay(used, expect=2)
    calve.define(topic, keep_raw=True)
    topic.send([*numbered(2, 4), None])
    calve.catch_up()
    assert "2 rows from before 'keep_raw'" in replay(used, expect=1)
    table.load().delete("id < 2")
    assert "that very topic" in replay(topic, expect=2)
    assert "--append" in replay(used, expect=1)
    assert "lacks 1 null value" in replay(used, "--append", expect=0)
    wait_until("the transaction has its marker", lambda: len(kafka.offsets_present(used.name)) == 3)


def test_a_replay_does_not_go_on_from_offsets_in_an_earlier_log(calve, kafka, topic):
    table, target = calve.define(topic, keep_raw=True), kafka.create_topic()
    topic.send(numbered(0, 5))
    calve.catch_up()
    calve.call("replay", table.name, "--to-topic", target.name)
    topic.recreate().send(numbered(5, 7))
    calve.set_offsets(table, "earliest")
    calve.catch_up()
    table.load().delete("id < 5")
    assert "--append" in calve.call("replay", table.name, "--to-topic", target.name, expect=1).stderr
    calve.call("replay", table.name, "--to-topic", target.name, "--append")
    wait_until("the transaction has its marker", lambda: len(kafka.offsets_present(target.name)) == 7)


def test_a_replay_stops_at_rows_of_an_earlier_log_and_then_skips_none_of_the_new(calve, kafka, topic):
    table, target = calve.define(topic, keep_raw=True), kafka.create_topic()
    topic.send(numbered(0, 5))
    calve.catch_up()
    table.load().delete("id < 3")
    topic.recreate().send(numbered(5, 7))
    calve.set_offsets(table, "earliest")
    calve.catch_up()
    replay = ("replay", table.name, "--to-topic", target.name)
    assert "delete the rows of the older topic" in calve.call(*replay, expect=1).stderr
    table.load().delete("id < 5")
    topic.send(numbered(7, 8))
    calve.catch_up()
    calve.call(*replay)
    copy = calve.define(target, "shop.copy")
    calve.start()
    calve.wait_for_rows(copy, 3)
    assert copy.ids() == [5, 6, 7]


def test_rebuild_applies_new_logic_to_what_kafka_has_lost_while_the_stream_goes_on(calve, topic, java):
    calve.set_kafka_properties(IMPATIENT)
    calve.define(topic, "shop.bronze", keep_raw=True)
    silver = calve.define(
        topic, "shop.silver", transform="select id, price::int as price from records where id % 2 = 0"
    )
    topic.send([{"id": n, "price": "free" if n in (2, 3) else str(n)} for n in range(100)])
    topic.send([b"not JSON"])
    calve.catch_up()
    topic.delete_before(101)
    old_snapshot, first_read = silver.snapshot_id(), calve.table("shop.bronze").rows()[0]["_ingested_at"]

    old_worker = calve.start()
    calve.wait_for_status(silver, state="running")
    calve.define(topic, silver.name, transform="select id, '$' || price as price from records")
    assert "runs it with other logic" in calve.call("rebuild", silver.name, expect=1).stderr
    old_worker.terminate()

    calve.start()
    topic.send({"id": n, "price": str(n)} for n in range(100, 150))
    calve.wait_for_status(silver, state="stopped")
    assert "rebuilt from" in calve.call("rebuild", silver.name).stdout
    topic.send({"id": n, "price": str(n)} for n in range(150, 200))
    calve.wait_for_rows(silver, 200)

    rows = agreed_rows(java, silver)
    assert [(row["id"], row["price"]) for row in rows] == [
        (n, "$free" if n in (2, 3) else f"${n}") for n in range(200)
    ]
    assert rows[0]["_ingested_at"] == first_read
    assert [position(row) for row in silver.dead_letters.rows()] == [(0, 100)]
    status = calve.status(silver)
    assert (status["rows"], status["filtered"], status["dead_letters"]) == (200, 0, 1)
    assert calve.sql("select max(price) as most from shop.silver", "--snapshot", old_snapshot) == [
        {"most": 98}
    ]


@pytest.mark.parametrize("version", [2, 3])
def test_a_mirror_is_rebuilt_with_its_deletes(calve, kafka, java, version):
    topic = kafka.create_topic(2)
    calve.define(topic, "shop.bronze", keep_raw=True, keep_nulls=True)
    options = {"mode": "upsert", "order_by": "n", "format_version": version}
    silver = calve.define(topic, "shop.silver", **options, transform="select id from records")

    def put(number, n):
        return Record({"id": number, "n": n, "pad": "x" * 3000}, key=b"%d" % number, partition=number % 2)

    topic.send(put(number, n) for n in (1, 2) for number in range(1000))
    topic.send([Record(None, key=b"0", partition=0)])
    calve.catch_up()
    calve.define(
        topic,
        silver.name,
        **options,
        transform="select id, n * 10 as tens from records",
        partition_by=["tens"],
    )
    calve.call("rebuild", silver.name)
    topic.send([put(0, 1), put(1, 3)])
    calve.catch_up()
    assert {row["id"]: row["tens"] for row in java.rows(silver)} == dict.fromkeys(range(2, 1000), 20) | {
        1: 30
    }
    assert len(java.rows(silver)) == 999
    assert java.misplaced_rows(silver) == []


def test_a_rebuild_settles_the_stop_of_a_table_that_was_made_anew(calve, topic):
    calve.define(topic, "shop.bronze", keep_raw=True)
    silver = calve.define(topic, "shop.silver")
    topic.send(numbered(0, 3))
    calve.catch_up()
    catalog, schema = open_catalog(calve.warehouse), silver.load().schema()
    catalog.drop_table(silver.name)
    catalog.create_table(silver.name, schema)
    assert "dropped and created again" in calve.catch_up(expect=1).stderr

    calve.call("rebuild", silver.name)
    topic.send(numbered(3, 4))
    calve.catch_up()
    assert silver.ids() == [0, 1, 2, 3]
    assert "overlap of 4 offsets" in calve.set_offsets(silver, "earliest", "--dry-run")


def test_rebuild_changes_nothing_if_bronze_lacks_records_or_the_logic_fails_them(calve, topic):
    silver = calve.define(topic, "shop.silver", transform="select id from records")
    topic.send(numbered(0, 5))
    calve.catch_up()
    assert "keep_raw: true" in calve.call("rebuild", silver.name, expect=2).stderr
    topic.delete_before(3)
    calve.define(topic, "shop.bronze", keep_raw=True)
    calve.catch_up()
    assert "before offset 3" in calve.call("rebuild", silver.name, expect=1).stderr
    calve.define(topic, silver.name, transform="select error('no')::int as id from records")
    assert (
        "2 of 2 records would be dead letters"
        in calve.call("rebuild", silver.name, "--allow-gaps", expect=1).stderr
    )
    assert silver.ids() == [0, 1, 2, 3, 4]

    calve.define(topic, silver.name, transform="select id from records")
    calve.call("rebuild", silver.name, "--allow-gaps")
    assert silver.ids() == [3, 4]


def test_rebuild_notices_a_bronze_that_is_behind_has_holes_or_masks_more(calve, topic):
    bronze = calve.define(topic, "shop.bronze", keep_raw=True, mask={"email": "drop"})
    silver = calve.define(topic, "shop.silver", transform="select id from records")
    topic.send({"id": n, "email": "a@b"} for n in range(3))
    calve.catch_up()
    paused = calve.config["tables"].pop(bronze.name)
    topic.send(numbered(3, 4))
    calve.catch_up()
    calve.config["tables"][bronze.name] = paused
    assert "has not yet read some records" in calve.call("rebuild", silver.name, expect=1).stderr
    calve.catch_up()
    bronze.load().delete("id = 1")
    assert "no longer has 1 record" in calve.call("rebuild", silver.name, expect=1).stderr
    calve.define(topic, silver.name, transform="select id, email from records")
    assert "has masked the values of 'email'" in calve.call("rebuild", silver.name, expect=1).stderr
    assert silver.ids() == [0, 1, 2, 3]
