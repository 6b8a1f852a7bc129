"""Tables stay compact and clean, and other engines read the same rows from them throughout."""

import shutil
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pyarrow.parquet
import pytest

from harness.java import agreed_rows
from harness.kafka import numbered
from harness.samples import SAMPLES, sample_records
from harness.table import Filter, open_catalog
from harness.waiting import wait_until

KEEP_NOTHING = {"history": "0s", "keep_tags": "0s", "grace": "0s", "orphan_age": "0s"}


def feed(calve, topic, *batches):
    for batch in batches:
        topic.send(batch)
        calve.catch_up()


@pytest.fixture
def table(calve, topic):
    """Has the ids 0 to 29, in three files."""
    table = calve.define(topic)
    feed(calve, topic, numbered(0, 10), numbered(10, 20), numbered(20, 30))
    return table


def configure(calve, table, **options):
    calve.config["tables"][table.name] |= options


def ids(java, table):
    return sorted(row["id"] for row in agreed_rows(java, table))


def test_a_running_worker_compacts_expires_and_deletes(calve, topic, java):
    upkeep = {"quiet_after": "1s", "history": "2s", "max_snapshots": 5, "keep_tags": "0s", "grace": "1s"}
    table = calve.define(topic, freshness="100ms", maintenance=upkeep)
    worker = calve.start()
    for number in range(30):
        topic.send([{"id": number}, {"id": -number - 1}, b"bad"])
        calve.wait_for_rows(table, 2 * number + 2)

    def is_tidy(each, spared):
        status = calve.upkeep(each)
        return (status["data_files"], status["snapshots"]) == (1, 1) and len(
            each.stored_files() - each.named_files()
        ) <= spared

    # The last file of dead letters stays until the table's next batch takes it off the list.
    wait_until("both tables are tidy", lambda: is_tidy(table, 0) and is_tidy(table.dead_letters, 1))
    assert "failed" not in worker.terminate().stderr
    assert ids(java, table) == list(range(-30, 30))
    assert len(agreed_rows(java, table.dead_letters)) == 30
    status = calve.upkeep(table)
    assert status["snapshots"] == len(table.load().snapshots())
    assert status["bytes"] == table.files()[0].stat().st_size
    assert status["tasks"]["compaction"]["change"].startswith("rewrote")
    assert "LAST MAINTENANCE" in calve.call("status").stdout


def test_a_dry_run_says_what_is_due_and_changes_nothing(calve, topic, table, java):
    before = table.metadata_location(), table.stored_files()
    assert "compaction: would rewrite 3 files" in calve.call("maintain", "--dry-run").stdout
    assert (table.metadata_location(), table.stored_files()) == before

    # As for a table that was made with flags alone.
    calve.config["tables"].clear()
    (calve.folder / "calve.yaml").unlink()
    assert "compaction: rewrote 3 files" in calve.call("maintain").stdout
    assert len(table.files()) == 1
    assert ids(java, table) == list(range(30))
    assert "no table shop.other" in calve.call("maintain", "shop.other", expect=1).stderr


def test_every_type_survives_a_sorted_compaction(calve, topic, java):
    types = {column: sample.type for column, sample in SAMPLES.items()}
    table = calve.define(topic, schema=types, sort_by=["_kafka.offset desc"])
    feed(calve, topic, sample_records(), sample_records())
    before = agreed_rows(java, table)
    calve.call("maintain")

    assert agreed_rows(java, table) == before
    [file] = table.files()
    offsets = [row["offset"] for row in pyarrow.parquet.ParquetFile(file).read()["_kafka"].to_pylist()]
    assert offsets == sorted(offsets, reverse=True)
    assert str(table.load().sort_order()).count("DESC NULLS LAST") == 1


def test_deletes_by_another_engine_are_applied_and_then_dropped(calve, table, java):
    java.delete_by_position(table, Filter("id", "<", 3))
    java.delete_by_equality(table, "id", 25)
    configure(calve, table, maintenance=KEEP_NOTHING)
    calve.call("maintain")

    assert ids(java, table) == [number for number in range(3, 30) if number != 25]
    assert table.summary()["total-delete-files"] == "0"
    assert table.stored_files() == table.named_files()


