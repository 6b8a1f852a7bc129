"""Troubles that need a broker of their own."""

from contextlib import ExitStack
from itertools import product

from harness.broker import Broker
from harness.calve import Calve
from harness.kafka import Cluster


def of_a_kind(start, stop):
    return [{"kind": "a", "id": number} for number in range(start, stop)]


def test_what_is_written_after_a_truncation_lands_by_the_command_that_the_stop_names(tmp_path):
    with Broker(tmp_path / "kafka") as broker, ExitStack() as stack:
        cluster, cases, replicas = Cluster(broker.address), [], {}
        for is_routed, written_since in product([False, True], [0, 3, 10, 30]):
            calve = stack.enter_context(Calve(tmp_path / f"{is_routed}-{written_since}", cluster))
            topic = cluster.create_topic()
            origin = calve.route(topic, by={"field": "kind"}) if is_routed else calve.define(topic)
            table = calve.table("shop.events_a") if is_routed else origin
            topic.send(of_a_kind(0, 10))
            segment = broker.segment_of(topic.name)
            replicas[segment] = segment.read_bytes()
            topic.send(of_a_kind(10, 20))
            calve.catch_up()
            cases.append((calve, topic, origin, table, written_since))

        broker.elect_uncleanly(replicas)

        for calve, topic, origin, table, written_since in cases:
            topic.wait_until_served()
            topic.send(of_a_kind(100, 100 + written_since), cluster.producer())
            worker = calve.start()
            message = calve.wait_for_status(origin, state="stopped")["message"]
            worker.terminate()
            assert "the log was cut at offset 10" in calve.set_offsets(origin, "current", "--dry-run")
            assert "truncated" in calve.follow_remedy(message)
            if table is not origin:
                past = next(
                    each for each in table.load().snapshots() if each.summary["total-records"] == "20"
                )
                calve.catch_up()
                refused = calve.call("rollback", table.name, "--to", past.snapshot_id, "--reread", expect=1)
                assert "past offset 10 of" in refused.stderr
            topic.send(of_a_kind(200, 201), cluster.producer())
            calve.catch_up()
            assert table.ids() == [*range(20), *range(100, 100 + written_since), 200]


def test_a_group_without_a_coordinator_is_named_instead_of_waited_for_in_silence(tmp_path):
    with (
        Broker(tmp_path / "kafka", has_groups=False) as broker,
        Calve(tmp_path, Cluster(broker.address)) as calve,
    ):
        topic = calve.cluster.create_topic()
        table = calve.define(topic)
        calve.start()
        assert "coordinator" in calve.wait_for_status(table, state="waiting")["message"]
