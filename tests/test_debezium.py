"""`mode: debezium`, on envelopes that the tests write and on other projects' samples."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from harness.change_events import START_MS, change, envelope, key_of, tombstone
from harness.java import agreed_rows
from harness.kafka import Record
from harness.paths import PUBLIC_DATA
from harness.serializers import avro_writer, compile_proto, field, protobuf_record, record_of

KEY_SUBJECT = {"subject.name.strategy": lambda context, _: f"{context.topic}-key"}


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


def test_soft_deletes_by_a_truncate_or_before_a_retry_are_verified(mirror, calve):
    late = [change("c", 3, 2, v="x" * 2000), change("d", 4, 2), tombstone(2)]
    records = [change("c", 1, 1, v="a"), envelope("t", 2), *late]
    mirror(records, dead_letters=1, soft_deletes=True, max_record_size="1KiB")
    mirror(dead_letters=1, soft_deletes=True)
    calve.call("dlq", "retry", mirror.table.name)
    calve.call("verify", mirror.table.name)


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
