"""Tables that are renamed, or that take the name of another."""

from harness.delta import read_delta
from harness.kafka import numbered
from harness.remains import files_with
from harness.table import open_catalog

LONG_AGO = "2020-01-01T00:00:00Z"


def rename(calve, old, new):
    open_catalog(calve.warehouse).rename_table(old, new)
    if old in calve.config["tables"]:
        calve.config["tables"][new] = calve.config["tables"].pop(old)


def renamed_with_an_archive_and_a_letter(calve, topic):
    archive = {"after": "1h", "column": "at", "table": "shop.cold"}
    calve.define(topic, "shop.old", archive=archive, columns={"at": "timestamptz"})
    topic.send([{"id": 1, "who": "aa.ada", "at": LONG_AGO}, b'{"who": "aa.ada"'])
    calve.catch_up()
    calve.call("maintain")
    assert calve.table("shop.cold").ids() == [1]
    rename(calve, "shop.old", "shop.new")
    rename(calve, "shop.old_dlq", "shop.new_dlq")


def test_an_archive_and_dead_letters_are_maintained_after_their_table_is_renamed(calve, topic):
    renamed_with_an_archive_and_a_letter(calve, topic)
    calve.config["tables"]["shop.new"]["retention"] = {"age": "10d", "column": "at"}
    calve.call("maintain")
    assert calve.table("shop.cold").ids() == []
    assert calve.table("shop.new_dlq").load().properties["calve.fed-by"] == "shop.new"


def test_an_erasure_reaches_them_before_any_maintenance(calve, topic):
    renamed_with_an_archive_and_a_letter(calve, topic)
    calve.call("erase", "shop.new", "--where", "who = 'aa.ada'", "--yes")
    assert files_with(calve.warehouse, "aa.ada") == []


def test_a_rebuilt_table_that_takes_a_name_leaves_the_dead_letters_there(calve, kafka, topic):
    other = kafka.create_topic()
    calve.define(topic, "shop.events")
    calve.define(other, "shop.next", keep_raw=True)
    topic.send([b"{"])
    other.send(numbered(0, 1))
    calve.catch_up()
    calve.call("rebuild", "shop.next")
    rename(calve, "shop.events", "shop.former")
    rename(calve, "shop.next", "shop.events")
    del calve.config["tables"]["shop.former"]
    calve.set_offsets(calve.table("shop.events"), "current")
    other.send([b"["])
    calve.catch_up()
    assert len(calve.table("shop.events_dlq").rows()) == 2


def test_a_rebuild_replaces_the_dead_letters_of_an_earlier_table_of_its_name(calve, topic):
    calve.define(topic, "shop.bronze", keep_raw=True)
    table = calve.define(topic)
    topic.send([{"id": 0}, b"{"])
    calve.catch_up()
    rename(calve, table.name, "shop.former")
    calve.config["tables"][table.name] = calve.config["tables"].pop("shop.former")
    calve.set_offsets(table, "latest")
    calve.call("rebuild", table.name)
    assert (table.ids(), len(calve.table("shop.events_dlq").rows())) == ([0], 1)


def test_a_registered_copy_does_not_get_the_archive(calve, topic):
    renamed_with_an_archive_and_a_letter(calve, topic)
    catalog = open_catalog(calve.warehouse)
    catalog.register_table("shop.old", calve.table("shop.new").metadata_location())
    calve.config["tables"]["shop.new"]["retention"] = {"age": "10d", "column": "at"}
    assert "registered from the metadata" in calve.call("maintain", expect=1).stderr
    assert calve.table("shop.cold").ids() == [1]


def test_a_registered_copy_is_not_published_to_the_log_that_it_shares(calve, topic):
    table = calve.define(topic, publish=["delta"])
    topic.send(numbered(0, 1))
    calve.catch_up()
    catalog = open_catalog(calve.warehouse)
    copy = catalog.register_table("shop.copy", table.metadata_location())
    topic.send(numbered(1, 2))
    calve.catch_up()
    calve.config["tables"] = {"shop.copy": {"publish": ["delta"]}}
    assert "registered from the metadata" in calve.call("maintain", "shop.copy", expect=1).stderr
    assert [row["id"] for row in read_delta(copy.location())] == [0, 1]
    assert calve.table("shop.copy").metadata_location() == copy.metadata_location


def test_a_registered_copy_gets_no_records_from_a_topic(calve, topic):
    table = calve.define(topic)
    topic.send(numbered(0, 1))
    calve.catch_up()
    copy = open_catalog(calve.warehouse).register_table("shop.copy", table.metadata_location())
    calve.define(topic, "shop.copy")
    topic.send(numbered(1, 2))
    assert "registered from the metadata" in calve.catch_up(expect=1).stderr
    assert table.ids() == [0, 1]
    assert calve.table("shop.copy").metadata_location() == copy.metadata_location


def test_dead_letters_that_were_changed_and_set_aside_stop_no_erasure(calve, topic):
    renamed_with_an_archive_and_a_letter(calve, topic)
    rename(calve, "shop.new_dlq", "shop.saved")
    calve.table("shop.saved").load().update_schema().rename_column("value", "bytes").commit()
    report = calve.call("erase", "shop.new", "--where", "who = 'aa.ada'", "--yes").stdout
    assert "shop.saved: it has no column 'who'" in report
    assert calve.table("shop.cold").ids() == []
