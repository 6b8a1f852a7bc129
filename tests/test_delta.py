"""`publish: [delta]`, read by delta-rs. tests/interop has the other readers."""

import json
import os
import shutil
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet
from deltalake import write_deltalake
from pyiceberg.types import LongType

from harness.api import Api
from harness.calve import IMPATIENT
from harness.delta import open_delta, read_delta
from harness.kafka import numbered
from harness.lake import make_key
from harness.published import publish_every_kind, sql_for
from harness.table import local_path, open_catalog, record_fields
from harness.waiting import wait_until
from harness.web import call


def location(table):
    return table.load().location()


def log_of(table):
    return local_path(location(table)) / "_delta_log"


def delta_ids(table, **options):
    return sorted(row["id"] for row in read_delta(location(table), **options))


def wait_for_ids(table, ids):
    wait_until(f"{table.name} exists", table.metadata_location)
    wait_until("it has a log", lambda: any(log_of(table).glob("*.json")))
    wait_until(f"Delta has {ids}", lambda: [row.get("id") for row in read_delta(location(table))] == ids)


def delta_status(calve, table):
    tables = json.loads(calve.call("status", "--json").stdout)["delta"]
    return next((each for each in tables if each["name"] == table.name), None)


def test_delta_rs_reads_what_iceberg_has(calve):
    protocols = {}
    for table in publish_every_kind(calve):
        assert read_delta(table.location) == table.rows, table.kind
        for where, rows in table.cases():
            assert read_delta(table.location, sql_for(where)) == rows, (table.kind, where)
        protocol = open_delta(table.location).protocol()
        protocols[table.kind] = protocol.reader_features or protocol.min_reader_version
    vectors = ["deletionVectors"]
    assert protocols == {
        "append": 1,
        "partitioned": 1,
        "compacted": 1,
        "evolved": 2,
        "keyed": vectors,
        "keyed_v3": vectors,
    }


def test_a_row_within_a_millisecond_is_found_before_and_after_a_checkpoint(calve, topic):
    table = calve.define(topic, publish="delta", properties={"delta.checkpointInterval": "1"})
    later = "at > timestamp '2026-01-05 09:00:00.000200+00:00'"
    topic.send([{"id": 1, "at": "2026-01-05T09:00:00.000400Z"}])
    calve.catch_up()
    assert delta_ids(table, where=later) == [1]
    topic.send([{"id": 2, "at": "2026-01-05T08:00:00Z"}])
    calve.catch_up()
    assert (log_of(table) / "_last_checkpoint").exists()
    assert delta_ids(table, where=later) == [1]
    assert read_delta(location(table), later)[0]["at"] == datetime(2026, 1, 5, 9, 0, 0, 400, UTC)


def test_an_overdue_checkpoint_is_written_after_a_restart(calve, topic):
    table = calve.define(topic, publish="delta", properties={"delta.checkpointInterval": "1"})
    for number in range(2):
        topic.send([{"id": number}])
        calve.catch_up()
    # As a kill while the checkpoint was being written leaves the folder.
    last = max(log_of(table).glob("*.checkpoint.parquet"))
    (log_of(table) / ".tmp-cut-short").write_bytes(last.read_bytes()[:100])
    for path in (last, log_of(table) / "_last_checkpoint"):
        path.unlink()
    assert delta_ids(table) == [0, 1]

    calve.catch_up()
    assert json.loads((log_of(table) / "_last_checkpoint").read_text())["version"] == int(last.name[:20])
    for path in log_of(table).iterdir():
        if path.name[:20].isdigit() and path.name[:20] < last.name[:20]:
            path.unlink()
    assert delta_ids(table) == [0, 1]


