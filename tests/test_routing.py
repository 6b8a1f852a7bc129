"""Topics to tables that are not known beforehand."""

import pytest
from confluent_kafka.schema_registry import record_subject_name_strategy

from harness.calve import IMPATIENT
from harness.java import agreed_rows
from harness.kafka import Record, unique
from harness.serializers import avro_writer, field, record_of
from harness.table import open_catalog
from harness.waiting import wait_until

OLD_ROWS = {"age": "30d", "column": "at"}


def table_names(calve):
    return sorted(name for _, name in open_catalog(calve.warehouse).list_tables("shop"))


def test_a_field_chooses_the_table_and_each_has_its_own_columns_and_settings(calve, topic, java):
    kinds = ["click", "Page View", "click", "../../etc", None, "third"]
    topic.send({"id": number, "meta": {"kind": kind}, f"of{number}": 1} for number, kind in enumerate(kinds))
    overrides = {"events_click": {"partition_by": ["bucket(2, id)"]}}
    route = calve.route(topic, by={"field": "meta.kind"}, max_tables=2, overrides=overrides)
    calve.catch_up()
    clicks, views = calve.table("shop.events_click"), calve.table("shop.events_page_view")

    assert table_names(calve) == ["events", "events_click", "events_dlq", "events_page_view"]
    assert [row["id"] for row in agreed_rows(java, clicks)] == [0, 2]
    assert list(views.types()) == ["id", "meta", "of1"]
    assert [str(term.transform) for term in clicks.load().spec().fields] == ["bucket[2]"]
    assert [row["error_code"] for row in route.dead_letters.rows()] == [
        "unroutable",
        "unroutable",
        "too_many_tables",
    ]
    assert [(entry["next_offset"], entry["lag"]) for entry in calve.offsets(views)] == [(6, 0)]
    calve.call("wait", views.name, "--through", "1h ago", "--timeout", "5s")
    assert calve.upkeep(views)["data_files"] == 1

    calve.route(topic, by={"field": "meta.kind"}, overrides=overrides)
    assert "shop.events_third: 1 row landed" in calve.call("dlq", "retry", route.name).stdout
    topic.send([{"id": 6, "meta": {"kind": "third"}}])
    calve.catch_up()
    assert calve.table("shop.events_third").ids() == [5, 6]
    assert {"rows": 5, "dead_letters": 2}.items() <= calve.status(route).items()


def test_a_header_or_the_record_type_chooses_the_table(calve, topic, registry):
    by_name = {"subject.name.strategy": record_subject_name_strategy}
    paid = avro_writer(
        registry, topic, record_of(field("id", "long"), field("cents", "long"), name="shop.Paid"), by_name
    )
    sent = avro_writer(registry, topic, record_of(field("id", "long"), name="shop.Sent"), by_name)
    records = [paid({"id": 0, "cents": 5}), sent({"id": 1}), sent({"id": 2})]
    topic.send(
        Record(record.value, headers=[("zone", zone)])
        for record, zone in zip(records, [b"eu", b"eu", b"us"], strict=True)
    )
    calve.route(topic, "shop.types", by="record_type", table="shop.{value}")
    calve.route(topic, "shop.zone", by={"header": "zone"})
    calve.catch_up()

    assert calve.table("shop.paid").records() == [{"id": 0, "cents": 5}]
    assert calve.table("shop.sent").records() == [{"id": 1}, {"id": 2}]
    assert (calve.table("shop.zone_eu").ids(), calve.table("shop.zone_us").ids()) == ([0, 1], [2])


def test_a_table_that_stops_keeps_its_records_while_the_others_go_on(calve, topic):
    topic.send(
        [{"kind": "a", "id": 0}, {"kind": "b", "id": "x"}, {"kind": "b", "id": 2}, {"kind": "a", "id": 3}]
    )
    strict = {"schema": {"kind": "string", "id": "long"}, "on_error": "stop"}
    calve.route(topic, by={"field": "kind"}, overrides={"events_b": strict})
    assert "shop.events_b has not caught up" in calve.catch_up(expect=1).stderr
    first, second = calve.table("shop.events_a"), calve.table("shop.events_b")
    assert (first.ids(), second.count()) == ([0, 3], 0)

    calve.set_offsets(second, 2, "--partition", 0)
    calve.catch_up()
    assert (first.ids(), second.ids()) == ([0, 3], [2])


