"""Which change of a key wins: `order_by`, what is remembered of deletes, and soft deletes."""

import json
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from harness.kafka import Record
from harness.keyed import delete, put, values, with_and_without
from harness.serializers import bare_avro, field, record_of
from harness.waiting import wait_until


def test_a_late_change_neither_overwrites_nor_revives(calve, topic, java, apply):
    marker = {"column": "op", "equals": "gone"}
    table = calve.define(topic, mode="upsert", order_by=["v"], delete_when=marker)
    apply([put(1, v=5), put(2, v=5), put(3, v=5), put(4, v=5)], [put(2, v=7, op="gone"), delete(3)])
    calve.call("maintain", "--rewrite")
    apply([put(1, v=4), put(2, v=6), put(3, v=4), put(4, v=4, op="gone")])
    assert values(java, table) == {1: 5, 4: 5}
    assert calve.status(table)["superseded"] == 4

    apply([put(2, v=8), put(3, v=6), put(1, v=5, op="tie")])
    assert values(java, table) == {1: 5, 2: 8, 3: 6, 4: 5}
    assert values(java, table, "op")[1] == "tie"


def test_a_deleted_key_is_forgotten_past_the_horizon(calve, topic, java, apply):
    upkeep = {"history": "0s", "keep_tags": "0s", "grace": "0s", "orphan_age": "0s"}
    table = calve.define(topic, mode="upsert", order_by=["v"], horizon="1s", maintenance=upkeep)
    apply([put(1, v=5), delete(1)])
    deleted_at = datetime.now(UTC)
    [tombstones] = calve.warehouse.rglob("_tombstones/*")
    wait_until("the horizon has passed", lambda: datetime.now(UTC) > deleted_at + timedelta(seconds=1.2))
    apply([put(2, v=1)], [put(1, v=4)])
    assert values(java, table) == {1: 4, 2: 1}
    calve.call("maintain")
    calve.call("maintain")
    assert not tombstones.exists()


@pytest.mark.parametrize("way", ["by Calve", "after the offsets have moved on", "by another engine"])
def test_undoing_a_rollback_brings_its_deletes_back(calve, topic, java, apply, way):
    table = calve.define(topic, mode="upsert", order_by=["v"])
    apply([put(1, v=5), put(2, v=5)])
    before = table.snapshot_id()
    apply([delete(1)])
    after = table.snapshot_id()
    calve.call("rollback", table.name, "--to", before, "--reread")
    if way == "after the offsets have moved on":
        calve.set_offsets(table, "latest")
    if way == "by another engine":
        table.load().manage_snapshots().set_current_snapshot(after).commit()
        calve.set_offsets(table, "history")
    else:
        calve.call("rollback", table.name, "--to", after, "--skip")
    apply([put(1, v=4)])
    assert values(java, table) == {2: 5}


def test_a_table_with_no_topic_forgets_the_deletes_that_are_rolled_back(calve, java):
    options = {"mode": "upsert", "key": ["id"], "order_by": ["v"], "delete_when": "gone"}
    calve.config.setdefault("tables", {})["shop.loaded"] = options
    table = calve.table("shop.loaded")

    def load(**row):
        (calve.folder / "rows.jsonl").write_text(json.dumps(row))
        calve.call("load", table.name, "rows.jsonl")
        return table.snapshot_id()

    good = load(id=1, v=1, gone=False)
    load(id=2, v=99, gone=True)
    calve.call("rollback", table.name, "--to", good)
    load(id=2, v=1, gone=False)
    assert values(java, table) == {1: 1, 2: 1}


def test_the_horizon_waits_for_records_that_are_read_again(calve, topic, java, apply):
    options = {"mode": "upsert", "key": ["id"], "order_by": ["v"]}
    table = calve.define(topic, **options)
    # So many files of tombstones are due to be merged.
    apply(*([put(key, v=5), Record(None, b'{"id":%d}' % key)] for key in (1, *range(10, 17))))
    snapshot = table.snapshot_id()
    apply([put(1, v=4)])
    calve.call("rollback", table.name, "--to", snapshot, "--reread")
    calve.define(topic, horizon="1s", **options)
    old_at = datetime.now(UTC) + timedelta(seconds=1)
    wait_until("the horizon has passed", lambda: datetime.now(UTC) > old_at)
    # Any commit could forget the delete before the late change is read.
    for version in (1, 2):
        (calve.folder / "rows.jsonl").write_text(json.dumps({"id": 3, "v": version}))
        calve.call("load", table.name, "rows.jsonl")
    calve.catch_up()
    assert values(java, table) == {3: 2}


