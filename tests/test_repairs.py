"""`calve check --sample`, `calve dlq` and `calve migrate`."""

import base64
import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pyarrow.parquet

from harness.java import agreed_rows
from harness.kafka import Record, numbered
from harness.serializers import avro_writer, bare_avro, field, record_of
from harness.table import record_fields

OLD = record_of(field("id", "long"), field("code", "int"), field("fax", "string"))
NEW = record_of(
    field("id", "long"), field("code", "string"), field("tier", ["string", "null"], default="basic")
)


def test_a_sample_shows_columns_and_rejects_and_writes_nothing(calve, topic, registry):
    write = avro_writer(registry, topic, OLD)
    topic.send(
        [
            b"too old for the sample",
            *(write({"id": n, "code": n, "fax": ""}) for n in range(8)),
            b"\0\0\0\0\1",
            None,
        ]
    )
    calve.define(topic, compatibility="backward")
    shown = calve.call("check", "--sample", 10).stdout
    assert "10 sampled records would give 8 rows, 1 dead letter and 1 null value" in shown
    assert re.search(r"code +int +new", shown)
    assert "1 malformed_avro, the first at offset 9" in shown

    (calve.folder / "next.avsc").write_text(json.dumps(NEW))
    shown = calve.call("check", "--schema", "next.avsc", expect=1).stdout
    assert re.search(r"fax +string +new, deprecated", shown)
    assert "code is int in the older schema, and string in the newer" in shown
    assert not calve.warehouse.exists()


def test_a_candidate_schema_reads_records_that_name_none(calve, topic):
    topic.send([bare_avro(OLD, {"id": 1, "code": 2, "fax": "3"})])
    calve.define(topic)
    for schema, expect, said in [
        (OLD, 0, "would give 1 row,"),
        (record_of(field("id", "long")), 1, "malformed_avro"),
    ]:
        (calve.folder / "guess.avsc").write_text(json.dumps(schema))
        assert said in calve.call("check", "--schema", "guess.avsc", expect=expect).stdout


def test_dead_letters_are_listed_shown_and_retried_beside_a_worker(calve, topic, java):
    wanting = Record({"id": 1, "note": "\u001b[2J"}, key=b"k", headers=[("trace", b"7"), ("empty", None)])
    [_, place, *_] = topic.send([{"id": 0}, wanting, b"\xff{", *numbered(2, 5)])
    table = calve.define(topic, schema={"id": "long"})
    calve.catch_up()

    assert "2 dead letters: 1 invalid_utf8, 1 unknown_field" in calve.call("dlq", "list", table.name).stdout
    [listed] = calve.call(
        "dlq", "list", table.dead_letters.name, "--code", "unknown_field", "--json"
    ).stdout.splitlines()
    assert (json.loads(listed)["partition"], json.loads(listed)["offset"]) == place
    assert "header: trace: 7" in calve.call("dlq", "show", table.name, "--offset", 1).stdout
    assert (
        base64.b64decode(
            json.loads(calve.call("dlq", "show", table.name, "--offset", 2, "--json").stdout)["value"]
        )
        == b"\xff{"
    )
    assert "2 records still" not in calve.call("dlq", "retry", table.name).stdout
    [letter, _] = table.dead_letters.rows()

    calve.define(topic, schema={"id": "long", "note": "string"})
    worker = calve.start()
    worker.wait_until("it has opened the table", lambda: " behind" in worker.stderr)
    for retry in [calve.spawn("dlq", "retry", table.name) for _ in range(3)]:
        retry.finish()
    worker.terminate()

    rows = agreed_rows(java, table)
    assert [row["id"] for row in rows] == [0, 1, 2, 3, 4]
    assert (rows[1]["note"], rows[1]["_kafka"]) == ("\u001b[2J", letter["_kafka"])
    assert [row["value"] for row in agreed_rows(java, table.dead_letters)] == [b"\xff{"]
    assert {"rows": 5, "dead_letters": 1}.items() <= calve.status(table).items()


def test_a_migration_runs_beside_old_and_new_producers(calve, topic, registry, java):
    old, new = avro_writer(registry, topic, OLD), avro_writer(registry, topic, NEW)

    def pair(number):
        return [
            old({"id": number, "code": number, "fax": "f"}),
            new({"id": number + 1, "code": "x", "tier": None}),
        ]

    topic.send(pair(0))
    table = calve.define(topic, immutable=True)
    calve.catch_up()
    before = table.metadata_location()
    plan = calve.call("migrate", table.name, "--dry-run").stdout
    for line in (
        "drop fax (1 value)",
        "fold code (1 value) and code__string (1 value) into one column of string",
        'fill tier with its default, "basic" (1 value)',
    ):
        assert line in plan
    assert re.search(rf"1 +{topic.name}-value +1 +old", plan)
    assert (
        "immutable"
        in calve.call(
            "migrate", table.name, "-c", "/dev/null", "--warehouse", calve.warehouse, expect=1
        ).stderr
    )
    assert table.metadata_location() == before

    calve.define(topic, immutable=False)
    worker, done, count = calve.start(), threading.Event(), 2

    def keep_sending():
        nonlocal count
        while not done.wait(0.05):
            count += len(topic.send(pair(count)))

    with ThreadPoolExecutor(1) as pool:
        sender = pool.submit(keep_sending)
        try:
            calve.wait_for_rows(table, 20)
            calve.call("migrate", table.name, "--keep", "fax")
            calve.wait_for_rows(table, count + 20)
        finally:
            done.set()
        sender.result()
    calve.wait_for_rows(table, count)
    worker.terminate()
    calve.call("migrate", table.name)

    assert [record_fields(row) for row in agreed_rows(java, table)] == [
        {"id": n, "code": "x", "tier": None} if n % 2 else {"id": n, "code": str(n), "tier": "basic"}
        for n in range(count)
    ]
    for file in table.files():
        stored = pyarrow.parquet.read_table(file, partitioning=None)
        assert "fax" not in stored.column_names or stored["fax"].null_count == len(stored)