def test_it_is_turned_on_for_an_old_table_and_off_again(calve, topic):
    table = calve.define(topic)
    topic.send([*numbered(0, 3), b"not JSON"])
    calve.catch_up()
    assert delta_status(calve, table) is None
    calve.define(topic, publish=["delta"])
    assert f"would be published to Delta at {location(table)}" in calve.call("check").stdout
    assert delta_status(calve, table)["state"] == "behind"
    calve.catch_up()
    assert delta_ids(table) == [0, 1, 2]
    assert not log_of(table.dead_letters).exists()
    status = delta_status(calve, table)
    assert (status["state"], status["snapshot_id"], status["lag_seconds"]) == (
        "current",
        table.snapshot_id(),
        0,
    )

    calve.define(topic)
    topic.send(numbered(3, 4))
    calve.catch_up()
    assert delta_ids(table) == [0, 1, 2]
    assert "no longer kept up" in calve.call("status").stdout
    shutil.rmtree(log_of(table))
    assert "removed the tag calve-delta" in calve.call("maintain").stdout


def test_another_writers_commit_stops_only_publishing(calve, topic):
    table = calve.define(topic, publish=["delta"])
    api = Api(calve)
    topic.send(numbered(0, 1))
    wait_for_ids(table, [0])
    rows = pa.table({"id": [99]})
    write_deltalake(location(table), rows, mode="append", schema_mode="merge")

    topic.send(numbered(1, 2))
    calve.wait_for_rows(table, 2)
    api.worker.wait_until("it says why", lambda: "was written by delta-rs" in api.worker.stderr)
    status = delta_status(calve, table)
    assert status["state"] == "stopped"
    calve.wait_for_status(table, state="running")
    assert status["lag_versions"] > 0
    assert f"delete the folder {location(table)}/_delta_log" in status["message"]
    stopped = f'calve_delta_stopped{{table="{table.name}"}} 1'
    wait_until("metrics say so", lambda: stopped in call("GET", f"{api.url}/metrics").body.decode())
    assert "must not write" in calve.call("check", expect=1).stdout

    log_of(table).rename(calve.folder / "old-log")
    wait_for_ids(table, [0, 1])


def test_metrics_show_the_lag_to_those_who_may_read_the_table(calve, topic):
    table = calve.define(topic, publish=["delta"])
    keys = {name: make_key(calve, name, f"read:{name}.*") for name in ("shop", "other")}
    url = f"{Api(calve).url}/metrics"
    wait_until(f"{table.name} exists", table.metadata_location)

    def seen_by(name):
        return call("GET", url, headers={"authorization": f"Bearer {keys[name]}"}).body.decode()

    wait_until(
        "it is current", lambda: f'calve_delta_lag_seconds{{table="{table.name}"}} 0\n' in seen_by("shop")
    )
    assert table.name not in seen_by("other")


def test_several_workers_keep_one_log_in_icebergs_order(calve, kafka):
    topic = kafka.create_topic(4)
    calve.set_kafka_properties(IMPATIENT)
    # With no maintenance there is no lease, so all of them publish.
    table = calve.define(topic, publish=["delta"], maintenance=False, freshness="100ms")
    workers = [calve.start() for _ in range(3)]
    calve.wait_for_members(calve.group(table), 3)
    for start in range(0, 120, 8):
        topic.send(numbered(start, start + 8))
        calve.wait_for_rows(table, start + 1)
    workers[0].kill()
    calve.wait_for_rows(table, 120)
    wait_until("Delta has them all", lambda: delta_status(calve, table)["state"] == "current")

    assert delta_ids(table) == list(range(120))
    entries = [json.loads(path.read_text().split("\n")[0]) for path in sorted(log_of(table).glob("*.json"))]
    shown = list(dict.fromkeys(entry["commitInfo"]["calve"].get("snapshotId") for entry in entries))
    snapshots = [None, *(snapshot.snapshot_id for snapshot in table.load().snapshots())]
    assert shown == snapshots[-len(shown) :]


def test_commands_and_other_engines_are_followed(calve):
    calve.config["defaults"]["publish"] = ["delta"]
    calve.config["models"] = {"shop.total": "select sum(id)::bigint as id from shop.prices"}
    table = calve.table("shop.prices")
    for name, text in (("first.csv", "id\n1\n2\n"), ("second.csv", "id\n5\n")):
        (calve.folder / name).write_text(text)
    calve.call("load", table.name, "first.csv")
    assert delta_ids(table) == [1, 2]
    first = table.snapshot_id()
    without_the_file = ["-c", "/dev/null", "--warehouse", calve.warehouse]
    calve.call("load", table.name, "second.csv", "--mode", "replace", *without_the_file)
    assert (delta_ids(table), delta_ids(table, version=0)) == ([5], [1, 2])
    calve.call("rollback", table.name, "--to", first)
    assert (delta_ids(table), delta_status(calve, table)["state"]) == ([1, 2], "current")

    calve.start()
    wait_for_ids(calve.table("shop.total"), [3])
    table.load().delete("id = 1")
    wait_for_ids(table, [2])
    wait_for_ids(calve.table("shop.total"), [2])


