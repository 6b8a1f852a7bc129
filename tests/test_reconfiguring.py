"""Tables that have rows, and are then given other topics or another role."""

import json

import pytest

from harness.kafka import Record, numbered

BY_KIND = {"field": "kind"}


def of_kind(kind, start, stop):
    return [{"kind": kind, "id": number} for number in range(start, stop)]


def forget(calve):
    calve.config |= {"tables": {}, "routes": {}, "models": {}}


def take_over(calve, topic, way, name):
    """The table of one kind leaves the route shop.events."""
    forget(calve)
    if way == "plain":
        calve.define(topic, name, transform=f"select kind, id from records where kind = '{name[-1]}'")
    else:
        overrides = {"shop.events_a": {}, "shop.events_b": {}}
        calve.route(topic, "shop.other", by=BY_KIND, table="shop.events_{value}", overrides=overrides)


def test_a_load_with_an_older_file_does_not_change_a_workers_unit_of_time(calve, topic):
    millis = 1_700_000_000_000
    table = calve.define(topic, columns={"at": "epoch_micros"})
    calve.write_config()
    (calve.folder / "calve.yaml").rename(calve.folder / "old.yaml")
    calve.define(topic, columns={"at": "epoch_millis"})
    calve.start()
    topic.send([{"id": 0, "at": millis}])
    calve.wait_for_rows(table, 1)
    (calve.folder / "rows.jsonl").write_text(json.dumps({"id": 1, "at": millis * 1000}))
    calve.call("load", table.name, "rows.jsonl", "-c", "old.yaml")
    # The worker sees the load when it next commits.
    for number in (2, 3):
        topic.send([{"id": number, "at": millis}])
        calve.wait_for_rows(table, number + 1)
    assert {row["at"].year for row in table.rows()} == {2023}


def test_a_rebuild_does_not_drop_a_topic_that_is_off_the_list(calve, topic, kafka):
    second = kafka.create_topic()
    table = calve.define([topic, second], keep_raw=True)
    topic.send(numbered(0, 1))
    second.send(numbered(1, 2))
    calve.catch_up()
    calve.define(topic, keep_raw=True)
    assert "no longer lists" in calve.call("rebuild", table.name, expect=1).stderr
    calve.call("rebuild", table.name, "--allow-gaps")
    assert table.ids() == [0]


def test_the_history_takes_back_a_topic_that_is_off_the_list(calve, topic, kafka):
    second = kafka.create_topic()
    table, snapshots = calve.define([topic, second]), []
    for number in (0, 2):
        topic.send([{"id": number}])
        second.send([{"id": number + 1}])
        calve.catch_up()
        snapshots.append(table.snapshot_id())
    calve.define(topic)
    table.load().manage_snapshots().rollback_to_snapshot(snapshots[0]).commit()
    calve.follow_remedy(calve.catch_up(expect=1).stderr)
    calve.define([topic, second])
    calve.catch_up()
    assert table.ids() == [0, 1, 2, 3]


@pytest.mark.parametrize("is_routed", [False, True])
def test_the_history_is_refused_where_such_a_topic_cannot_go_back(calve, topic, kafka, is_routed):
    def read(*topics):
        if is_routed:
            calve.route(list(topics), by=BY_KIND)
        else:
            calve.define(list(topics), table.name)

    second, table = kafka.create_topic(), calve.table("shop.events_a")
    read(topic)
    topic.send(of_kind("a", 0, 1))
    calve.catch_up()
    snapshot = table.snapshot_id()
    read(topic, second)
    second.send(of_kind("a", 1, 2))
    calve.catch_up()
    read(topic)
    table.load().manage_snapshots().rollback_to_snapshot(snapshot).commit()
    refused = calve.call("offsets", "set", table.name, "--to", "history", expect=2)
    assert f"rows of the topic {second.name} were undone too" in refused.stderr


def test_a_route_does_not_go_on_from_a_table(calve, topic):
    calve.define(topic)
    topic.send(of_kind("a", 0, 1))
    calve.catch_up()
    forget(calve)
    calve.route(topic, by=BY_KIND)
    assert "give the route another name" in calve.catch_up(expect=1).stderr


def test_a_table_goes_on_from_a_route_only_when_told_to(calve, topic):
    calve.route(topic, by=BY_KIND)
    topic.send(of_kind("a", 0, 1))
    calve.catch_up()
    forget(calve)
    table = calve.define(topic)
    topic.send(of_kind("a", 1, 2))
    assert "remove the table property calve.ledger" in calve.catch_up(expect=1).stderr
    table.load().transaction().remove_properties("calve.ledger").commit_transaction()
    calve.catch_up()
    assert table.ids() == [1]


def test_a_model_and_a_topic_do_not_take_each_others_table(calve, topic):
    def compute():
        forget(calve)
        calve.define(topic)
        calve.config["models"] = {"shop.copy": "select id + 100 as id from shop.events"}

    compute()
    topic.send(numbered(0, 1))
    calve.catch_up()
    forget(calve)
    copy = calve.define(topic, "shop.copy")
    assert "no record of where they came from" in calve.catch_up(expect=1).stderr
    calve.set_offsets(copy, "earliest")
    calve.catch_up()

    compute()
    topic.send(numbered(1, 2))
    assert "a topic has fed the table" in calve.catch_up(expect=1).stderr
    assert copy.ids() == [0, 100]


