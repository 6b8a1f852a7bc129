"""The complete-through time, and `calve wait`."""

import json
from datetime import UTC, datetime, timedelta

from harness.kafka import Record, numbered


def wait(calve, table, through, timeout="60s", expect=0):
    calve.call("wait", table.name, "--through", through.isoformat(), "--timeout", timeout, expect=expect)


def test_an_idle_table_gets_no_commits_while_its_time_advances(calve, topic):
    topic.send(numbered(0, 3))
    table = calve.define(topic)
    calve.catch_up()
    before = table.metadata_location()

    worker = calve.start()
    for _ in range(3):
        now = datetime.now(UTC)
        wait(calve, table, now)
    assert now <= datetime.fromisoformat(calve.status(table)["complete_through"]) <= datetime.now(UTC)
    worker.terminate()
    assert table.metadata_location() == before


def test_a_time_from_a_clock_that_was_ahead_is_not_believed(calve, topic):
    topic.send(numbered(0, 3))
    table = calve.define(topic)
    calve.catch_up()
    loaded = table.load()
    progress = json.loads(loaded.properties["calve.progress"])
    progress["complete-through-us"] += 86_400_000_000
    loaded.transaction().set_properties({"calve.progress": json.dumps(progress)}).commit_transaction()

    topic.send(numbered(3, 4))
    sent = datetime.now(UTC)
    wait(calve, table, sent, timeout="1s", expect=1)
    calve.catch_up()
    assert sent <= datetime.fromisoformat(calve.status(table)["complete_through"]) <= datetime.now(UTC)


def test_wait_returns_only_when_every_partition_is_in(calve, kafka):
    topic = kafka.create_topic(partitions=3)
    table = calve.define(topic)
    calve.catch_up()
    # One partition stays empty, and no record's own timestamp says when it arrived.
    later = datetime.now(UTC) + timedelta(minutes=30)
    topic.send(Record({"id": number}, partition=number % 2, time=later) for number in range(500))
    topic.send([b"{"])
    sent = datetime.now(UTC)
    wait(calve, table, sent, timeout="300ms", expect=1)

    calve.start()
    wait(calve, table, sent)
    assert (table.count(), calve.status(table)["dead_letters"]) == (500, 1)
    wait(calve, table, later, timeout="300ms", expect=1)


def test_an_open_transaction_holds_the_time_back(calve, topic):
    table = calve.define(topic)
    calve.start()
    calve.wait_for_members(calve.group(table), 1)
    transaction = topic.open_transaction()
    topic.send([{"id": 1}], transaction)
    sent = datetime.now(UTC)
    wait(calve, table, sent, timeout="3s", expect=1)

    transaction.commit_transaction()
    wait(calve, table, sent)
    assert table.ids() == [1]


def test_each_snapshot_states_a_time_that_it_is_complete_through(calve, kafka):
    topic = kafka.create_topic(partitions=2)
    table = calve.define(topic)
    calve.start()
    sent = []
    for start in range(0, 50, 10):
        topic.send(numbered(start, start + 10))
        sent.append(datetime.now(UTC))
        calve.wait_for_rows(table, start + 10)
        wait(calve, table, sent[-1])

    summaries = [snapshot.summary for snapshot in table.load().snapshots()]
    with_rows = [summary for summary in summaries if int(summary["total-records"]) > 0]
    stated = [summary for summary in with_rows if summary["calve.complete-through"]]
    assert stated[-4:] == with_rows[-4:]
    times = [datetime.fromisoformat(summary["calve.complete-through"]) for summary in stated]
    assert times == sorted(times)
    assert times[-1] >= sent[-2]
    for time, summary in zip(times, stated, strict=True):
        assert int(summary["total-records"]) >= 10 * sum(moment <= time for moment in sent)
