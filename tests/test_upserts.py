"""`mode: upsert`, `dedupe` and format version 3."""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pytest
from pyiceberg.types import LongType

from harness.java import agreed_rows
from harness.kafka import Record, numbered
from harness.keyed import delete, put, values, with_and_without
from harness.serializers import bare_avro, field, record_of
from harness.table import Filter, record_fields
from harness.waiting import wait_until

both_versions = pytest.mark.parametrize("version", [2, 3], ids=["v2", "v3"])


@both_versions
def test_the_last_record_of_a_key_wins_in_every_engine(calve, topic, java, apply, version):
    table = calve.define(topic, mode="upsert", format_version=version)
    apply([put(1, v="a"), put(2, v="b"), put(3, v="c"), put(1, v="d")], [put(2, v="e"), delete(3), delete(9)])

    assert values(java, table) == {1: "d", 2: "e"}
    assert calve.sql(f"select v from {table.name} order by id") == [{"v": "d"}, {"v": "e"}]
    assert table.load().spec().is_unpartitioned()
    summary = table.summary()
    assert (summary["total-position-deletes"], summary["total-equality-deletes"]) == ("2", "0")
    assert any(path.suffix == ".puffin" for path in table.named_files()) == (version == 3)
    status = calve.status(table)
    assert (status["rows"], status["deletes"], status["dead_letters"]) == (5, 2, 0)


def test_flags_are_enough_also_for_a_retry(calve, topic, java):
    topic.send([{"id": 1, "v": "a"}, {"id": 1, "v": "b"}])
    source = ["--brokers", calve.cluster.address, "--topic", topic.name, "--table", "shop.t"]
    for key in ("idd", "id"):
        calve.call("run", *source, "--mode", "upsert", "--key", key, "--until-caught-up")
    calve.call("dlq", "retry", "shop.t")
    assert values(java, calve.table("shop.t")) == {1: "b"}


@pytest.mark.parametrize("more", [{}, {"extra": 1}], ids=["same schema", "new column"])
def test_a_change_whose_commit_failed_is_replaced_by_the_next(calve, topic, java, more):
    table = calve.define(topic, mode="upsert")
    calve.start()
    topic.send([put(7, v="o")])
    calve.wait_for_rows(table, 1)
    files = table.stored_files()
    with closing(
        sqlite3.connect(calve.warehouse / "catalog.db", timeout=30, isolation_level=None)
    ) as catalog:
        catalog.execute(
            "create trigger refuse before update on iceberg_tables begin select raise(abort, 'no'); end"
        )
        topic.send([put(8, v="p")])
        wait_until(
            "a commit is tried", lambda: any(p.suffix == ".avro" for p in table.stored_files() - files)
        )
        topic.send([put(8, v="q", **more)])
        catalog.execute("drop trigger refuse")
    calve.wait_for_status(table, rows=3)
    assert values(java, table) == {7: "o", 8: "q"}


@both_versions
def test_a_row_moves_between_partitions(calve, topic, java, apply, version):
    table = calve.define(topic, mode="upsert", key=["id"], partition_by=["zone"], format_version=version)
    apply([{"id": 3, "zone": "n"}, {"id": 4, "zone": "n"}], [{"id": 3, "zone": "s"}])
    assert values(java, table, "zone") == {3: "s", 4: "n"}
    assert [row["id"] for row in agreed_rows(java, table, Filter("zone", "==", "n"))] == [4]


def test_a_composite_key_with_tombstones_by_the_kafka_key(calve, topic, java, apply):
    table = calve.define(topic, mode="upsert", key=["region", "who.id"])
    rows = [
        {"region": region, "who": {"id": name}} for region, name in [("a", "bc"), ("ab", "c"), ("a", "b")]
    ]
    apply(rows, [rows[0] | {"v": 1}, Record(None, json.dumps(rows[2]).encode())])
    assert [record_fields(row) for row in agreed_rows(java, table)] == [
        rows[1] | {"v": None},
        rows[0] | {"v": 1},
    ]


def test_keys_of_any_partition_meet(calve, kafka, java):
    topic = kafka.create_topic(partitions=3)
    topic.send({"id": n % 5, "v": n} for n in range(60))
    table = calve.define(topic, mode="upsert", key="id", order_by="v")
    calve.catch_up()
    assert values(java, table) == {n % 5: n for n in range(60)}