def test_one_table_is_rolled_back_and_read_again_alone(calve, topic):
    calve.route(topic, by={"field": "kind"})
    first, second = calve.table("shop.events_a"), calve.table("shop.events_b")
    topic.send([{"kind": "a", "id": 0}, {"kind": "b", "id": 1}])
    calve.catch_up()
    earlier = first.snapshot_id()
    topic.send([{"kind": "a", "id": 2}, {"kind": "b", "id": 3}])
    with calve.start() as worker:
        calve.wait_for_rows(first, 2)
        calve.wait_for_status(first, state="running")
        assert (
            "while no worker runs it"
            in calve.call("rollback", first.name, "--to", earlier, "--reread", expect=1).stderr
        )
        worker.terminate()
    unconfigured = ["-c", "/dev/null", "--warehouse", calve.warehouse, "--brokers", calve.cluster.address]
    assert "route" in calve.call("offsets", "set", first.name, "--to", 0, *unconfigured, expect=2).stderr
    calve.call("rollback", first.name, "--to", earlier, "--reread")
    assert first.ids() == [0]
    calve.catch_up()
    assert (first.ids(), second.ids()) == ([0, 2], [1, 3])


def test_a_table_does_not_read_again_under_another_rule(calve, topic):
    def send(*ids):
        topic.send([{"kind": "a", "type": "b" if number == 1 else "a", "id": number} for number in ids])
        calve.catch_up()
        return table.snapshot_id()

    def roll_back(snapshot, expect):
        return calve.call("rollback", table.name, "--to", snapshot, "--reread", expect=expect).stderr

    calve.route(topic, by={"field": "kind"})
    table = calve.table("shop.events_a")
    before_the_change = send(0)
    send(1)
    calve.route(topic, by={"field": "type"})
    assert "another `by` or `table` before offset 2" in roll_back(before_the_change, expect=1)
    after_the_change = send(2)
    send(3)
    assert "another `by` or `table` before offset 2" in roll_back(before_the_change, expect=1)
    roll_back(after_the_change, expect=0)
    calve.catch_up()
    assert table.ids() == [0, 1, 2, 3]


def test_rows_that_a_retry_gave_a_table_pass_verification(calve, topic):
    route = calve.route(topic, by={"field": "kind"}, dead_letter_limit="100%")
    topic.send([{"kind": "b", "id": 0}, {"type": "b", "id": 1}])
    calve.catch_up()
    calve.route(topic, by={"field": "type"})
    calve.call("dlq", "retry", route.name)
    assert calve.table("shop.events_b").ids() == [0, 1]
    assert "compared" in calve.call("verify", "shop.events_b").stdout


def test_a_table_does_not_read_again_what_a_retry_gave_it(calve, topic):
    calve.route(topic, by={"field": "kind"}, max_tables=1)
    table = calve.table("shop.events_b")
    topic.send([{"kind": "a", "id": 0}, {"kind": "b", "id": 1}])
    calve.catch_up()
    calve.route(topic, by={"field": "kind"})
    calve.call("dlq", "retry", "shop.events")
    calve.catch_up()
    retried = table.snapshot_id()
    topic.send([{"kind": "b", "id": 2}])
    calve.catch_up()
    refusal = calve.call("rollback", table.name, "--to", retried, "--reread", expect=1).stderr
    assert "would double, at offset 1 " in refusal
    assert table.ids() == [1, 2]

    table.load().manage_snapshots().rollback_to_snapshot(retried).commit()
    refusal = calve.call("offsets", "set", table.name, "--to", "history", expect=1).stderr
    assert "would double, at offset 1 " in refusal


