"""`calve offsets set --to current`, where the brokers do not simply name the cut."""

import os
import shutil
from dataclasses import replace

import pytest

from harness.broker import Broker
from harness.calve import Calve
from harness.kafka import Cluster, numbered


@pytest.fixture
def own(tmp_path):
    with Broker(tmp_path / "kafka") as broker, Calve(tmp_path / "calve", Cluster(broker.address)) as calve:
        topic = calve.cluster.create_topic()
        yield broker, calve, topic, calve.define(topic)


def test_a_cut_that_leaves_a_transaction_open(own):
    broker, calve, topic, table = own
    transaction = topic.open_transaction()
    topic.send(numbered(0, 10), transaction)
    segment = broker.segment_of(topic.name)
    without_marker = segment.read_bytes()
    transaction.commit_transaction()
    topic.send(numbered(10, 20))
    calve.catch_up()
    broker.elect_uncleanly({segment: without_marker})
    topic.wait_until_served()

    assert "21 -> 10: the log was cut" in calve.set_offsets(table, "current")


def test_a_table_without_an_epoch_is_not_told_that_the_end_of_the_log_is_the_cut(own):
    broker, calve, topic, table = own
    topic.send(numbered(0, 10))
    segment = broker.segment_of(topic.name)
    replica = segment.read_bytes()
    topic.send(numbered(10, 20))
    calve.set_offsets(table, "latest")
    broker.elect_uncleanly({segment: replica})
    topic.wait_until_served()
    topic.send(numbered(100, 103), calve.cluster.producer())

    assert "at or before offset 13" in calve.set_offsets(table, "current")
    calve.set_offsets(table, 10)
    calve.catch_up()
    assert table.ids() == [100, 101, 102]


def test_a_batch_that_cannot_be_read_is_no_cut(own):
    broker, calve, topic, table = own
    topic.send(numbered(0, 10))
    calve.catch_up()
    topic.send(numbered(10, 11))
    with broker.segment_of(topic.name).open("r+b") as file:
        file.seek(-3, os.SEEK_END)
        file.write(b"X")

    assert "10 -> 10: unchanged" in calve.set_offsets(table, "current")


def test_no_cut_is_guessed_in_an_epoch_that_restored_brokers_never_had(own, tmp_path):
    broker, calve, topic, table = own
    topic.send(numbered(0, 10))
    broker.stop()
    backup = shutil.copytree(broker.data, tmp_path / "backup")
    broker.start()
    broker.elect_uncleanly({})
    topic.wait_until_served()
    topic.send(numbered(10, 20), calve.cluster.producer())
    calve.catch_up()
    broker.stop()
    shutil.rmtree(broker.data)
    shutil.copytree(backup, broker.data)
    broker.start()
    topic = replace(topic, cluster=Cluster(broker.address))  # Old clients ignore a lower epoch.
    topic.wait_until_served()
    topic.send(numbered(100, 103))

    refused = calve.call("offsets", "set", table.name, "--to", "current", expect=1)
    assert "an offset or a time" in refused.stderr
    calve.set_offsets(table, 10)
    calve.catch_up()
    assert table.ids() == [*range(20), 100, 101, 102]
