"""What other engines do to a table behind Calve's back, and the remedies that its errors then name."""

import shutil

import pyarrow as pa
import pytest
from pyiceberg.table.update import RemoveSnapshotRefUpdate, SetLocationUpdate

from harness.api import Api
from harness.delta import read_delta
from harness.kafka import Record, numbered
from harness.table import local_path, open_catalog


def load(calve, table, *lines, expect=0):
    (calve.folder / "rows.jsonl").write_text("".join(f"{line}\n" for line in lines))
    return calve.call("load", table.name, "rows.jsonl", expect=expect)


def roll_back(table):
    table.manage_snapshots().rollback_to_snapshot(table.current_snapshot().parent_snapshot_id).commit()


def remove_progress(table):
    table.transaction().remove_properties("calve.progress").commit_transaction()


def remove_main(table):
    table.catalog.commit_table(table, (), (RemoveSnapshotRefUpdate(ref_name="main"),))


@pytest.mark.parametrize("told_by", ["load", "maintain"])
@pytest.mark.parametrize(
    ("change", "ids"), [(roll_back, [1]), (remove_progress, [1, 2]), (remove_main, [1, 2])]
)
def test_the_remedy_for_a_table_without_a_topic_works(calve, change, ids, told_by):
    table = calve.table("shop.loaded")
    for number in (1, 2):
        load(calve, table, f'{{"id": {number}}}')
    change(table.load())
    if told_by == "load":
        calve.follow_remedy(load(calve, table, '{"id": 3}', expect=1).stderr)
    else:
        calve.follow_remedy(calve.call("maintain", table.name, expect=1).stderr)
    load(calve, table, '{"id": 3}')
    calve.call("maintain", table.name)
    assert table.ids() == [*ids, 3]


def test_a_registered_copy_is_left_alone_but_a_renamed_table_is_not(calve):
    table = calve.table("shop.loaded")
    for number in range(2):
        load(calve, table, f'{{"id": {number}}}')
    catalog = open_catalog(calve.warehouse)
    copy = catalog.register_table("shop.copy", table.metadata_location())
    assert "registered from the metadata of shop.loaded" in calve.call("maintain", expect=1).stderr
    refused = load(calve, calve.table("shop.copy"), '{"id": 2}', expect=1)
    assert "registered from the metadata of shop.loaded" in refused.stderr
    assert copy.metadata_location == calve.table("shop.copy").metadata_location()

    catalog.drop_table("shop.copy")
    catalog.rename_table(table.name, "shop.renamed")
    calve.call("maintain", "shop.renamed")
    assert calve.table("shop.renamed").ids() == [0, 1]


def archive_some(calve, moves):
    """The table, and its archive's metadata after each move."""
    calve.config["tables"]["shop.visits"] = {
        "archive": {"after": "1h", "column": "at"},
        "columns": {"at": "timestamptz"},
    }
    table, versions = calve.table("shop.visits"), []
    for number in range(moves):
        load(calve, table, f'{{"id": {number}, "at": "2020-01-01T00:00:00Z"}}')
        calve.call("maintain", table.name)
        versions.append(calve.table("shop.visits_archive").metadata_location())
    return table, versions


@pytest.mark.parametrize("is_configured", [False, True])
def test_a_move_that_was_cut_short_ends_in_the_renamed_archive(calve, is_configured):
    table, versions = archive_some(calve, 2)
    # As if the second move had not come to its second commit.
    catalog = open_catalog(calve.warehouse)
    catalog.drop_table("shop.visits_archive")
    catalog.register_table("shop.cold", versions[0])
    if is_configured:
        calve.config["tables"][table.name]["archive"]["table"] = "shop.cold"

    for _ in range(2):
        calve.call("maintain", table.name)
        assert (table.ids(), calve.table("shop.cold").ids()) == ([], [0, 1])