@with_and_without("select id, v from records")
def test_keys_that_were_compared_as_bytes_do_not_get_a_schema(calve, topic, java, apply, options):
    schema = record_of(field("id", "long"))
    (calve.folder / "key.avsc").write_text(json.dumps(schema))
    key = bare_avro(schema, {"id": 1})
    table = calve.define(topic, mode="upsert", **options)
    apply([Record({"id": 1, "v": 1}, key)])
    calve.define(topic, mode="upsert", key_schema_file="key.avsc", **options)
    topic.send([Record({"id": 1, "v": 2}, key)])
    assert "set 'key_format: raw'" in calve.catch_up(expect=1).stderr
    calve.define(topic, mode="upsert", key_format="raw", **options)
    calve.catch_up()
    assert values(java, table) == {1: 2}


@pytest.mark.parametrize("is_listed", [True, False])
def test_a_retry_does_not_go_round_dedupe(calve, topic, apply, is_listed):
    dedupe = {"key": "id", "window": "1h"}
    table = calve.define(topic, dedupe=dedupe, max_record_size="1KiB", dead_letter_limit="100%")
    apply([{"id": 1}, {"id": 1, "padding": "x" * 2000}])
    calve.define(topic)
    if not is_listed:
        calve.config["tables"] = {"shop.other": {"topic": "other"}}
    assert "'dedupe', which" in calve.call("dlq", "retry", table.name, expect=2).stderr
    calve.define(topic, dedupe=dedupe)
    calve.call("dlq", "retry", table.name)
    assert (table.ids(), table.dead_letters.count()) == ([1], 0)


def test_a_missing_key_leaves_the_mirror_incomplete_until_discarded(calve, topic, apply):
    table = calve.define(topic, mode="upsert", key=["id"])
    apply([{"id": 1}, {"id": None}, {"other": 2}, {"id": 3}])
    assert [row["error_code"] for row in table.dead_letters.rows()] == ["missing_key"] * 2
    assert calve.status(table)["missing_changes"] == 2
    assert "incomplete" in calve.call("status").stdout

    assert "--all" in calve.call("dlq", "discard", table.name, expect=2).stderr
    calve.call("dlq", "discard", table.name, "--offset", 1)
    assert calve.status(table)["missing_changes"] == 1
    calve.call("dlq", "discard", table.name, "--all")
    assert "incomplete" not in calve.call("status").stdout
    assert (table.ids(), table.dead_letters.rows()) == ([1, 3], [])


def test_a_retry_never_undoes_a_later_change(calve, topic, java, apply):
    table = calve.define(topic, mode="upsert", schema={"id": "long", "v": "string"}, dead_letter_limit="100%")
    apply(
        [put(1, v="first"), *(put(n, v="letter", new=1) for n in (1, 2, 3, 4)), put(2, v="later"), delete(3)]
    )
    calve.config["tables"][table.name]["unknown_fields"] = "ignore"
    calve.start()
    topic.send([put(5, v="live")])
    calve.wait_for_status(table, rows=3)

    assert "2 records changed nothing" in calve.call("dlq", "retry", table.name).stdout
    assert values(java, table) == {1: "letter", 2: "later", 4: "letter", 5: "live"}
    assert calve.status(table)["missing_changes"] == 0
    topic.send([put(4, v="live")])
    calve.call("wait", table.name, "--through", "now")
    assert values(java, table)[4] == "live"


STOCK = [
    {"id": 1, "v": 2, "op": "u"},
    {"id": 1, "v": 1, "op": "u"},
    {"id": 2, "v": 1, "op": "u"},
    {"id": 2, "v": 2, "op": "d"},
]
STOCK_KEYING = {"key": "id", "order_by": "v", "delete_when": {"column": "op", "equals": "d"}}