def test_a_delete_that_a_compaction_overtook_is_refused_and_can_be_redone(calve, table, java):
    read_at = table.snapshot_id()
    calve.call("maintain")
    with pytest.raises(AssertionError, match="missing data files"):
        java.delete_by_position(table, Filter("id", "==", 4), as_read_at=read_at)
    java.delete_by_position(table, Filter("id", "==", 4))
    assert 4 not in ids(java, table)


def test_progress_survives_its_own_expiry_and_tags_keep_their_rows(calve, topic, table, java):
    first = table.load().snapshots()[1].snapshot_id
    table.load().manage_snapshots().create_tag(first, "audit").commit()
    configure(calve, table, maintenance=KEEP_NOTHING)
    calve.call("maintain")
    assert len(table.load().snapshots()) == 2
    assert len(table.load().scan(snapshot_id=first).to_arrow()) == 10

    feed(calve, topic, numbered(30, 35))
    assert ids(java, table) == list(range(35))


def test_orphans_go_and_live_files_with_odd_paths_stay(calve, topic, java):
    table = calve.define(topic, partition_by=["place"], maintenance=KEEP_NOTHING)
    feed(calve, topic, [{"id": n, "place": place} for n, place in enumerate(["07:30", "a b", "5%", "%41"])])
    java.append_copies(table, Filter("id", "==", 1), "id", 4)
    table.load().append(table.scan(Filter("id", "==", 2)).to_arrow())
    live = table.files()[0]
    orphan, note = shutil.copy(live, live.with_name("left-behind.parquet")), live.with_name("README")
    note.write_text("Ours")
    calve.call("maintain")

    assert not orphan.exists()
    assert note.exists()
    assert ids(java, table) == [0, 1, 2, 2, 3, 4]


def test_a_table_in_the_same_folder_stops_orphan_removal(calve, table):
    schema = pa.schema({"id": pa.int64()})
    twin = open_catalog(calve.warehouse).create_table("shop.twin", schema, location=table.load().location())
    twin.append(pa.table({"id": [1]}))
    configure(calve, table, maintenance=KEEP_NOTHING)
    assert "shop.twin also keeps files" in calve.call("maintain", expect=1).stderr

    open_catalog(calve.warehouse).drop_table("shop.twin")
    assert str(twin.metadata.table_uuid) in calve.call("maintain", expect=1).stderr
    assert twin.scan().to_arrow()["id"].to_pylist() == [1]


def test_a_damaged_file_is_named_and_nothing_is_deleted(calve, table):
    victim = table.files()[1]
    victim.write_bytes(victim.read_bytes()[:-20])
    before = table.stored_files()
    configure(calve, table, maintenance=KEEP_NOTHING)
    assert str(victim) in calve.call("maintain", expect=1).stderr
    assert table.stored_files() >= before
    assert str(victim) in calve.call("status").stdout


@pytest.mark.parametrize("is_confined", [False, True])
def test_retention_and_an_archive_at_another_location(calve, topic, java, is_confined):
    if is_confined:
        calve.call("keys", "create", "root", "--grant", "admin:*")
        calve.config |= {"listen": "127.0.0.1:0", "access": {"require_key": True}}

    def aged(days):
        return {"id": days, "at": (datetime.now(UTC) - timedelta(days, hours=1)).isoformat()}

    table = calve.define(topic, partition_by=["month(at)"])
    feed(calve, topic, map(aged, range(0, 200, 10)))
    archive = {"after": "30d", "column": "at", "location": "cold"}
    configure(calve, table, archive=archive, retention={"age": "100d", "column": "at"})
    assert "would move the rows older than 30d" in calve.call("check").stdout
    calve.call("maintain")
    feed(calve, topic, [aged(1), aged(45) | {"late": True}])
    calve.call("maintain", table.name)

    cold = calve.table("shop.events_archive")
    assert ids(java, table) == [0, 1, 10, 20]
    assert ids(java, cold) == [30, 40, 45, 50, 60, 70, 80, 90]
    assert all(file.is_relative_to(calve.folder / "cold") for file in cold.files())
    assert not java.misplaced_rows(cold)


