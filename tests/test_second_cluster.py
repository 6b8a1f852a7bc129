"""What needs another cluster, or one that can be taken away."""

from datetime import UTC, datetime, timedelta

import pytest

from harness.broker import Broker
from harness.kafka import Cluster, Record, numbered
from harness.waiting import wait_until

# Keeps these tests in one process, so that they share one broker.
pytestmark = pytest.mark.xdist_group("second_cluster")


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    with Broker(tmp_path_factory.mktemp("second-kafka")) as started:
        yield started


@pytest.fixture
def second(broker):
    return Cluster(broker.address)


def test_failover_to_a_mirror_by_time(calve, topic, second):
    start = datetime(2026, 1, 5, tzinfo=UTC)
    records = [Record({"id": number}, time=start + timedelta(seconds=number)) for number in range(50)]
    topic.send(records[:20])
    table = calve.define(topic)
    calve.catch_up()

    # The mirror began later, so offset 20 exists there but holds another record.
    second.create_topic(name=topic.name).send(records[8:])
    calve.config["kafka"]["main"]["brokers"] = second.address
    message = calve.catch_up(expect=1).stderr
    assert "cluster" in message
    assert "calve offsets set" in message
    assert table.ids() == list(range(20))

    calve.call("offsets", "set", "--all", "--to", records[20].time.isoformat())
    calve.catch_up()
    assert table.ids() == list(range(50))


def test_an_outage_of_one_cluster_is_waited_out_and_spares_the_other(calve, topic, broker, second):
    far_topic = second.create_topic(partitions=2, name=topic.name)
    calve.config["kafka"]["far"] = {
        "brokers": second.address,
        "properties": {"reconnect.backoff.max.ms": 500},
    }
    near = calve.define(topic, "shop.near", cluster="main")
    far = calve.define(far_topic, "shop.far", cluster="far")
    topic.send(numbered(0, 10))
    far_topic.send(numbered(100, 110))
    calve.start()
    calve.wait_for_rows(near, 10)
    calve.wait_for_rows(far, 10)

    broker.stop()
    try:
        stopped = datetime.now(UTC)
        wait_until("it names the cluster", lambda: second.address in calve.status(far)["message"])
        calve.wait_for_status(far, state="waiting")
        topic.send(numbered(10, 20))
        calve.wait_for_rows(near, 20)
        calve.call("wait", far.name, "--through", stopped.isoformat(), "--timeout", "500ms", expect=1)
    finally:
        broker.start()

    far_topic.send(numbered(110, 120))
    calve.wait_for_rows(far, 20)
    calve.wait_for_status(far, state="running")
    assert (near.ids(), far.ids()) == (list(range(20)), list(range(100, 120)))
    assert far.dead_letters.count() == 0