def test_a_move_is_not_given_up_while_its_files_are_away(calve):
    table, versions = archive_some(calve, 2)
    archive, catalog = calve.table("shop.visits_archive"), open_catalog(calve.warehouse)
    catalog.drop_table(archive.name)
    catalog.register_table(archive.name, versions[0])
    data = local_path(archive.load().location()) / "data"

    away = data.rename(calve.folder / "away")
    calve.call("maintain", table.name, expect=1)
    shutil.copytree(away, data, dirs_exist_ok=True)
    calve.call("maintain", table.name)
    assert archive.ids() == [0, 1]


def test_moves_that_an_archive_has_lost_are_reported(calve):
    table, versions = archive_some(calve, 3)
    catalog = open_catalog(calve.warehouse)
    catalog.drop_table("shop.visits_archive")
    catalog.register_table("shop.visits_archive", versions[0])
    assert "has lost the rows of 1 earlier move" in calve.call("maintain", table.name).stdout


def test_idempotency_keys_go_with_a_table_to_its_new_location(calve):
    table, api = calve.table("shop.posted"), Api(calve)
    api.post(table.name, {"id": 1}, idempotency_key="1")
    before = table.load()
    old, new = local_path(before.location()), calve.warehouse / "moved"
    before.catalog.commit_table(before, (), (SetLocationUpdate(location=str(new)),))
    assert b"copy the folder _idempotency" in api.post(table.name, {"id": 1}, idempotency_key="1").body

    shutil.copytree(old / "_idempotency", new / "_idempotency", dirs_exist_ok=True)
    for number in (1, 2):
        api.post(table.name, {"id": number}, idempotency_key=str(number))
    assert table.ids() == [1, 2]


def test_a_table_that_is_registered_from_older_metadata_keeps_its_next_dead_letters(calve, topic):
    table = calve.define(topic, dead_letter_limit="100%")
    topic.send(numbered(0, 1))
    calve.catch_up()
    older = table.metadata_location()
    for _ in range(3):
        topic.send([b"early"])
        calve.catch_up()
    catalog = open_catalog(calve.warehouse)
    catalog.drop_table(table.name)
    catalog.register_table(table.name, older)

    topic.send([b"late"])
    calve.catch_up()
    assert [row["value"] for row in table.dead_letters.rows()].count(b"late") == 1


@pytest.mark.parametrize("is_routed", [False, True])
def test_a_retried_letter_does_not_return_with_a_new_dead_letter_table(calve, topic, is_routed):
    topic.send([{"kind": "a", "id": 0}, {"type": "a", "id": 1, "padding": "x" * 2000}])
    if is_routed:
        origin, table = calve.route(topic, by={"field": "kind"}), calve.table("shop.events_a")
        calve.catch_up()
        calve.route(topic, by={"field": "type"})
    else:
        origin = table = calve.define(topic, max_record_size="1KiB")
        calve.catch_up()
        calve.define(topic)
    calve.call("dlq", "retry", origin.name)
    open_catalog(calve.warehouse).drop_table(origin.dead_letters.name)
    calve.call("dlq", "retry", origin.name)
    assert table.ids() == [0, 1]


@pytest.mark.parametrize("change", ["the table is dropped", "the letters are rolled back"])
def test_a_letter_whose_record_has_a_row_does_not_land(calve, topic, change):
    table = calve.define(topic, max_record_size="1KiB")
    topic.send([{"id": 0}, {"id": 1, "padding": "x" * 2000}])
    calve.catch_up()
    calve.define(topic)
    if change == "the table is dropped":
        open_catalog(calve.warehouse).drop_table(table.name)
        calve.set_offsets(table, "earliest")
        calve.catch_up()
    else:
        calve.call("dlq", "retry", table.name)
        roll_back(table.dead_letters.load())
    assert table.dead_letters.count() == 1
    calve.call("dlq", "retry", table.name)
    assert (table.ids(), table.dead_letters.count(), calve.status(table)["dead_letters"]) == ([0, 1], 0, 0)