@with_and_without("select v from records")
def test_nanoseconds_tell_keys_and_orders_apart(calve, topic, registry, apply, options):
    nanos = {"type": "long", "logicalType": "timestamp-nanos"}
    value_schema = record_of(field("at", nanos), field("seen", nanos), field("v", "string"))
    key_schema = record_of(field("at", nanos))
    value_id, key_id = (
        registry.add(f"{topic.name}-{part}", schema)
        for part, schema in (("value", value_schema), ("key", key_schema))
    )
    start = 1_700_000_000 * 10**9

    def change(at, seen, v):
        value = v and value_id + bare_avro(value_schema, {"at": start + at, "seen": start + seen, "v": v})
        return Record(value, key_id + bare_avro(key_schema, {"at": start + at}))

    table = calve.define(topic, mode="upsert", key=["at"], order_by=["seen"], **options)
    apply([change(0, 0, "a"), change(100, 900, "b"), change(200, 0, "c"), change(300, 0, "d")])
    apply([change(100, 100, "older"), change(200, 1, "newer"), change(300, 0, None)])
    assert sorted(row["v"] for row in table.rows()) == ["a", "b", "newer"]


def test_times_that_are_text_are_ordered_as_times(calve, topic, java, apply):
    table = calve.define(topic, mode="upsert", order_by=["at"])
    apply(
        [
            put(1, v="new", at="2026-10-25T02:10:00.123456789+01:00"),
            put(2, v="old", at="2026-01-01T00:00:00Z"),
        ]
    )
    apply(
        [
            put(1, v="old", at="2026-10-25T02:50:00.1+02:00"),
            put(2, v="new", at="2026-01-01T00:00:00.7000001Z"),
        ]
    )
    assert (table.types()["at"], values(java, table)) == ("string", {1: "new", 2: "new"})


@with_and_without("select id from records")
def test_a_delete_whose_values_have_drifted(calve, topic, apply, options):
    table = calve.define(topic, mode="upsert", order_by=["at"], delete_when="gone", **options)
    apply([put(key, at="2026-06-01T00:00:00Z", gone=False) for key in (1, 2)])
    apply(
        [
            put(1, at="2026-01-01T00:00:00.123456789Z", gone=True),
            put(2, at="2026-07-01T00:00:00Z", gone="true"),
        ]
    )
    assert (table.ids(), [row["error_code"] for row in table.dead_letters.rows()]) == ([1], ["missing_field"])


def test_soft_deletes_keep_the_row(calve, topic, java, apply):
    table = calve.define(topic, mode="upsert", soft_deletes=True, delete_when="gone")
    when = datetime.now(UTC).replace(microsecond=0)
    marked = Record({"id": 2, "v": "last", "gone": True}, b"2", time=when)
    apply([put(n, v="a") for n in (1, 2, 3)], [Record(None, b"1", time=when), marked, delete(3), delete(4)])
    apply([put(3, v="back")])
    assert values(java, table) == {1: "a", 2: "last", 3: "back"}
    assert values(java, table, "_deleted_at") == {1: when, 2: when, 3: None}


@pytest.mark.parametrize("is_one_batch", [False, True])
def test_a_row_that_a_filter_stops_is_soft_deleted_with_its_values(calve, topic, apply, is_one_batch):
    transform = "select id, v, name from records where active"
    table = calve.define(
        topic, mode="upsert", key=["id"], order_by=["v"], soft_deletes=True, transform=transform
    )
    changes = [put(1, v=1, name="a", active=True), put(1, v=5, name="b", active=False), delete(1)]
    changes.append(put(2, v=1, name="never", active=False))
    apply(*([changes] if is_one_batch else [changes[:1], changes[1:]]))
    apply([put(1, v=4, name="late", active=True)])
    rows = [(row["id"], row["v"], row["name"], row["_deleted_at"] is not None) for row in table.rows()]
    assert rows == [(1, 5, "a", True)]


