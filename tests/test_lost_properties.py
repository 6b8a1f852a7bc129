"""Another engine removes Calve's table properties: the progress alone, or all of them."""

import pytest

from harness.kafka import numbered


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


def test_a_rebuild_still_knows_of_loaded_rows(calve, topic):
    table = calve.define(topic, keep_raw=True)
    topic.send(numbered(0, 2))
    calve.catch_up()
    (calve.folder / "rows.jsonl").write_text('{"id": 9}\n')
    calve.call("load", table.name, "rows.jsonl")
    strip(table)

    calve.follow_remedy(calve.call("maintain", table.name, expect=1).stderr)
    assert "--allow-gaps" in calve.call("rebuild", table.name, expect=1).stderr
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