def test_an_archive_does_not_read_its_rows_again(calve, topic):
    calve.define(topic, columns={"at": "timestamptz"}, archive={"after": "30d", "column": "at"})
    topic.send([{"id": 0, "at": "2020-01-01T00:00:00Z"}])
    calve.catch_up()
    calve.call("maintain")
    forget(calve)
    archive = calve.define(topic, "shop.events_archive")
    assert "no record of where they came from" in calve.catch_up(expect=1).stderr
    assert archive.ids() == [0]


@pytest.mark.parametrize(("way", "sets_offsets"), [("plain", False), ("plain", True), ("route", False)])
def test_a_table_that_leaves_its_route_does_not_read_what_a_retry_gave_it(calve, topic, way, sets_offsets):
    route, table = calve.route(topic, by=BY_KIND, max_tables=1), calve.table("shop.events_b")
    topic.send(of_kind("a", 0, 2) + of_kind("b", 2, 4))
    calve.catch_up()
    calve.route(topic, by=BY_KIND)
    calve.call("dlq", "retry", route.name)
    take_over(calve, topic, way, table.name)
    if sets_offsets:
        calve.set_offsets(table, "current")
    topic.send(of_kind("b", 4, 5))
    calve.catch_up()
    assert table.ids() == [2, 3, 4]


@pytest.mark.parametrize("way", ["stays", "leaves", "leaves first"])
def test_a_letter_beyond_the_place_that_its_route_keeps_lands_once(calve, topic, way):
    def route(field, cast="cast"):
        forget(calve)
        strict = {"on_error": "stop", "transform": f"select id, {cast}(n as int) as n from records"}
        overrides = {"shop.events_a": strict}
        return calve.route(topic, by={"field": field}, overrides=overrides, dead_letter_limit="100%")

    table = calve.table("shop.events_b")
    letters = route("kind").dead_letters
    topic.send([{"kind": "a", "id": 0, "n": "1"}, {"kind": "b", "id": 1}])
    calve.catch_up()
    topic.send([{"kind": "a", "id": 2, "n": "x"}, {"type": "b", "id": 3}])
    calve.catch_up(expect=1)
    route("type", "try_cast")
    if way != "leaves first":
        assert "1 record can be retried once" in calve.call("dlq", "retry", "shop.events").stdout
    if way != "stays":
        forget(calve)
        calve.define(topic, table.name, transform="select id from records where id in (1, 3)")
    calve.catch_up()
    route("type", "try_cast")
    calve.call("dlq", "retry", "shop.events")
    assert (table.ids(), letters.count()) == ([1, 3], 0)


def test_a_retry_of_its_former_route_does_not_keep_a_table_from_reading_again(calve, topic):
    def leave():
        take_over(calve, topic, "plain", table.name)

    table = calve.table("shop.events_b")
    calve.route(topic, by=BY_KIND, dead_letter_limit="100%")
    topic.send([{"type": "b", "id": 0}, *of_kind("b", 1, 3)])
    calve.catch_up()
    leave()
    calve.catch_up()
    calve.set_offsets(table, "2")
    forget(calve)
    calve.route(topic, by={"field": "type"})
    calve.call("dlq", "retry", "shop.events")
    leave()
    calve.catch_up()
    assert table.ids() == [0, 1, 2, 2]


@pytest.mark.parametrize("has_run", [False, True])
def test_a_table_that_has_left_its_route_can_be_set_back(calve, kafka, has_run):
    topic, table = kafka.create_topic(2), calve.table("shop.events_a")
    calve.route(topic, by=BY_KIND)
    topic.send([Record({"kind": "a", "id": 0}, partition=0), Record({"kind": "b", "id": 1}, partition=1)])
    calve.catch_up()
    forget(calve)
    calve.define(topic, table.name)
    if has_run:
        calve.catch_up()
    calve.set_offsets(table, "earliest")
    calve.catch_up()
    assert table.ids() == [0, 0, 1]


def test_a_table_that_has_left_its_route_goes_on_from_a_rebuild(calve, topic):
    table = calve.table("shop.events_a")
    calve.define(topic, "shop.bronze", keep_raw=True)
    topic.send(of_kind("a", 0, 2))
    calve.catch_up()
    forget(calve)
    calve.route(topic, by=BY_KIND)
    topic.send(of_kind("a", 2, 4))
    calve.catch_up()
    take_over(calve, topic, "plain", table.name)
    calve.call("rebuild", table.name, "--from", "shop.bronze", "--allow-gaps")
    calve.catch_up()
    assert table.ids() == [0, 1, 2, 3]


@pytest.mark.parametrize("way", ["plain", "route"])
def test_a_route_that_skips_forward_leaves_a_table_that_is_ahead(calve, topic, way):
    table = calve.table("shop.events_a")
    calve.route(topic, by=BY_KIND)
    topic.send(of_kind("a", 0, 2))
    calve.catch_up()
    take_over(calve, topic, way, table.name)
    topic.send(of_kind("a", 2, 8))
    calve.catch_up()
    topic.delete_before(4)

    forget(calve)
    calve.route(topic, by=BY_KIND, overrides={table.name: {}})
    calve.follow_remedy(calve.catch_up(expect=1).stderr)
    topic.send(of_kind("a", 8, 9))
    calve.catch_up()
    assert table.ids() == list(range(9))
