"""`mode: debezium`, on envelopes that the tests write and on other projects' samples."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from harness.java import agreed_rows
from harness.kafka import Record
from harness.paths import PUBLIC_DATA
from harness.serializers import avro_writer, compile_proto, field, protobuf_record, record_of
from harness.table import record_fields

UNAVAILABLE = "__debezium_unavailable_value"
START_MS = 1_767_600_000_000
KEY_SUBJECT = {"subject.name.strategy": lambda context, _: f"{context.topic}-key"}


def envelope(op, lsn, after=None, before=None):
    source = {"connector": "postgresql", "ts_ms": START_MS + lsn, "lsn": lsn}
    return {"before": before, "after": after, "source": source, "op": op, "ts_ms": START_MS}


def key_of(number):
    return b'{"id":%d}' % number


def change(op, lsn, number, **fields):
    images = {"before": {"id": number}} if op == "d" else {"after": {"id": number, **fields}}
    return Record(envelope(op, lsn, **images), key_of(number))


def tombstone(number):
    return Record(None, key_of(number))


@pytest.fixture
def mirror(calve, topic, java):
    """Gives each list of records a run of its own, and then the rows by id."""

    def run(*batches, dead_letters=0, **options):
        run.table = calve.define(topic, mode="debezium", **options)
        for batch in batches:
            topic.send(batch)
            calve.catch_up()
        assert run.table.dead_letters.count() == dead_letters, run.table.dead_letters.rows()
        rows = [record_fields(row) for row in agreed_rows(java, run.table)]
        return sorted(rows, key=lambda row: row.get("id", 0))

    return run


def test_snapshots_inserts_updates_and_deletes(mirror):
    rows = mirror(
        [change("r", 10, 1, v="a"), change("r", 10, 2, v="b"), change("c", 11, 3, v="c")],
        [change("u", 12, 1, v="d"), change("d", 13, 2), tombstone(2)],
    )
    assert rows == [{"id": 1, "v": "d"}, {"id": 3, "v": "c"}]
    assert mirror.table.rows()[-1]["_cdc"] == {
        "op": "u",
        "timestamp": datetime.fromtimestamp((START_MS + 12) / 1000, UTC),
        "log": "postgresql",
        "position": "00000000/0000000C",
    }


@pytest.mark.parametrize("options", [{}, {"key": ["id"]}], ids=["kafka key", "named key"])
def test_tombstones_with_and_without_their_deletes(mirror, options):
    inserts = [change("c", 1, 1), change("c", 2, 2)]
    assert mirror(inserts, [change("d", 3, 1), tombstone(1), tombstone(2), tombstone(3)], **options) == []


def test_changes_that_are_sent_again_move_nothing_back(mirror, calve):
    history = [change("c", 1, 1, v=1), change("c", 2, 2, v=2), change("d", 3, 1), tombstone(1)]
    history += [
        change("c", 4, 1, v=4),
        change("u", 5, 2, v=5),
        change("c", 6, 3, v=6),
        change("d", 7, 3),
        tombstone(3),
    ]
    expected = mirror(history)
    assert expected == [{"id": 1, "v": 4}, {"id": 2, "v": 5}]
    calve.call("maintain", "--rewrite")
    for again in (history[:3], history[3:4], history[4:7]):
        assert mirror(again) == expected


def test_a_large_value_that_an_update_leaves_out_is_kept(mirror, calve):
    doc = "long " * 4000
    rows = mirror([change("c", 1, 1, doc=doc, n=1)], [change("u", 2, 1, doc=UNAVAILABLE, n=2)])
    assert rows == [{"id": 1, "doc": doc, "n": 2}]

    assert mirror([change("u", 3, 9, doc=UNAVAILABLE, n=3)], dead_letters=1) == rows
    assert mirror.table.dead_letters.rows()[0]["error_code"] == "unavailable_value"
    assert calve.status(mirror.table)["missing_changes"] == 1


def key_change(lsn, old, new):
    """Its two halves, which may be read in either order."""
    delete, insert = change("d", lsn, old).value, change("c", lsn, new, doc=UNAVAILABLE).value
    return [
        [Record(delete, key_of(old), [("__debezium.newkey", key_of(new))]), tombstone(old)],
        [Record(insert, key_of(new), [("__debezium.oldkey", key_of(old))])],
    ]


@pytest.mark.parametrize("direction", [1, -1], ids=["delete first", "insert first"])
def test_a_new_key_takes_over_the_large_values_or_that_is_reported(mirror, direction):
    halves = key_change(2, 1, 2)[::direction]
    assert mirror([change("c", 1, 1, doc="kept")], *halves, halves[0] + halves[1]) == [
        {"id": 2, "doc": "kept"}
    ]
    mirror(*key_change(3, 8, 9)[::direction], dead_letters=1)
    assert mirror.table.dead_letters.rows()[0]["error_code"] == "unavailable_value"


@pytest.mark.parametrize("order", ["spare rows", "rows spare"])
def test_rows_that_pass_through_one_spare_key_keep_their_own_large_values(mirror, order):
    moves = [key_change(lsn, old, new) for lsn, old, new in [(3, 1, 0), (4, 0, 11), (5, 2, 0), (6, 0, 12)]]
    by_key = {"spare": [], "rows": []}
    for record in [record for halves in moves for half in halves for record in half]:
        by_key["spare" if record.key == key_of(0) else "rows"].append(record)
    by_key["spare"].append(change("c", 7, 0, doc="other"))
    start = [change("c", 1, 1, doc="first"), change("c", 2, 2, doc="second")]
    rows = mirror(start, *(by_key[name] for name in order.split()))
    assert rows == [{"id": 0, "doc": "other"}, {"id": 11, "doc": "first"}, {"id": 12, "doc": "second"}]


def test_nor_does_a_row_get_those_of_one_that_had_its_key_before(mirror):
    (first_delete, [whole]), (delete, insert) = key_change(3, 1, 0), key_change(5, 2, 0)
    whole.value["after"]["doc"] = "whole"
    start = [change("c", 1, 1, doc="first"), change("c", 2, 2, doc="second")]
    rows = mirror(start, [whole, change("d", 4, 0), *insert], first_delete, delete)
    assert rows == [{"id": 0, "doc": "second"}]


def test_a_new_key_that_is_sent_again_after_a_stray_null_value_is_reported(mirror):
    delete, insert = key_change(2, 1, 2)
    assert (
        mirror([change("c", 1, 1, doc="lost"), *delete, *insert, tombstone(2), *insert], dead_letters=1) == []
    )


@pytest.mark.parametrize("is_by_another_engine", [False, True])
def test_changes_are_read_again_after_a_rollback(mirror, calve, java, is_by_another_engine):
    mirror([change("c", 1, 7, doc="other")])
    snapshot = mirror.table.snapshot_id()
    expected = mirror([change("c", 2, 1, doc="kept")], *key_change(3, 1, 2))
    if is_by_another_engine:
        java.roll_back(mirror.table, snapshot)
        calve.set_offsets(mirror.table, "history")
    else:
        calve.call("rollback", mirror.table.name, "--to", snapshot, "--reread")
    assert mirror([]) == expected == [{"id": 2, "doc": "kept"}, {"id": 7, "doc": "other"}]


@pytest.mark.parametrize("direction", [1, -1], ids=["delete first", "insert first"])
@pytest.mark.parametrize("goes_further_back_first", [False, True])
def test_a_rollback_to_between_the_halves_of_a_change_of_key(
    mirror, calve, direction, goes_further_back_first
):
    first, second = key_change(2, 1, 2)[::direction]
    mirror([change("c", 1, 1, doc="kept")])
    start = mirror.table.snapshot_id()
    mirror(first)
    between = mirror.table.snapshot_id()
    mirror(first + second)
    for snapshot in [start, between] if goes_further_back_first else [between]:
        calve.call("rollback", mirror.table.name, "--to", snapshot, "--reread")
    assert mirror([]) == [{"id": 2, "doc": "kept"}]


def test_a_rollback_to_between_a_repeated_delete_and_its_null_value(mirror, calve):
    delete = change("d", 2, 1)
    mirror([change("c", 1, 1), delete, tombstone(1), change("c", 3, 1)], [delete])
    between = mirror.table.snapshot_id()
    mirror([tombstone(1)])
    calve.call("rollback", mirror.table.name, "--to", between, "--reread")
    assert mirror([]) == [{"id": 1}]


def test_a_truncate_is_undone_by_a_rollback_and_a_skip(mirror, calve, topic):
    first, second = (Record(envelope("t", lsn)) for lsn in (2, 6))
    mirror([change("c", 1, 1), first, change("c", 3, 2)])
    snapshot = mirror.table.snapshot_id()
    sent_again = change("c", 1, 1)
    assert mirror([sent_again, change("c", 4, 3), change("c", 5, 4)], [second]) == []

    calve.call("rollback", mirror.table.name, "--to", snapshot, "--reread")
    calve.set_offsets(mirror.table, 7, "--topic", topic.name, "--partition", 0)
    assert mirror([sent_again, change("c", 4, 3)]) == [{"id": 2}, {"id": 3}]


def test_a_rebuilt_table_keeps_its_truncate_in_force_through_a_rollback(mirror, calve, topic):
    first = change("c", 1, 1)
    calve.define(topic, "shop.raw", format="raw", keep_raw=True)
    mirror([first], [Record(envelope("t", 2))], [change("c", 3, 2)])
    calve.call("rebuild", mirror.table.name)
    assert "earlier-truncations" not in mirror.table.load().properties["calve.tombstones"]
    rebuilt = mirror.table.snapshot_id()
    mirror([Record(envelope("t", 4))])
    calve.call("rollback", mirror.table.name, "--to", rebuilt, "--reread")
    calve.set_offsets(mirror.table, "latest")
    assert mirror([first]) == [{"id": 2}]


def test_a_stop_at_an_unavailable_value_keeps_what_came_before(calve, topic):
    topic.send([change("c", 1, 1, doc="a"), change("u", 2, 9, doc=UNAVAILABLE), change("c", 3, 2, doc="b")])
    table = calve.define(topic, mode="debezium", on_error="stop")
    assert "--to 2" in calve.catch_up(expect=1).stderr
    assert table.ids() == [1]
    calve.set_offsets(table, 2, "--topic", topic.name, "--partition", 0)
    calve.catch_up()
    assert table.ids() == [1, 2]


def test_a_letter_whose_large_value_a_later_update_left_out_stays(mirror, calve):
    records = [
        change("c", 1, 1, doc="old"),
        change("u", 2, 1, doc="new " * 1000),
        change("u", 3, 1, doc=UNAVAILABLE),
    ]
    mirror(records, dead_letters=1, max_record_size="1KiB")
    del calve.config["tables"][mirror.table.name]["max_record_size"]
    calve.call("dlq", "retry", mirror.table.name)
    assert calve.status(mirror.table)["missing_changes"] == 1

    mirror([change("r", 4, 1, doc="new " * 1000)], dead_letters=1)
    calve.call("dlq", "retry", mirror.table.name)
    assert calve.status(mirror.table)["missing_changes"] == 0


def test_so_does_one_whose_large_value_is_hashed(mirror, calve, topic):
    options = {"mask": {"doc": "hash"}, "mask_key": "0123456789abcdef"}
    records = [
        *(change("c", 1, number, doc="old", n=0) for number in (1, 2)),
        change("u", 2, 1, doc="new " * 1000, n=9),
        change("u", 3, 1, doc=UNAVAILABLE, n=0),
        change("u", 4, 2, doc="short", n=9),
        change("u", 5, 2, doc="short", n=0),
    ]
    mirror(
        records, dead_letters=2, expect=[{"column": "n", "max": 1, "on_failure": "dead_letter"}], **options
    )
    calve.define(topic, mode="debezium", **options)
    calve.call("dlq", "retry", mirror.table.name)
    assert [letter["_kafka"]["offset"] for letter in mirror.table.dead_letters.rows()] == [2]


@pytest.mark.parametrize("reuse", [[], [change("c", 4, 1, doc="other")]], ids=["gone", "used again"])
def test_so_does_one_whose_row_has_taken_its_old_value_to_another_key(mirror, calve, reuse):
    delete, insert = key_change(3, 1, 2)
    records = [change("c", 1, 1, doc="old"), change("u", 2, 1, doc="new " * 1000), *delete, *insert, *reuse]
    assert mirror(records, dead_letters=1, max_record_size="1KiB")[-1] == {"id": 2, "doc": "old"}
    mirror(dead_letters=1)
    assert "change of key" in calve.call("dlq", "retry", mirror.table.name).stdout
    assert calve.status(mirror.table)["missing_changes"] == 1


@pytest.mark.parametrize("is_insert_first", [True, False])
def test_a_change_of_key_whose_delete_is_retried_leaves_a_letter(mirror, calve, is_insert_first):
    (delete, null), insert = key_change(2, 1, 2)
    delete.value["source"]["query"] = "x" * 2000
    records = [change("c", 1, 1, doc="lost"), delete, null, *(insert if is_insert_first else [])]
    mirror(records, dead_letters=1, max_record_size="1KiB")
    mirror(dead_letters=1)
    calve.call("dlq", "retry", mirror.table.name)
    mirror([change("c", 3, 3)] if is_insert_first else insert, dead_letters=1)


def test_nor_does_a_soft_delete_make_that_letter_pass_for_done(mirror, calve):
    (delete, null), insert = key_change(3, 1, 2)
    records = [change("c", 1, 1, doc="lost"), change("d", 2, 1), *insert, delete, null]
    mirror(records, dead_letters=1, soft_deletes=True)
    calve.call("dlq", "retry", mirror.table.name)
    assert calve.status(mirror.table)["missing_changes"] == 1


def test_soft_deletes_by_a_truncate_or_before_a_retry_are_verified(mirror, calve):
    late = [change("c", 3, 2, v="x" * 2000), change("d", 4, 2), tombstone(2)]
    records = [change("c", 1, 1, v="a"), envelope("t", 2), *late]
    mirror(records, dead_letters=1, soft_deletes=True, max_record_size="1KiB")
    mirror(dead_letters=1, soft_deletes=True)
    calve.call("dlq", "retry", mirror.table.name)
    calve.call("verify", mirror.table.name)


@pytest.mark.parametrize(
    "later",
    [[change("u", 3, 1, doc=UNAVAILABLE)], [record for half in key_change(3, 1, 2) for record in half]],
    ids=["an update", "a change of key"],
)
def test_a_row_that_a_filter_has_soft_deleted_hands_on_no_old_value(mirror, later):
    options = {"soft_deletes": True, "transform": "select * from records where hidden is not true"}
    first = [change("c", 1, 1, doc="old", hidden=False), change("u", 2, 1, doc="new", hidden=True)]
    [row] = mirror(first, later, dead_letters=1, **options)
    assert (row["id"], row["_deleted_at"] is not None) == (1, True)


def test_a_letter_stays_although_a_filter_hides_its_large_value(mirror, calve):
    options = {"transform": "select * from records where hidden is not true"}
    records = [
        change("c", 1, 1, doc="old", hidden=False),
        change("u", 2, 1, doc="new " * 1000, hidden=True),
        change("u", 3, 1, doc=UNAVAILABLE, hidden=False),
    ]
    mirror(records, dead_letters=1, max_record_size="1KiB", **options)
    mirror(dead_letters=1, **options)
    calve.call("dlq", "retry", mirror.table.name)
    assert calve.status(mirror.table)["missing_changes"] == 1


def test_no_old_value_is_handed_on_through_a_key_that_a_filter_has_deleted(mirror):
    (first_delete, first_insert), (delete, insert) = key_change(2, 1, 2), key_change(4, 2, 3)
    second = [*first_insert, change("u", 3, 2, doc="new", hidden=True), *delete]
    options = {"transform": "select * from records where hidden is not true"}
    start = [change("c", 1, 1, doc="old", hidden=False)]
    assert mirror(start, second, first_delete, insert, dead_letters=1, **options) == []


def test_a_truncate_of_one_of_several_sources_is_a_dead_letter(calve, kafka):
    topics = [kafka.create_topic(), kafka.create_topic()]
    topics[0].send([change("c", 1, 1)])
    topics[1].send([envelope("t", 2)])
    table = calve.define(topics, mode="debezium")
    calve.catch_up()
    assert (table.ids(), calve.status(table)["missing_changes"]) == ([1], 1)


def test_an_update_of_a_named_key_removes_the_old_row(mirror):
    update = envelope("u", 2, {"email": "new"}, before={"email": "old"})
    assert mirror([envelope("c", 1, {"email": "old"})], [update], key="email") == [{"email": "new"}]


def test_a_truncate_takes_only_what_came_before_it(mirror):
    # As when other partitions are ahead of the one with the truncate, or behind it.
    early = [change("c", 1, 1), change("c", 6, 2)]
    assert mirror(early, [envelope("t", 5), change("c", 7, 3)], [change("c", 2, 4)]) == [{"id": 2}, {"id": 3}]


def test_soft_deletes_and_history(mirror, calve, java):
    first = [change("c", 1, 1, v="a"), change("c", 2, 2, v="b"), change("d", 3, 1), tombstone(1)]
    rows = mirror(first, [envelope("t", 4), change("c", 5, 3, v="c")], soft_deletes=True, history=True)
    at = [datetime.fromtimestamp((START_MS + lsn) / 1000, UTC) for lsn in (3, 4)]
    assert [(row["v"], row["_deleted_at"]) for row in rows] == [("a", at[0]), ("b", at[1]), ("c", None)]
    history = agreed_rows(java, calve.table("shop.events_history"))
    assert [(row["_cdc"]["op"], row["id"]) for row in history] == [
        ("c", 1),
        ("c", 2),
        ("d", 1),
        ("t", None),
        ("c", 3),
    ]


def test_the_letters_of_a_history_are_retried_only_as_changes(mirror, calve):
    large = change("c", 2, 2, v="x" * 1200)
    mirror([change("c", 1, 1, v="a"), large], dead_letters=1, history=True, max_record_size="1KiB")
    history = calve.table("shop.events_history")
    mirror(dead_letters=1)
    assert "'history: true'" in calve.call("dlq", "retry", history.name, expect=2).stderr
    mirror(dead_letters=1, history=True)
    calve.call("dlq", "retry", history.name)
    assert sorted((row["id"], row["_cdc"]["op"]) for row in history.rows()) == [(1, "c"), (2, "c")]


def test_what_is_no_change_is_a_dead_letter(mirror):
    bad = [change("x", 2, 1), Record({"id": 1}, key_of(1)), envelope("c", 3, {"id": 2})]
    message = envelope("m", 4)
    assert mirror([change("c", 1, 1), *bad, message], dead_letters=3, dead_letter_limit="100%") == [{"id": 1}]
    codes = [row["error_code"] for row in mirror.table.dead_letters.rows()]
    assert codes == ["unknown_operation", "unknown_operation", "missing_key"]


def test_decimals_and_times_of_an_envelope_with_its_schema(mirror):
    def typed(name, kind, logical=None, **more):
        return {
            "field": name,
            "type": kind,
            "optional": True,
            **({"name": logical} if logical else {}),
            **more,
        }

    parts = [typed("scale", "int32"), typed("value", "bytes")]
    columns = {
        "free": (
            typed("free", "struct", "io.debezium.data.VariableScaleDecimal", fields=parts),
            {"scale": 3, "value": "MDk="},
        ),
        "price": (
            typed("price", "bytes", "org.apache.kafka.connect.data.Decimal", parameters={"scale": "3"}),
            "z8c=",
        ),
        "day": (typed("day", "int32", "io.debezium.time.Date"), -1),
        "at": (typed("at", "string", "io.debezium.time.ZonedTimestamp"), "2026-01-05T10:00:00.000001+02:00"),
    }
    row = [schema for schema, _ in columns.values()]
    source = [typed("connector", "string"), typed("ts_ms", "int64"), typed("lsn", "int64")]
    members = [typed(name, "struct", "Value", fields=row) for name in ("before", "after")]
    members += [typed("source", "struct", fields=source), typed("op", "string"), typed("ts_ms", "int64")]
    payload = envelope("c", 1, {name: value for name, (_, value) in columns.items()})
    assert mirror(
        [Record({"schema": {"type": "struct", "fields": members}, "payload": payload}, key_of(1))]
    ) == [
        {
            "free": "12.345",
            "price": Decimal("-12.345"),
            "day": date(1969, 12, 31),
            "at": datetime(2026, 1, 5, 8, 0, 0, 1, UTC),
        }
    ]


def test_avro(mirror, registry, topic):
    write_key = avro_writer(registry, topic, record_of(field("id", "long"), name="Key"), KEY_SUBJECT)

    def writer(*columns):
        row = record_of(field("id", "long"), *columns, name="Value")
        source = record_of(
            field("connector", "string"),
            field("ts_ms", "long"),
            field("lsn", ["null", "long"]),
            name="Source",
        )
        images = [field("before", ["null", row]), field("after", ["null", "Value"])]
        schema = record_of(
            *images,
            field("source", source),
            field("op", "string"),
            field("ts_ms", ["null", "long"]),
            name="Envelope",
        )
        write = avro_writer(registry, topic, schema)
        return lambda made, number: Record(write(made.value).value, write_key({"id": number}).value)

    day = field("day", ["null", {"type": "int", "connect.name": "io.debezium.time.Date"}], default=None)
    old, new = writer(day), writer(day, field("note", ["null", "string"], default=None))
    first = [old(change("r", 1, n, day=n), n) for n in (1, 2, 3)]
    second = [
        new(change("u", 5, 1, day=9, note="x"), 1),
        old(change("u", 4, 1, day=8), 1),
        new(change("d", 6, 2), 2),
    ]
    assert mirror(first, [*second, Record(None, write_key({"id": 2}).value)]) == [
        {"id": 1, "day": date(1970, 1, 10), "note": "x"},
        {"id": 3, "day": date(1970, 1, 4), "note": None},
    ]


def test_protobuf(mirror, registry, topic):
    message = compile_proto(
        """syntax = "proto3";
        message Envelope {
          Value before = 1; Value after = 2; Source source = 3; string op = 4; int64 ts_ms = 5;
          message Value { int64 id = 1; optional string note = 2; }
          message Source { string connector = 1; int64 ts_ms = 2; int64 lsn = 3; }
        }""",
        registry,
    )("Envelope")

    def written(made):
        return Record(protobuf_record(registry, topic, message(**made.value)).value, made.key)

    first = [change("c", 1, 0, note="a"), change("c", 2, 1), change("c", 3, 2)]
    second = [change("u", 5, 0, note="new"), change("u", 4, 0, note="old"), change("d", 6, 2)]
    assert mirror(map(written, first), map(written, second)) == [
        {"id": 0, "note": "new"},
        {"id": 1, "note": None},
    ]


def sample_lines(*names):
    paths = [PUBLIC_DATA / name for name in names]
    if not paths[0].exists():
        pytest.skip(f"no {names[0]} in {PUBLIC_DATA}; set CALVE_PUBLIC_DATA")
    return [line for path in paths for line in path.read_bytes().splitlines() if line.startswith(b"{")]


def replayed(lines):
    """The rows that the envelopes leave, by id and without their nulls."""
    rows = {}
    for line in lines:
        event = json.loads(line)
        event = event.get("payload", event)
        rows.pop((event["before"] or {}).get("id"), None)
        if event["after"]:
            rows[event["after"]["id"]] = event["after"]
    return [without_nulls(row) for _, row in sorted(rows.items())]


def without_nulls(row):
    return {name: value for name, value in row.items() if value is not None}


PAIMON = "paimon-debezium/debezium/table"


@pytest.mark.parametrize(
    "names",
    [
        ["flink-debezium/debezium-data-schema-include.txt"],
        ["flink-debezium/debezium-data-schema-exclude.txt"],
        [f"{PAIMON}/schemaevolution/debezium-data-{n}.txt" for n in (1, 2, 3)],
        [f"{PAIMON}/schema/schemaevolution/debezium-data-{n}.txt" for n in (1, 2, 3, "with-delete")],
        [f"{PAIMON}/nullvalue/debezium-data-{n}.txt" for n in (1, 2)],
        [f"{PAIMON}/nestedtype/debezium-data-1.txt"],
    ],
    ids=lambda names: names[0],
)
def test_samples_of_flink_and_paimon(mirror, names):
    lines = sample_lines(*names)
    assert [without_nulls(row) for row in mirror(lines, key="id")] == replayed(lines)


def test_samples_with_every_type_of_mysql(mirror):
    lines = sample_lines("paimon-debezium/debezium-avro/table/schema/alltype/debezium-avro-data-1.txt")
    rows = mirror([Record(value, key) for key, value in zip(lines[::2], lines[1::2], strict=True)])
    assert [row["_id"] for row in rows] == [1, 2]
    assert (rows[0]["_numeric"], rows[0]["_date"]) == ("12345.110", date(2023, 3, 23))


def test_samples_of_debezium(mirror):
    sample_lines("debezium/serde-update.json")
    names = ("with-schema", "without-schema", "unknown-property", "update")
    [row] = mirror([(PUBLIC_DATA / f"debezium/serde-{name}.json").read_bytes() for name in names], key="id")
    assert (row["id"], row["first_name"]) == (1004, "Anne")