@pytest.mark.parametrize("moves_forward", [True, False])
def test_nor_when_a_rollback_is_undone_before_the_route_has_run(calve, topic, moves_forward):
    def send(record, **options):
        calve.route(topic, by={"field": "kind"}, **options)
        topic.send([record])
        calve.catch_up()
        return table.snapshot_id()

    table = calve.table("shop.events_b")
    first = send({"kind": "b", "id": 0})
    send({"kind": "b" if moves_forward else "a", "id": 1})
    send({"kind": "b", "id": 2, "padding": "x" * 2000}, max_record_size="1KiB")
    send({"kind": "a", "id": 3})
    calve.call("dlq", "retry", "shop.events")
    retried = table.snapshot_id()
    send({"kind": "b", "id": 4})
    calve.call("rollback", table.name, "--to", first, "--reread")
    refusal = calve.call("rollback", table.name, "--to", retried, "--skip", expect=1).stderr
    assert "would double, at offset 2 " in refusal
    calve.catch_up()
    assert table.ids() == ([0, 1, 2, 4] if moves_forward else [0, 2, 4])


def test_a_letter_of_the_route_lands_once_when_its_table_reads_it_again(calve, topic):
    route = calve.route(topic, by={"field": "kind"}, max_tables=1)
    table = calve.table("shop.events_b")
    topic.send([{"kind": "a", "id": 0}, {"kind": "b", "id": 1}])
    calve.catch_up()
    calve.route(topic, by={"field": "kind"})
    topic.send([{"kind": "b", "id": 2}])
    calve.catch_up()
    calve.call("rollback", table.name, "--to", table.load().snapshots()[0].snapshot_id, "--reread")
    assert "1 record will be read again" in calve.call("dlq", "retry", route.name).stdout
    calve.catch_up()
    assert "1 record got a row" in calve.call("dlq", "retry", route.name).stdout
    assert (table.ids(), route.dead_letters.count(), calve.status(route)["dead_letters"]) == ([1, 2], 0, 0)


def test_a_letter_of_a_table_lands_once_when_its_route_reads_it_again(calve, topic):
    def route(cast):
        transform = f"select id, {cast}(n as int) as n from records"
        return calve.route(topic, by={"field": "kind"}, overrides={table.name: {"transform": transform}})

    table = calve.table("shop.events_a")
    route("cast")
    topic.send([{"kind": "a", "id": 0, "n": "1"}, {"kind": "a", "id": 1, "n": "x"}])
    calve.catch_up()
    calve.set_offsets(route("try_cast"), "1")
    assert "1 record will be read again" in calve.call("dlq", "retry", table.name).stdout
    calve.catch_up()
    assert table.ids() == [0, 1]


def test_a_mirror_that_goes_back_alone_is_told_how_to_regain_a_retried_change(calve, topic):
    def route(**options):
        return calve.route(topic, by={"field": "kind"}, mode="upsert", **options)

    def retry():
        calve.call("dlq", "retry", route().name)
        route(max_record_size="1KiB")
        return table.ids()

    def go_back(name):
        said = calve.call("offsets", "set", name, "--to", 0).stderr
        calve.catch_up()
        return said

    table = calve.table("shop.events_a")
    route(max_record_size="1KiB")
    changes = [(b"k", ""), (b"k", "x" * 2000), (b"j", "")]
    topic.send(Record({"kind": "a", "id": n, "pad": pad}, key=key) for n, (key, pad) in enumerate(changes))
    calve.catch_up()
    assert "earlier change" not in go_back(table.name)
    assert retry() == [1, 2]

    assert "set the offsets of shop.events too" in go_back(table.name)
    assert "earlier change" not in go_back("shop.events")
    assert retry() == [1, 2]


