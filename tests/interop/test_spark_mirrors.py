"""Spark reads and changes keyed tables, with position deletes and with deletion vectors."""

import os

import pytest

from harness.kafka import Record
from harness.mirroring import as_in_the_database, mirror_a_random_workload


def test_mirrors_of_postgres_equal_the_database(calve, spark):
    mirrors = mirror_a_random_workload(calve, seed=int(os.environ.get("CALVE_SEED", "2")), rounds=20)

    for table, expected in mirrors.items():
        for rows in (table.rows(), spark.rows(table.name)):
            assert as_in_the_database(table, rows, expected) == expected, table.name


@pytest.mark.parametrize("version", [2, 3])
def test_its_deletes_and_compaction_under_a_running_worker(calve, topic, spark, version):
    properties = {"write.delete.mode": "merge-on-read"}
    table = calve.define(
        topic, f"shop.keyed{version}", mode="upsert", format_version=version, properties=properties
    )
    calve.start()
    expected = {}

    def update_and_compare(ids):
        [start] = topic.end_offsets()
        topic.send(Record({"id": n, "v": start}, b"%d" % n) for n in ids)
        expected.update(dict.fromkeys(ids, start))
        calve.wait_for_status(table, rows=start + len(ids))
        query = f"select id, v from {table.name} order by id"
        assert spark(query) == calve.sql(query) == [{"id": n, "v": v} for n, v in sorted(expected.items())]

    update_and_compare(range(10))
    update_and_compare([1, 2])
    spark(f"delete from {table.name} where id in (2, 3, 4)")
    del expected[2], expected[3], expected[4]
    update_and_compare([3, 5])
    spark(f"call system.rewrite_data_files(table => '{table.name}', options => map('rewrite-all', 'true'))")
    spark(f"call system.rewrite_position_delete_files('{table.name}')")
    spark(f"call system.expire_snapshots('{table.name}', timestamp '2999-01-01 00:00:00', 1)")
    update_and_compare([0, 4, 5, 9])


def test_a_row_keeps_its_id_through_updates_and_compaction(calve, topic, spark):
    table = calve.define(topic, "shop.lineage", mode="upsert", key=["id"])

    def apply(*ids):
        topic.send({"id": n} for n in ids)
        calve.catch_up()

    def lineage():
        rows = spark(f"select id, _row_id as row, _last_updated_sequence_number as at from {table.name}")
        return {row["id"]: (row["row"], row["at"]) for row in rows}

    apply(1, 2, 3)
    apply(1)
    calve.config["tables"][table.name]["format_version"] = 3
    apply(4)
    before = lineage()
    assert len({row_id for row_id, _ in before.values()}) == 4

    apply(2, 4)
    after, sequence = lineage(), table.load().last_sequence_number
    assert after == before | {n: (before[n][0], sequence) for n in (2, 4)}
    calve.call("maintain", "--rewrite")
    assert len(table.files()) == 1
    assert lineage() == after