def test_types_that_delta_lacks_are_mapped_and_announced(calve, topic):
    schema = {"id": "uuid", "opens": "time", "code": "fixed(2)", "local": "timestamp"}
    table = calve.define(topic, publish=["delta"], schema=schema)
    sent = {"id": "00112233-4455-6677-8899-aabbccddeeff", "opens": "00:00:01", "code": "AP8="}
    topic.send([{**sent, "local": "2026-01-05T09:00:00.000400"}])
    report = calve.call("check").stdout
    for note in ("no uuid, so its readers get id as binary", "no time, so its readers get opens as long"):
        assert note in report
    calve.catch_up()

    [row] = read_delta(location(table), "local > timestamp '2026-01-05 09:00:00.000200'")
    assert record_fields(row) == {
        "id": bytes.fromhex(sent["id"].replace("-", "")),
        "opens": 1_000_000,
        "code": b"\x00\xff",
        "local": datetime(2026, 1, 5, 9, 0, 0, 400),  # noqa: DTZ001
    }
    assert delta_status(calve, table)["reader_features"] == ["timestampNtz"]


def test_check_refuses_columns_that_delta_cannot_tell_apart(calve):
    catalog = open_catalog(calve.warehouse, create=True)
    catalog.create_namespace("shop")
    catalog.create_table("shop.theirs", pa.schema({"id": pa.int64(), "ID": pa.int64()}))
    calve.config["tables"]["shop.theirs"] = {"publish": ["delta"]}
    assert "cannot tell the columns id and ID apart" in calve.call("check", expect=1).stdout


def test_files_without_field_ids_are_published_until_a_column_is_renamed(calve):
    catalog = open_catalog(calve.warehouse, create=True)
    catalog.create_namespace("shop")
    rows, file = pa.table({"id": [1], "name": ["a"]}), calve.folder / "imported.parquet"
    pa.parquet.write_table(rows, file)
    catalog.create_table("shop.theirs", rows.schema).add_files([f"file://{file}"])
    calve.config["tables"]["shop.theirs"] = {"publish": ["delta"]}
    table = calve.table("shop.theirs")
    calve.catch_up()
    assert read_delta(location(table)) == rows.to_pylist()

    with table.load().update_schema() as schema:
        schema.rename_column("name", "title")
    assert "imported.parquet: it has no field ids" in calve.catch_up(expect=1).stderr
    assert read_delta(location(table)) == rows.to_pylist()


def test_the_log_leaps_the_snapshots_that_it_could_not_hold_once_that_is_mended(calve, topic):
    table = calve.define(topic, publish=["delta"])
    topic.send(numbered(0, 1))
    calve.catch_up()
    with table.load().update_schema() as schema:
        schema.add_column("ID", LongType())
    topic.send(numbered(1, 2))
    assert "apart; rename one" in calve.catch_up(expect=1).stderr

    with table.load().update_schema() as schema:
        schema.rename_column("ID", "other_id")
    calve.catch_up()
    assert (delta_ids(table), delta_status(calve, table)["state"]) == ([0, 1], "current")


def test_vacuum_at_its_default_leaves_icebergs_files(calve, topic):
    table = calve.define(topic, publish=["delta"])
    topic.send(numbered(0, 2))
    calve.catch_up()
    for path in local_path(location(table)).rglob("*"):
        os.utime(path, (1.7e9, 1.7e9))
    delta = open_delta(location(table))
    assert delta.vacuum(dry_run=True, full=True) == []
    assert delta.vacuum(168, dry_run=True, full=True, enforce_retention_duration=False) != []