def test_a_partition_that_a_new_topic_gets_later_is_decided_anew(calve, kafka):
    topic = kafka.create_topic(2)
    route = calve.route(topic, by={"field": "kind"}, dead_letter_limit="100%")
    topic.send(Record({"kind": "a", "id": number}, partition=1) for number in range(4))
    calve.catch_up()
    topic = topic.recreate(partitions=1)
    calve.follow_remedy(calve.catch_up(expect=1).stderr)
    topic.grow(2)
    topic.send([Record({"kind": "b", "id": 4}, partition=1), Record({"id": 5}, partition=1)])
    calve.catch_up()
    assert (calve.table("shop.events_b").ids(), route.dead_letters.count()) == ([4], 1)


@pytest.mark.parametrize("table", ["shop.t1", "shop.t{1}"])
def test_offsets_are_set_although_a_topic_of_a_pattern_has_been_deleted(calve, kafka, table):
    stem = unique("part")
    kept, deleted = (kafka.create_topic(1, f"{stem}_{number}") for number in (1, 2))
    calve.route(None, "shop.parts", topic_pattern=stem + "_(.)", table=table)
    kept.send([{"id": 0}])
    deleted.send([{"id": 0}])
    calve.catch_up()
    deleted.delete()
    kept.send([{"id": 1}])
    calve.call("offsets", "set", "--all", "--to", "latest")
    kept.send([{"id": 2}])
    calve.catch_up()
    assert set(calve.table("shop.t1").ids()) == {0, 2}


def test_so_is_a_rollback_made(calve, kafka):
    stem = unique("part")
    kept, deleted = (kafka.create_topic(1, f"{stem}_{number}") for number in (1, 2))
    calve.route(None, "shop.parts", topic_pattern=stem + "_.", table="shop.all")
    table = calve.table("shop.all")
    kept.send([{"id": 0}])
    deleted.send([{"id": 1}])
    calve.catch_up()
    good = table.snapshot_id()
    deleted.delete()
    kept.send([{"id": 2}])
    calve.catch_up()
    calve.call("rollback", table.name, "--to", good, "--reread")
    assert sorted(table.ids()) == [0, 1]
    calve.catch_up()
    assert sorted(table.ids()) == [0, 1, 2]


def test_rows_of_an_earlier_topic_are_not_taken_for_retried_ones(calve, topic):
    calve.route(None, topic_pattern=topic.name, table="shop.found", dead_letter_limit="100%")
    table = calve.table("shop.found")
    topic.send([{"id": 0}, {"id": 1}, b"{"])
    calve.catch_up()
    calve.call("dlq", "discard", table.name, "--all")
    topic.recreate().send([{"id": 2}])
    calve.follow_remedy(calve.catch_up(expect=1).stderr)
    calve.catch_up()
    good = table.snapshot_id()
    topic.send([{"id": 3}])
    calve.catch_up()
    calve.call("rollback", table.name, "--to", good, "--reread")
    calve.catch_up()
    assert sorted(table.ids()) == [0, 1, 2, 3]


def test_retention_goes_on_for_the_table_of_a_deleted_topic(calve, kafka):
    stem = unique("tenant")
    topics = {name: kafka.create_topic(1, f"{stem}_{name}") for name in ("gone", "moved", "unmatched")}
    calve.route(None, topic_pattern=stem + "_(.+)", table="shop.{1}")
    for each in topics.values():
        each.send([{"id": 0, "at": "2001-01-01T00:00:00Z"}])
    calve.catch_up()
    topics["gone"].delete()
    topics["moved"].delete()
    other = kafka.create_topic(1, unique("vip"))
    other.send([{"id": 1}])
    calve.define(other, "shop.moved")
    calve.catch_up()
    calve.config["tables"] = {}
    calve.route(None, topic_pattern=stem + "_(gone|moved)", table="shop.{1}", retention=OLD_ROWS)
    worker = calve.start()
    wait_until("the old row has gone", lambda: calve.table("shop.gone").rows() == [])
    worker.terminate()
    assert [calve.table(f"shop.{name}").ids() for name in ("moved", "unmatched")] == [[0, 1], [0]]