def test_nor_does_one_that_was_posted(calve):
    tables = calve.config.setdefault("tables", {})
    tables["shop.posted"] = {"schema": {"id": "long"}}
    table, api = calve.table("shop.posted"), Api(calve)
    api.post(table.name, b'{"id":0}\n{"id":1,"note":"new"}\n')
    api.worker.terminate()
    tables["shop.posted"] = {"schema": {"id": "long", "note": "string"}}
    calve.call("dlq", "retry", table.name)
    roll_back(table.dead_letters.load())
    assert table.dead_letters.count() == 1
    calve.call("dlq", "retry", table.name)
    assert (table.ids(), table.dead_letters.count()) == ([0, 1], 0)


@pytest.mark.parametrize("told_by", [("run", "--until-caught-up"), ("maintain", "shop.events")])
@pytest.mark.parametrize("change", ["it is rolled back", "its progress is removed"])
def test_a_route_that_is_changed_without_its_tables_reads_nothing_again(calve, topic, change, told_by):
    route, snapshots = calve.route(topic, by={"field": "kind"}), []
    for number in range(2):
        topic.send([{"kind": "a", "id": number}])
        calve.catch_up()
        snapshots.append(route.snapshot_id())
    if change == "it is rolled back":
        route.load().manage_snapshots().rollback_to_snapshot(snapshots[0]).commit()
        assert "would double" in calve.call("offsets", "set", route.name, "--to", "history", expect=2).stderr
    else:
        remove_progress(route.load())
    calve.follow_remedy(calve.call(*told_by, expect=1).stderr)
    topic.send([{"kind": "a", "id": 2}])
    calve.catch_up()
    assert calve.table("shop.events_a").ids() == [0, 1, 2]


@pytest.mark.parametrize("name", ["shop.events", "shop.events_history"])
def test_a_dropped_table_of_a_pattern_comes_back_as_it_was(calve, topic, name):
    calve.route(
        None, "shop.cdc", topic_pattern=topic.name, table="shop.events", mode="debezium", history=True
    )
    topic.send(
        [Record({"after": {"id": 1}, "source": {"connector": "postgresql", "lsn": 1}, "op": "c"}, b"1")]
    )
    calve.catch_up()
    table = calve.table(name)

    def traits():
        loaded = table.load()
        return table.ids(), [field.name for field in loaded.spec().fields], loaded.properties["calve.route"]

    before = traits()
    table.drop()
    calve.follow_remedy(calve.catch_up(expect=1).stderr)
    calve.catch_up()
    assert traits() == before


def test_rows_that_were_cherry_picked_are_not_read_again(calve, topic, java):
    table, snapshots = calve.define(topic), []
    for number in range(3):
        topic.send(numbered(number, number + 1))
        calve.catch_up()
        snapshots.append(table.snapshot_id())
    java.roll_back(table, snapshots[0])
    java.cherry_pick(table, snapshots[2])
    assert table.ids() == [0, 2]
    assert "cherry-pick" in calve.call("offsets", "set", table.name, "--to", "history", expect=1).stderr

    calve.call("rollback", table.name, "--to", snapshots[0], "--reread")
    calve.catch_up()
    assert table.ids() == [0, 1, 2]


def test_the_delta_log_leaps_a_damaged_file_that_has_left_the_table(calve):
    catalog = open_catalog(calve.warehouse, create=True)
    catalog.create_namespace("shop")
    theirs = catalog.create_table("shop.theirs", pa.schema({"id": pa.int64()}))
    calve.config["tables"]["shop.theirs"] = {"publish": ["delta"]}
    calve.call("maintain")
    theirs.refresh().append(pa.table({"id": [1]}))
    [task] = theirs.scan().plan_files()
    local_path(task.file.file_path).write_text("junk")
    calve.call("maintain", expect=1)

    theirs.refresh().overwrite(pa.table({"id": [2]}))
    calve.call("maintain")
    assert read_delta(theirs.location()) == [{"id": 2}]