@pytest.mark.parametrize("typo", [{"key": "idd"}, {"order_by": "vv"}], ids=["key", "order_by"])
def test_a_mistyped_column_is_named_and_a_retry_mends_it(calve, topic, java, typo):
    topic.send(STOCK)
    table = calve.define(topic, mode="upsert", **STOCK_KEYING | typo)
    assert "did you mean" in calve.call("check", "--sample", 9, expect=1).stdout
    calve.catch_up()

    calve.define(topic, mode="upsert", **STOCK_KEYING)
    assert "3 rows, 1 delete, 0 dead letters" in calve.call("check", "--sample", 9).stdout
    calve.catch_up()
    without_file = ["-c", "/dev/null", "--warehouse", calve.warehouse]
    assert "with -c" in calve.call("dlq", "retry", table.name, *without_file, expect=2).stderr
    calve.call("dlq", "retry", table.name)
    assert (values(java, table), calve.status(table)["missing_changes"]) == ({1: 2}, 0)


def test_a_mistyped_delete_marker_is_named(calve, topic):
    topic.send(STOCK)
    calve.define(topic, mode="upsert", key="id", delete_when={"column": "opp", "equals": "d"})
    assert "did you mean 'op'?" in calve.call("check", "--sample", 9).stdout
    assert "did you mean 'op'?" in calve.catch_up().stderr


@pytest.mark.parametrize("is_dropped", [False, True])
def test_a_retry_does_not_trust_offsets_of_a_topic_that_is_gone(calve, topic, java, apply, is_dropped):
    table = calve.define(topic, mode="upsert", schema={"id": "long", "v": "string"}, dead_letter_limit="100%")
    apply([put(2), put(2), put(1, v="old", new=1)])
    topic.recreate().send([put(1, v="new"), put(2)])
    if is_dropped:
        table.drop()
    calve.set_offsets(table, "earliest")
    calve.config["tables"][table.name]["unknown_fields"] = "ignore"
    calve.catch_up()
    assert "still bad, as too_old" in calve.call("dlq", "retry", table.name).stdout
    assert values(java, table) == {1: "new", 2: None}


@both_versions
def test_a_migration_folds_columns_and_updates_go_on(calve, topic, java, apply, version):
    table = calve.define(topic, mode="upsert", key="id", format_version=version)
    apply([{"id": 1, "v": 1}, {"id": 2, "v": 2}], [{"id": 3, "v": 0.5}])
    calve.call("migrate", table.name)
    apply([{"id": 1, "v": 1.5}])
    assert (table.types(), values(java, table)) == ({"id": "long", "v": "double"}, {1: 1.5, 2: 2.0, 3: 0.5})


def test_columns_that_another_engine_takes_away(calve, topic, java):
    table = calve.define(topic, mode="upsert", key="id", soft_deletes=True)
    calve.start()
    topic.send([put(1, v="a")])
    calve.wait_for_rows(table, 1)
    table.load().update_schema().delete_column("_deleted_at").commit()
    wait_until("it is added again", lambda: "_deleted_at" in table.types())

    table.load().update_schema().rename_column("id", "number").commit()
    assert "Rename it back" in calve.wait_for_status(table, state="stopped")["message"]
    topic.send([put(1, v="b")])
    table.load().update_schema().rename_column("number", "id").commit()
    calve.wait_for_status(table, rows=2)
    assert values(java, table) == {1: "b"}


def test_a_key_column_that_is_dropped_and_added_again(calve, topic, java):
    table = calve.define(topic, mode="upsert", key="id", maintenance=False)
    topic.send([put(1, v="a")])
    calve.catch_up()
    table.load().update_schema().delete_column("id").commit()
    table.load().update_schema().add_column("id", LongType()).commit()
    topic.send([put(1, v="b")])
    calve.start()
    assert "replaced with a new column" in calve.wait_for_status(table, state="stopped")["message"]

    table.load().delete("id is null")
    calve.wait_for_status(table, rows=2)
    assert values(java, table) == {1: "b"}


def test_a_rebuilt_table_bears_a_row_without_a_key(calve, topic):
    table = calve.define(topic, mode="upsert", key="id")
    calve.define(topic, "shop.bronze", keep_raw=True, keep_nulls=True)
    topic.send([put(1, v="a")])
    calve.catch_up()
    calve.call("rebuild", table.name)
    table.load().append(pa.table({"v": ["keyless"]}))
    topic.send([put(1, v="b")])
    calve.catch_up()
    assert sorted(row["v"] for row in table.rows()) == ["b", "keyless"]


