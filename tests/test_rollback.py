"""`calve rollback` sets the rows and the offsets together."""

from datetime import UTC, datetime

import pytest

from harness.java import agreed_rows
from harness.kafka import numbered


@pytest.fixture
def table(calve, topic):
    """Has the ids 0 to 9 under the tag "good", and then ten more."""
    table = calve.define(topic)
    topic.send(numbered(0, 10))
    calve.catch_up()
    table.load().manage_snapshots().create_tag(table.snapshot_id(), "good").commit()
    topic.send(numbered(10, 20))
    calve.catch_up()
    return table


def test_the_choice_is_explicit_and_a_dry_run_only_tells(calve, table):
    before = table.metadata_location()
    assert "--reread" in calve.call("rollback", table.name, "--to", "good", expect=2).stderr
    assert "'bad'" in calve.call("rollback", table.name, "--to", "bad", "--skip", expect=1).stderr
    told = calve.call("rollback", table.name, "--to", "good", "--reread", "--dry-run").stdout
    assert "20 -> 10: 10 offsets will be read again" in told
    assert table.metadata_location() == before


def test_a_running_worker_reads_the_undone_records_again(calve, topic, table, java):
    calve.start()
    calve.wait_for_status(table, state="running")
    undone = set(table.files())
    calve.call("rollback", table.name, "--to", "good", "--reread")
    topic.send(numbered(20, 25))
    calve.wait_for_rows(table, 25)
    assert [row["id"] for row in agreed_rows(java, table)] == list(range(25))
    assert len(undone & set(table.files())) == 1
    assert calve.status(table)["rows"] == 25


def test_skipping_to_a_time_before_a_compaction(calve, topic, table, java):
    then = datetime.now(UTC).isoformat()
    topic.send(numbered(20, 30))
    calve.catch_up()
    calve.call("maintain")
    calve.call("rollback", table.name, "--to", then, "--skip")
    topic.send(numbered(30, 35))
    calve.catch_up()
    assert [row["id"] for row in agreed_rows(java, table)] == [*range(20), *range(30, 35)]


@pytest.mark.parametrize("choice", ["--skip", "--reread"])
def test_a_rollback_of_a_rollback_doubles_nothing(calve, topic, table, choice):
    head = table.snapshot_id()
    calve.call("rollback", table.name, "--to", "good", "--reread")
    assert "reads on from 20" in calve.call("rollback", table.name, "--to", head, choice).stdout
    topic.send(numbered(20, 25))
    calve.catch_up()
    assert table.ids() == list(range(25))
    calve.call("verify", table.name)


@pytest.mark.parametrize("is_by_another_engine", [False, True])
def test_a_letter_whose_record_is_read_again_lands_once(calve, topic, table, java, is_by_another_engine):
    calve.define(topic, max_record_size="1KiB")
    topic.send([{"id": 20, "text": "x" * 2000}, b"not json", {"id": 21}])
    calve.catch_up()
    calve.define(topic)
    if is_by_another_engine:
        java.roll_back(table, table.load().refs()["good"].snapshot_id)
        calve.set_offsets(table, "history")
    else:
        calve.call("rollback", table.name, "--to", "good", "--reread")

    assert "2 records will be read again" in calve.call("dlq", "retry", table.name).stdout
    calve.catch_up()
    assert "1 record got a row on being read again" in calve.call("dlq", "retry", table.name).stdout
    assert table.ids() == list(range(22))
    assert {letter["value"] for letter in table.dead_letters.rows()} == {b"not json"}
    assert {"rows": 22, "dead_letters": 1}.items() <= calve.status(table).items()
    calve.call("verify", table.name)


def test_so_does_one_whose_table_was_dropped(calve, topic, table):
    calve.define(topic, max_record_size="1KiB")
    topic.send([{"id": 20, "text": "x" * 2000}])
    calve.catch_up()
    calve.define(topic)
    table.drop()
    calve.set_offsets(table, "earliest")

    assert "1 record will be read again" in calve.call("dlq", "retry", table.name).stdout
    calve.catch_up()
    calve.call("dlq", "retry", table.name)
    assert (table.ids(), table.dead_letters.count()) == (list(range(21)), 0)


def test_a_letter_lands_once_after_a_skip_and_a_step_back(calve, topic, table):
    calve.define(topic, max_record_size="1KiB")
    topic.send([{"id": 20, "text": "x" * 2000}])
    calve.catch_up()
    calve.define(topic)
    calve.call("rollback", table.name, "--to", "good", "--skip")
    calve.set_offsets(table, 10, "--topic", topic.name, "--partition", 0)
    calve.catch_up()
    calve.call("dlq", "retry", table.name)
    assert (table.ids(), table.dead_letters.count()) == (list(range(21)), 0)


def test_the_counts_of_a_first_load_go_back_too(calve, table):
    (calve.folder / "more.csv").write_text("id\n100\n")
    calve.call("load", table.name, "more.csv")
    calve.call("rollback", table.name, "--to", "good", "--reread")
    calve.catch_up()
    assert table.ids() == list(range(20))
    calve.call("verify", table.name)


def test_records_that_kafka_no_longer_has_are_not_given_up(calve, topic, table):
    topic.delete_before(15)
    refusal = calve.call("rollback", table.name, "--to", "good", "--reread", expect=1).stderr
    assert "no longer has offsets 10 to 14" in refusal
    assert table.count() == 20


def test_a_rollback_by_another_engine_holds_maintenance_up_too(calve, table, java):
    java.roll_back(table, table.load().refs()["good"].snapshot_id)
    assert "rolled the table back" in calve.call("maintain", expect=1).stderr
    assert "rolled the table back" in calve.upkeep(table)["tasks"]["table"]["error"]


@pytest.mark.parametrize("loses_progress", [False, True])
def test_another_engines_rollback_past_a_migration_must_be_undone(calve, topic, java, loses_progress):
    table = calve.define(topic)
    for code in (1, "x"):
        topic.send([{"code": code}])
        calve.catch_up()
    before = table.snapshot_id()
    calve.call("migrate", table.name)
    java.roll_back(table, before)
    if loses_progress:
        table.load().transaction().remove_properties("calve.progress").commit_transaction()
    calve.follow_remedy(calve.call("offsets", "set", table.name, "--to", "history", expect=1).stderr)
    calve.catch_up()
    assert sorted(row["code"] for row in table.rows()) == ["1", "x"]


def test_a_snapshot_without_offsets_waits_until_the_table_has_read_again(calve, table, java):
    java.rewrite(table)
    compacted = table.snapshot_id()
    table.load().manage_snapshots().create_tag(compacted, "compacted").commit()
    calve.call("rollback", table.name, "--to", "good", "--reread")
    java.expire(table)
    assert (
        "catch up first" in calve.call("rollback", table.name, "--to", compacted, "--skip", expect=1).stderr
    )
    calve.catch_up()
    calve.call("rollback", table.name, "--to", compacted, "--skip")
    calve.catch_up()
    assert table.ids() == list(range(20))