def test_a_history_has_the_retention_of_its_mirrors_override(calve, topic):
    options = {"mode": "debezium", "key": ["id"], "history": True, "retention": OLD_ROWS}
    overrides = {"cdc": {"retention": "none"}}
    calve.route(None, topic_pattern=topic.name, table="shop.cdc", overrides=overrides, **options)
    topic.send([{"op": "c", "after": {"id": 0, "at": "2001-01-01T00:00:00Z"}}])
    calve.catch_up()
    calve.call("maintain")
    assert [calve.table(name).ids() for name in ("shop.cdc", "shop.cdc_history")] == [[0], [0]]


def test_a_table_from_an_earlier_template_keeps_its_overrides(calve, topic):
    options = {
        "by": {"field": "kind"},
        "retention": OLD_ROWS,
        "overrides": {"events_a": {"retention": "none"}},
    }
    calve.route(topic, **options)
    topic.send({"kind": kind, "id": 0, "at": "2001-01-01T00:00:00Z"} for kind in "ab")
    calve.catch_up()
    calve.route(topic, table="shop.new_{value}", **options)
    assert "list it under 'former_tables'" in calve.call("maintain", expect=2).stderr
    calve.route(topic, table="shop.new_{value}", former_tables=["events_a"], **options)
    calve.call("maintain")
    assert [calve.table(f"shop.events_{kind}").ids() for kind in "ab"] == [[0], []]


@pytest.mark.parametrize("command", [["retry"], ["discard", "--all"]], ids=["retry", "discard"])
def test_the_letters_of_a_route_that_was_rolled_back_wait_for_its_remedy(calve, topic, java, command):
    route = calve.route(topic, by={"field": "kind"}, dead_letter_limit="100%")
    topic.send([{"id": 0, "kind": "a"}])
    calve.catch_up()
    earlier = route.snapshot_id()
    topic.send([{"id": 1, "type": "a"}])
    calve.catch_up()
    java.roll_back(route, earlier)
    calve.route(topic, by={"field": "type"})
    assert f"calve offsets set {route.name}" in calve.call("dlq", *command, route.name, expect=1).stderr
    assert calve.table("shop.events_a").ids() == [0]


def test_a_route_counts_a_retry_that_follows_a_rollback_past_another(calve, topic):
    def retry_by(field):
        calve.route(topic, by={"field": field})
        calve.call("dlq", "retry", route.name)
        calve.catch_up()
        return calve.status(route)["dead_letters"]

    route = calve.route(topic, by={"field": "kind"}, dead_letter_limit="100%")
    table = calve.table("shop.events_b")
    topic.send([{"kind": "b", "id": 0}, {"type": "b", "id": 1}, {"sort": "b", "id": 2}])
    calve.catch_up()
    before = table.snapshot_id()
    assert retry_by("type") == 1
    calve.call("rollback", table.name, "--to", before, "--skip")
    assert (retry_by("sort"), table.ids()) == (0, [0, 2])


def test_a_pattern_makes_a_table_for_each_topic_as_it_appears(calve, kafka):
    prefix = unique("pg")
    kafka.create_topic(name=f"{prefix}.public.orders").send([{"id": 0}])
    kafka.create_topic(name=f"{prefix}.private.secrets").send([{"id": 0}])
    calve.route(
        None,
        "shop.cdc",
        topic_pattern=rf"{prefix}\.public\.(.+)",
        table="shop.{1}",
        overrides={"users": {"keep_raw": True}},
    )
    calve.set_kafka_properties(IMPATIENT)
    assert "table shop.orders\n       would be created" in calve.call("check").stdout
    calve.catch_up()
    worker = calve.start()
    orders, users = calve.table("shop.orders"), calve.table("shop.users")
    calve.wait_for_status(orders, state="running")

    kafka.create_topic(name=f"{prefix}.public.Users").send([{"id": 1}])
    calve.wait_for_rows(users, 1)
    worker.terminate()
    assert table_names(calve) == ["orders", "users"]
    assert (orders.ids(), users.rows()[0]["_raw"]) == ([0], b'{"id": 1}')
    assert calve.offsets(users)[0]["next_offset"] == 1
