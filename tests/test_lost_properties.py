"""Another engine removes Calve's table properties: the progress alone, or all of them."""

import pytest

from harness.kafka import numbered
from harness.keyed import delete, put


def strip(table, prefix="calve."):
    loaded = table.load()
    keys = [key for key in loaded.properties if key.startswith(prefix)]
    loaded.transaction().remove_properties(*keys).commit_transaction()


def test_a_keyed_table_keeps_its_key_and_its_deletes(calve, topic):
    table = calve.define(
        topic, mode="upsert", key=["id"], order_by="v", delete_when={"column": "op", "equals": "d"}
    )
    topic.send([{"id": 1, "v": 1, "op": "u"}, {"id": 2, "v": 1, "op": "u"}, {"id": 1, "v": 5, "op": "d"}])
    calve.catch_up()
    strip(table)

    calve.set_offsets(table, "history")
    topic.send([{"id": 1, "v": 2, "op": "u"}, {"id": 2, "v": 2, "op": "u"}])
    calve.catch_up()
    assert table.records() == [{"id": 2, "v": 2, "op": "u"}]


def test_a_rollback_beside_it_takes_its_deletes_back(calve, topic, java):
    table = calve.define(topic, mode="upsert", order_by="v")
    topic.send([put(1, v=1)])
    calve.catch_up()
    earlier = table.snapshot_id()
    topic.send([put(1, v=2), put(1, v=3), delete(1)])
    calve.catch_up()
    java.roll_back(table, earlier)
    strip(table)

    calve.set_offsets(table, "history")
    calve.set_offsets(table, "latest")
    table.load().delete()
    topic.send([put(1, v=2)])
    calve.catch_up()
    assert table.records() == [{"id": 1, "v": 2}]


def test_a_rollback_beside_it_keeps_a_letter_from_landing_twice(calve, topic, java):
    table = calve.define(topic, max_record_size="1KiB", dead_letter_limit="100%")
    topic.send([{"id": 0}])
    calve.catch_up()
    earlier = table.snapshot_id()
    topic.send([{"id": 1, "text": "x" * 2000}])
    calve.catch_up()
    java.roll_back(table, earlier)
    strip(table)

    calve.define(topic)
    calve.set_offsets(table, "history")
    calve.call("dlq", "retry", table.name)
    calve.catch_up()
    assert table.ids() == [0, 1]


def test_a_routed_table_gets_no_retried_row_twice(calve, topic):
    route = calve.route(topic, by={"field": "kind"})
    topic.send([{"id": 0, "kind": "click"}, {"id": 1, "type": "click"}])
    calve.catch_up()
    calve.route(topic, by={"field": "type"})
    calve.call("dlq", "retry", route.name)
    clicks = calve.table("shop.events_click")
    strip(clicks, "calve.progress")

    assert "unchanged" in calve.set_offsets(clicks, "history")
    topic.send([{"id": 2, "type": "click"}])
    calve.catch_up()
    assert clicks.ids() == [0, 1, 2]


@pytest.mark.parametrize("is_route_stripped", [False, True])
def test_a_routed_table_that_goes_back_reads_again(calve, topic, is_route_stripped):
    route = calve.route(topic, by={"field": "kind"})
    clicks = calve.table("shop.events_click")
    topic.send([{"id": 0, "kind": "click"}])
    calve.catch_up()
    earlier = clicks.snapshot_id()
    topic.send([{"id": 1, "kind": "click"}])
    calve.catch_up()

    if is_route_stripped:
        strip(route, "calve.progress")
        rollback = ("rollback", clicks.name, "--to", earlier, "--reread")
        calve.follow_remedy(calve.call(*rollback, expect=1).stderr)
        calve.call(*rollback)
    else:
        clicks.load().manage_snapshots().rollback_to_snapshot(earlier).commit()
        strip(clicks, "calve.progress")
        assert "none -> 1: restored from the table's history" in calve.set_offsets(clicks, "history")
    calve.catch_up()
    assert clicks.ids() == [0, 1]


def test_the_remedy_finds_the_topic_of_a_pattern_or_of_a_table_that_no_file_lists(calve, topic):
    calve.route(None, topic_pattern=f"({topic.name})", table="shop.t{1}")
    topic.send(numbered(0, 2))
    calve.catch_up()
    table = calve.table(f"shop.t{topic.name}")
    for _ in ("by the pattern", "by no file"):
        strip(table, "calve.progress")
        assert "2 -> 2: unchanged" in calve.set_offsets(table, "history")
        calve.config.pop("routes", None)


def test_a_table_with_no_topic_names_a_remedy_of_its_own(calve):
    table = calve.table("shop.loaded")
    load = ("load", table.name, "rows.jsonl")
    (calve.folder / "rows.jsonl").write_text('{"id": 1, "Unit Price": 5}\n')
    calve.call(*load)
    columns = table.load().schema().column_names
    strip(table)

    (calve.folder / "rows.jsonl").write_text('{"id": 2, "Unit Price": 6, "Unit Name": "each"}\n')
    calve.follow_remedy(calve.call(*load, expect=1).stderr)
    assert table.load().schema().column_names == columns
    calve.call(*load)
    assert table.ids() == [1, 2]
    assert len(table.load().schema().column_names) == len(columns) + 1


def test_a_rebuild_still_knows_of_loaded_rows(calve, topic):
    table, raw = calve.define(topic), calve.define(topic, "shop.raw", keep_raw=True)
    rebuild = ("rebuild", table.name, "--from", raw.name)
    topic.send(numbered(0, 2))
    calve.catch_up()
    (calve.folder / "rows.jsonl").write_text('{"id": 9}\n')
    calve.call("load", table.name, "rows.jsonl")
    strip(table)

    assert "--to history" in calve.call("maintain", table.name, expect=1).stderr
    calve.follow_remedy(calve.call(*rebuild, expect=1).stderr)
    assert "--allow-gaps" in calve.call(*rebuild, expect=1).stderr
    assert table.ids() == [0, 1, 9]


@pytest.mark.parametrize("is_rebuilt", [False, True])
def test_dead_letters_are_neither_lost_nor_doubled(calve, topic, is_rebuilt):
    table = calve.define(topic, keep_raw=True)
    topic.send(numbered(0, 2))
    calve.catch_up()
    if is_rebuilt:
        calve.call("rebuild", table.name)
    topic.send([b"?", b"??"])
    calve.catch_up()
    strip(table.dead_letters)

    topic.send([b"???"])
    calve.catch_up()
    assert sorted(row["value"] for row in table.dead_letters.rows()) == [b"?", b"??", b"???"]


def test_an_erasure_names_a_table_that_it_cannot_trace(calve, topic):
    table, other = calve.define(topic), calve.define(topic, "shop.other")
    topic.send(numbered(0, 3))
    calve.catch_up()
    strip(other, "calve.progress")

    erase = ("erase", table.name, "--where", "id = 1", "--yes")
    assert "shop.other, which may have copies" in calve.call(*erase).stdout
    calve.set_offsets(other, "history")
    calve.call(*erase)
    assert (table.ids(), other.ids()) == ([0, 2], [0, 2])