def test_a_null_value_that_names_no_table_of_a_route_is_a_dead_letter(calve, topic, java, apply):
    route = calve.route(topic, by={"field": "kind"}, mode="upsert")
    apply([put(1, kind="a", v=1), put(1, kind="a", v=2), delete(1)])
    assert values(java, calve.table("shop.events_a")) == {1: 2}
    assert [row["error_code"] for row in route.dead_letters.rows()] == ["unroutable"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"mode": "upsert", "key": "id"}, {"mode": "upsert", "key": "v"}),
        ({"mode": "upsert"}, {}),
        ({}, {"mode": "upsert"}),
    ],
)
def test_another_key_or_mode_is_refused(calve, topic, apply, before, after):
    table = calve.define(topic, **before)
    apply([put(1, v=1)])
    calve.define(topic, **after)
    topic.send([put(1, v=2)])
    assert "give the table another name" in calve.catch_up(expect=1).stderr
    assert "give the table another name" in calve.call("check", expect=2).stdout
    assert table.records() == [{"id": 1, "v": 1}]


def test_other_engines_deletes_and_compaction_are_followed(calve, topic, java):
    table = calve.define(topic, mode="upsert", maintenance=False)
    calve.start()

    def update(*ids):
        [start] = topic.end_offsets()
        topic.send(put(n, v=start) for n in ids)
        calve.wait_for_status(table, rows=start + len(ids))

    update(1, 2, 3, 4, 5, 6)
    java.delete_by_position(table, Filter("id", "==", 1))
    java.delete_by_equality(table, "id", 2)
    update(2, 3)
    java.rewrite(table)
    java.expire(table)
    update(3, 4)
    assert values(java, table) == {2: 6, 3: 8, 4: 8, 5: 0, 6: 0}


def test_an_upgrade_in_place_turns_position_deletes_into_vectors(calve, topic, java, apply):
    table = calve.define(topic, mode="upsert")
    apply([put(n, v="a") for n in range(4)], [put(0, v="b")])
    calve.config["tables"][table.name]["format_version"] = 3
    apply([put(1, v="c")])
    assert table.load().format_version == 3
    assert values(java, table) == {0: "b", 1: "c", 2: "a", 3: "a"}

    calve.config["tables"][table.name]["format_version"] = 2
    assert "no way back" in calve.catch_up(expect=1).stderr


def test_an_append_table_of_version_3(calve, topic, java, apply):
    table = calve.define(topic, format_version=3)
    apply(numbered(0, 3), numbered(3, 5))
    assert table.load().metadata.next_row_id == 5
    calve.call("maintain")
    assert [row["id"] for row in agreed_rows(java, table)] == list(range(5))


def test_duplicates_within_the_window_are_dropped(calve, topic, java, apply):
    table = calve.define(topic, dedupe={"key": "id", "window": "1h"})
    start = datetime.now(UTC) - timedelta(hours=3)

    def event(number, minutes):
        return Record({"id": number, "at": minutes}, time=start + timedelta(minutes=minutes))

    apply([event(1, 0), event(2, 0), event(1, 1)])
    calve.call("maintain", "--rewrite")
    apply([event(2, 59), event(3, 60), event(1, 61), event(3, 1)])
    assert [(row["id"], row["at"]) for row in agreed_rows(java, table)] == [(1, 0), (2, 0), (3, 60), (1, 61)]
    assert calve.status(table)["duplicates"] == 3
    assert table.summary().get("total-delete-files", "0") == "0"


def test_a_large_index_moves_to_disk(calve, topic):
    keys = 900_000
    calve.config["memory_limit"] = "128MiB"
    table = calve.define(topic, mode="upsert", key="id", format="json", freshness="10s")
    producer = topic.cluster.producer({"linger.ms": 50})
    for value, ids in enumerate([range(keys), range(0, keys, 100)]):
        for n in ids:
            producer.produce(topic.name, b'{"id":%d,"v":%d}' % (n, value))
        producer.flush()
        assert "disk" in calve.catch_up().stderr
    [found] = calve.sql(
        f"select count(*) as n, count(distinct id) as ids, sum(v)::int as v from {table.name}"
    )
    assert found == {"n": keys, "ids": keys, "v": keys // 100}