def test_a_delete_is_not_compared_with_a_new_column_of_its_orders_name(calve, topic, apply):
    options = {"mode": "upsert", "order_by": ["at"], "delete_when": "gone"}
    table = calve.define(topic, **options)
    nanos = 1_700_000_000 * 10**9
    apply([put(1, at=nanos, gone=False), put(1, at=nanos + 10**9, gone=True)])
    with table.load().update_schema() as update:
        update.rename_column("at", "at_old")
    calve.define(topic, columns={"at": "epoch_nanos"}, **options)
    apply([put(1, at=nanos + 2 * 10**9, gone=False)])
    assert table.ids() == [1]


def test_a_soft_delete_without_an_order_value_still_comes_last(calve, topic, java, apply):
    options = {"order_by": "v", "delete_when": "gone", "dead_letter_limit": "100%"}
    schema = {"id": "long", "v": "long", "gone": "boolean"}
    table = calve.define(topic, mode="upsert", soft_deletes=True, schema=schema, **options)
    apply([put(1, v=5), put(2, v=5), put(2, v=7, new=1), put(1, gone=True), delete(2)], [put(1, v=3)])
    calve.config["tables"][table.name]["unknown_fields"] = "ignore"
    calve.call("dlq", "retry", table.name)
    assert values(java, table) == {1: 5, 2: 5}
    assert all(values(java, table, "_deleted_at").values())


@pytest.fixture
def retry_after(calve, topic, apply):
    """Retries what was too large, and gives key 1's live value. A second passes between batches."""

    def run(*batches, **options):
        options |= {"mode": "upsert", "order_by": ["v"], "dead_letter_limit": "100%"}
        options.setdefault("soft_deletes", True)
        calve.define(topic, max_record_size="1KiB", **options)
        for number, batch in enumerate(batches):
            time.sleep(1.1 if number > 0 else 0)
            apply(batch)
        table = calve.define(topic, **options)
        said = calve.call("dlq", "retry", table.name).stdout
        return [row["v"] for row in table.rows() if row.get("_deleted_at") is None and row["id"] == 1], said

    return run


REJECTED = put(1, v=9, padding="x" * 2000)
FILTER = "select * from records where v != 5"


def test_a_retry_is_not_superseded_by_an_older_change_that_was_filtered(retry_after):
    assert retry_after([put(1, v=1), REJECTED, put(1, v=5)], transform=FILTER)[0] == [9]


def test_a_retry_does_not_undo_a_null_value_after_a_delete_marker(retry_after):
    assert retry_after([put(1, v=1, gone=True), REJECTED, delete(1)], delete_when="gone")[0] == []


def test_a_letter_stays_once_it_is_forgotten_what_soft_deleted_its_row(retry_after):
    changes = [put(1, v=1), REJECTED, put(1, v=5), put(2, v=1), delete(2)]
    live, said = retry_after(changes, [put(3, v=1)], transform=FILTER, horizon="1s")
    assert (live, "still bad, as too_old" in said) == ([], True)


def test_a_forgotten_delete_holds_back_a_letter_whose_producers_clock_was_ahead(retry_after):
    ahead = datetime.now(UTC) + timedelta(seconds=30)
    changes = [replace(record, time=ahead) for record in (REJECTED, delete(1))]
    live, said = retry_after(changes, [put(3, v=1)], horizon="1s")
    assert (live, "still bad, as too_old" in said) == ([], True)


@pytest.mark.parametrize("soft_deletes", [False, True])
def test_a_retried_delete_does_not_hide_that_a_later_one_is_forgotten(retry_after, soft_deletes):
    changes = [put(2, v=1), put(1, v=1, gone=True, padding="x" * 2000), REJECTED, delete(1)]
    options = {"horizon": "1s", "delete_when": "gone", "soft_deletes": soft_deletes}
    live, said = retry_after(changes, [put(3, v=1)], **options)
    assert (live, "still bad, as too_old" in said) == ([], True)


def test_verify_knows_the_order_of_a_soft_delete_that_another_has_replaced(calve, topic, apply):
    table = calve.define(topic, mode="upsert", order_by="v", delete_when="gone", soft_deletes=True)
    apply([put(1, v=1), put(1, v=9, gone=True), delete(1), put(1, v=5)])
    assert json.loads(calve.call("verify", table.name, "--json").stdout)["problems"] == []