def test_retention_reaches_an_archives_former_location_and_a_former_archive(calve, topic):
    def archive(year, **options):
        feed(calve, topic, [{"id": year, "at": f"{year}-01-01T00:00:00Z"}])
        configure(calve, table, archive={"after": "30d", "column": "at", **options})
        calve.call("maintain")

    table = calve.define(topic)
    archive(2001, location="cold1")
    archive(2002, location="cold2")
    archive(2003, table="shop.second")
    assert [len(list((calve.folder / name).rglob("*.parquet"))) > 0 for name in ("cold1", "cold2")] == [
        True,
        True,
    ]
    options = {"retention": {"age": "100d", "column": "at"}, "maintenance": KEEP_NOTHING}
    calve.config["tables"]["shop.events_archive"] = options
    for _ in range(2):
        calve.call("maintain", "shop.events_archive")
    assert list(calve.folder.glob("cold?/**/*.parquet")) == []


def test_an_archive_from_before_a_rebuild_keeps_its_values(calve, topic):
    def archive(expect=0, **options):
        calve.define(topic, keep_raw=True, archive={"after": "30d", "column": "at", **options})
        return calve.call("maintain", expect=expect).stderr

    def send(number):
        table = calve.define(topic, keep_raw=True)
        feed(calve, topic, [{"id": number, "at": "2001-01-01T00:00:00Z"}])
        return table

    send(0)
    archive()
    calve.call("rebuild", send(1).name, "--allow-gaps")
    assert "name a new archive" in archive(expect=1)
    archive(table="shop.second")
    send(2)
    assert "name a new archive" in archive(expect=1)
    archive(table="shop.second")
    assert [calve.table(name).ids() for name in ("shop.events_archive", "shop.second")] == [[0], [1, 2]]


def test_a_new_layout_reaches_old_data_on_request(calve, topic, table, java):
    configure(calve, table, partition_by=["truncate(20, id)"], sort_by=["id desc"])
    feed(calve, topic, numbered(30, 45))
    calve.call("maintain")
    assert {task.file.spec_id for task in table.scan().plan_files()} == {1, 2}

    calve.call("maintain", "--rewrite")
    in_files = [pyarrow.parquet.ParquetFile(file).read()["id"].to_pylist() for file in table.files()]
    assert sorted(in_files) == [[*range(19, -1, -1)], [*range(39, 19, -1)], [*range(44, 39, -1)]]
    assert not java.misplaced_rows(table)
    assert ids(java, table) == list(range(45))


def test_a_table_that_others_write_loses_nothing_until_that_is_allowed(calve, java):
    catalog = open_catalog(calve.warehouse, create=True)
    catalog.create_namespace("theirs")
    properties = {"history.expire.max-snapshot-age-ms": "1", "history.expire.min-snapshots-to-keep": "2"}
    written = catalog.create_table("theirs.t", pa.schema({"id": pa.int64()}), properties=properties)
    for number in range(5):
        written.append(pa.table({"id": [number]}))
    table = calve.table("theirs.t")
    before = table.stored_files()
    calve.config = {"tables": {table.name: {"maintenance": {"quiet_after": "0s", "grace": "0s"}}}}
    assert "no snapshot expires" in calve.call("check").stdout
    calve.catch_up()
    assert len(table.files()) == 1
    assert table.stored_files() >= before
    assert "calve.progress" not in table.load().properties

    calve.config["tables"][table.name]["maintenance"]["delete"] = True
    calve.catch_up()
    assert len(table.load().snapshots()) == 2
    assert ids(java, table) == list(range(5))


def test_an_old_format_version_is_refused_by_name(calve):
    catalog = open_catalog(calve.warehouse, create=True)
    catalog.create_namespace("theirs")
    catalog.create_table("theirs.t", pa.schema({"id": pa.int64()}), properties={"format-version": "1"})
    assert "format version 1" in calve.call("maintain", "theirs.t", expect=1).stderr


def test_check_says_how_long_the_history_will_be(calve, topic):
    calve.define(topic, freshness="1s")
    assert "24h or 1,000 snapshots, whichever is less; about 10m" in calve.call("check").stdout
