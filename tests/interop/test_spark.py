"""Spark reads Calve's tables, and changes them while Calve writes."""

from datetime import UTC, datetime

import pytest

from harness.kafka import numbered
from harness.samples import SAMPLES, TRANSFORMS, sample_records
from harness.table import Filter, local_path


def literal(kind, value):
    if kind.startswith(("binary", "fixed")):
        return f"X'{value.hex()}'"
    spark_kind = {"timestamp": "timestamp_ntz", "timestamptz": "timestamp", "uuid": "string"}.get(kind, kind)
    return f"cast('{value}' as {spark_kind})"


@pytest.mark.parametrize("number", range(len(TRANSFORMS)), ids=TRANSFORMS)
def test_filtered_reads_under_every_transform(calve, topic, spark, number):
    transform, columns = list(TRANSFORMS.items())[number]
    # Spark has no type for a time of day in Iceberg.
    types = {column: sample.type for column, sample in SAMPLES.items() if sample.type != "time"}
    columns = [column for column in columns if column in types]
    topic.send(sample_records())
    partition_by = [transform.format(column) for column in columns]
    table = calve.define(
        topic, f"by.t{number}", schema=types, unknown_fields="ignore", partition_by=partition_by
    )
    calve.catch_up()

    rows = table.rows()
    assert len(spark(f"select * from {table.name}")) == len(rows) == len(sample_records())
    for column in columns:
        for operator in ("==", ">") if SAMPLES[column].ordered else ("==",):
            where = Filter(column, operator, rows[1][column])
            condition = f"`{column}` {operator} {literal(types[column], where.value)}"
            found = spark(f"select _kafka.offset from {table.name} where {condition} order by 1")
            assert found == [{"offset": row["_kafka"]["offset"]} for row in rows if where.holds(row)], where


def test_an_inferred_table_with_odd_names_and_drift(calve, topic, spark):
    first = {"a.b": 1, "東京": {"1st name": "x"}, "lines": [{"sku": 1}], "v": 1}
    table = calve.define(topic, "shop.odd")
    for record in (first, {"v": "n/a", "lines": [{"sku": 2, "count": 3}]}):
        topic.send([record])
        calve.catch_up()

    assert spark(f"select * except (_kafka, _ingested_at) from {table.name} order by _kafka.offset") == [
        first,
        {"v__string": "n/a", "lines": [{"sku": 2, "count": 3}]},
    ]


def test_deletes_compaction_and_expiry_under_a_running_worker(calve, topic, spark):
    table = calve.define(topic, "shop.maintained", properties={"write.update.mode": "merge-on-read"})
    calve.start()
    expected = set()

    def ingest_and_compare():
        [start] = topic.end_offsets()
        topic.send(numbered(start, start + 10))
        expected.update(range(start, start + 10))
        calve.wait_for_status(table, rows=start + 10)
        query = f"select id from {table.name} order by id"
        assert spark(query) == calve.sql(query) == [{"id": number} for number in sorted(expected)]

    ingest_and_compare()
    spark(f"delete from {table.name} where id = 2")
    expected.remove(2)
    ingest_and_compare()

    spark(f"update {table.name} set id = -13 where id = 13")
    assert int(table.summary()["total-position-deletes"]) == 1
    expected.remove(13)
    expected.add(-13)
    ingest_and_compare()

    spark(f"call system.rewrite_data_files(table => '{table.name}', options => map('rewrite-all', 'true'))")
    spark(f"call system.rewrite_manifests('{table.name}')")
    spark(f"call system.expire_snapshots('{table.name}', timestamp '2999-01-01 00:00:00', 1)")
    assert len(table.load().snapshots()) == 1
    ingest_and_compare()


def test_reads_and_changes_what_maintenance_leaves(calve, topic, spark):
    properties = {"write.delete.mode": "merge-on-read"}
    upkeep = {"history": "0s", "tag_every": "1s", "grace": "0s", "orphan_age": "0s"}
    table = calve.define(topic, "shop.kept", sort_by=["id desc"], properties=properties, maintenance=upkeep)
    for start in (0, 10, 20):
        topic.send({"id": n, "at": f"20{n:02}-01-01T00:00:00Z"} for n in range(start, start + 10))
        calve.catch_up()
    spark(f"delete from {table.name} where id in (3, 14)")
    days_since_2004 = (datetime.now(UTC) - datetime(2004, 6, 1, tzinfo=UTC)).days
    calve.config["tables"][table.name] |= {
        "partition_by": ["truncate(20, id)"],
        "archive": {"after": f"{days_since_2004}d", "column": "at"},
    }
    calve.call("maintain", "--rewrite")

    def ids(source):
        return [row["id"] for row in spark(f"select id from {source} order by id")]

    assert ids(table.name) == [n for n in range(5, 30) if n != 14]
    assert ids(f"{table.name}_archive") == [0, 1, 2, 4]
    files = spark(f"select content, sort_order_id, spec_id from {table.name}.files")
    assert files == [{"content": 0, "sort_order_id": 1, "spec_id": 2}] * 2
    tag = max(name for name in table.load().refs() if name.startswith("calve-"))
    assert ids(f"{table.name} version as of '{tag}'") == [
        row["id"] for row in calve.sql(f"select id from {table.name} order by id", "--snapshot", tag)
    ]

    spark(f"call system.rewrite_data_files(table => '{table.name}', options => map('rewrite-all', 'true'))")
    spark(f"call system.compute_table_stats('{table.name}')")
    [statistics] = table.load().metadata.statistics
    calve.call("maintain")
    assert local_path(statistics.statistics_path).exists()
    assert len(ids(table.name)) == 24
