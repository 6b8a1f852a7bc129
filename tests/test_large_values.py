"""The large values that PostgreSQL leaves out of a change: taken over, or reported."""

import pytest

from harness.change_events import UNAVAILABLE, change, key_change, key_of, tombstone


def test_a_large_value_that_an_update_leaves_out_is_kept(mirror, calve):
    doc = "long " * 4000
    rows = mirror([change("c", 1, 1, doc=doc, n=1)], [change("u", 2, 1, doc=UNAVAILABLE, n=2)])
    assert rows == [{"id": 1, "doc": doc, "n": 2}]

    assert mirror([change("u", 3, 9, doc=UNAVAILABLE, n=3)], dead_letters=1) == rows
    assert mirror.table.dead_letters.rows()[0]["error_code"] == "unavailable_value"
    assert calve.status(mirror.table)["missing_changes"] == 1


@pytest.mark.parametrize("direction", [1, -1], ids=["delete first", "insert first"])
def test_a_new_key_takes_over_the_large_values_or_that_is_reported(mirror, direction):
    halves = key_change(2, 1, 2)[::direction]
    assert mirror([change("c", 1, 1, doc="kept")], *halves, halves[0] + halves[1]) == [
        {"id": 2, "doc": "kept"}
    ]
    mirror(*key_change(3, 8, 9)[::direction], dead_letters=1)
    assert mirror.table.dead_letters.rows()[0]["error_code"] == "unavailable_value"


@pytest.mark.parametrize("order", ["spare rows", "rows spare"])
def test_rows_that_pass_through_one_spare_key_keep_their_own_large_values(mirror, order):
    moves = [key_change(lsn, old, new) for lsn, old, new in [(3, 1, 0), (4, 0, 11), (5, 2, 0), (6, 0, 12)]]
    by_key = {"spare": [], "rows": []}
    for record in [record for halves in moves for half in halves for record in half]:
        by_key["spare" if record.key == key_of(0) else "rows"].append(record)
    by_key["spare"].append(change("c", 7, 0, doc="other"))
    start = [change("c", 1, 1, doc="first"), change("c", 2, 2, doc="second")]
    rows = mirror(start, *(by_key[name] for name in order.split()))
    assert rows == [{"id": 0, "doc": "other"}, {"id": 11, "doc": "first"}, {"id": 12, "doc": "second"}]


@pytest.mark.parametrize("earlier_doc", ["whole", UNAVAILABLE])
def test_nor_does_a_row_get_those_of_one_that_had_its_key_before(mirror, earlier_doc):
    (first_delete, [earlier]), (delete, insert) = key_change(3, 1, 0), key_change(5, 2, 0)
    earlier.value["after"]["doc"] = earlier_doc
    start = [change("c", 1, 1, doc="first"), change("c", 2, 2, doc="second")]
    rows = mirror(start, [earlier, change("d", 4, 0), *insert], first_delete, delete)
    assert rows == [{"id": 0, "doc": "second"}]


def test_a_new_key_that_is_sent_again_after_a_stray_null_value_is_reported(mirror):
    delete, insert = key_change(2, 1, 2)
    assert (
        mirror([change("c", 1, 1, doc="lost"), *delete, *insert, tombstone(2), *insert], dead_letters=1) == []
    )


@pytest.mark.parametrize("is_by_another_engine", [False, True])
def test_changes_are_read_again_after_a_rollback(mirror, calve, java, is_by_another_engine):
    mirror([change("c", 1, 7, doc="other")])
    snapshot = mirror.table.snapshot_id()
    expected = mirror([change("c", 2, 1, doc="kept")], *key_change(3, 1, 2))
    if is_by_another_engine:
        java.roll_back(mirror.table, snapshot)
        calve.set_offsets(mirror.table, "history")
    else:
        calve.call("rollback", mirror.table.name, "--to", snapshot, "--reread")
    assert mirror([]) == expected == [{"id": 2, "doc": "kept"}, {"id": 7, "doc": "other"}]


@pytest.mark.parametrize("direction", [1, -1], ids=["delete first", "insert first"])
@pytest.mark.parametrize("goes_further_back_first", [False, True])
def test_a_rollback_to_between_the_halves_of_a_change_of_key(
    mirror, calve, direction, goes_further_back_first
):
    first, second = key_change(2, 1, 2)[::direction]
    mirror([change("c", 1, 1, doc="kept")])
    start = mirror.table.snapshot_id()
    mirror(first)
    between = mirror.table.snapshot_id()
    mirror(first + second)
    for snapshot in [start, between] if goes_further_back_first else [between]:
        calve.call("rollback", mirror.table.name, "--to", snapshot, "--reread")
    assert mirror([]) == [{"id": 2, "doc": "kept"}]


def test_a_stop_at_an_unavailable_value_keeps_what_came_before(calve, topic):
    topic.send([change("c", 1, 1, doc="a"), change("u", 2, 9, doc=UNAVAILABLE), change("c", 3, 2, doc="b")])
    table = calve.define(topic, mode="debezium", on_error="stop")
    assert "--to 2" in calve.catch_up(expect=1).stderr
    assert table.ids() == [1]
    calve.set_offsets(table, 2, "--topic", topic.name, "--partition", 0)
    calve.catch_up()
    assert table.ids() == [1, 2]


def test_a_letter_whose_large_value_a_later_update_left_out_stays(mirror, calve):
    records = [
        change("c", 1, 1, doc="old"),
        change("u", 2, 1, doc="new " * 1000),
        change("u", 3, 1, doc=UNAVAILABLE),
    ]
    mirror(records, dead_letters=1, max_record_size="1KiB")
    del calve.config["tables"][mirror.table.name]["max_record_size"]
    calve.call("dlq", "retry", mirror.table.name)
    assert calve.status(mirror.table)["missing_changes"] == 1

    mirror([change("r", 4, 1, doc="new " * 1000)], dead_letters=1)
    calve.call("dlq", "retry", mirror.table.name)
    assert calve.status(mirror.table)["missing_changes"] == 0


def test_so_does_one_whose_large_value_is_hashed(mirror, calve, topic):
    options = {"mask": {"doc": "hash"}, "mask_key": "0123456789abcdef"}
    records = [
        *(change("c", 1, number, doc="old", n=0) for number in (1, 2)),
        change("u", 2, 1, doc="new " * 1000, n=9),
        change("u", 3, 1, doc=UNAVAILABLE, n=0),
        change("u", 4, 2, doc="short", n=9),
        change("u", 5, 2, doc="short", n=0),
    ]
    mirror(
        records, dead_letters=2, expect=[{"column": "n", "max": 1, "on_failure": "dead_letter"}], **options
    )
    calve.define(topic, mode="debezium", **options)
    calve.call("dlq", "retry", mirror.table.name)
    assert [letter["_kafka"]["offset"] for letter in mirror.table.dead_letters.rows()] == [2]


@pytest.mark.parametrize("reuse", [[], [change("c", 4, 1, doc="other")]], ids=["gone", "used again"])
def test_so_does_one_whose_row_has_taken_its_old_value_to_another_key(mirror, calve, reuse):
    delete, insert = key_change(3, 1, 2)
    records = [change("c", 1, 1, doc="old"), change("u", 2, 1, doc="new " * 1000), *delete, *insert, *reuse]
    assert mirror(records, dead_letters=1, max_record_size="1KiB")[-1] == {"id": 2, "doc": "old"}
    mirror(dead_letters=1)
    assert "change of key" in calve.call("dlq", "retry", mirror.table.name).stdout
    assert calve.status(mirror.table)["missing_changes"] == 1


@pytest.mark.parametrize("is_filtered", [False, True])
@pytest.mark.parametrize(
    "later",
    [[change("u", 5, 2, doc=UNAVAILABLE)], [record for half in key_change(5, 2, 3) for record in half]],
    ids=["an update", "a change of key"],
)
def test_so_does_a_new_key_whose_former_row_has_lent_its_value(mirror, calve, later, is_filtered):
    # The connector sends no null values, and both the former row's delete and the insert are too large.
    former_delete, (delete, [insert]) = change("d", 3, 2), key_change(4, 1, 2)
    insert.value["after"]["hidden"] = is_filtered
    former_delete.value["source"]["query"] = insert.value["source"]["query"] = "x" * 2000
    start = [change("c", 1, 1, doc="right", hidden=False), change("c", 2, 2, doc="former", hidden=False)]
    options = {"transform": "select * from records where hidden is not true"}
    records = [*start, former_delete, *delete, insert, *later]
    [row] = mirror(records, dead_letters=2, max_record_size="1KiB", **options)
    assert row["doc"] == "former"
    mirror(dead_letters=2, **options)
    calve.call("dlq", "retry", mirror.table.name)
    assert [letter["_kafka"]["offset"] for letter in mirror.table.dead_letters.rows()] == [5]


@pytest.mark.parametrize("is_insert_first", [True, False])
def test_a_change_of_key_whose_delete_is_retried_leaves_a_letter(mirror, calve, is_insert_first):
    (delete, null), insert = key_change(2, 1, 2)
    delete.value["source"]["query"] = "x" * 2000
    records = [change("c", 1, 1, doc="lost"), delete, null, *(insert if is_insert_first else [])]
    mirror(records, dead_letters=1, max_record_size="1KiB")
    mirror(dead_letters=1)
    calve.call("dlq", "retry", mirror.table.name)
    mirror([change("c", 3, 3)] if is_insert_first else insert, dead_letters=1)


def test_nor_does_a_soft_delete_make_that_letter_pass_for_done(mirror, calve):
    (delete, null), insert = key_change(3, 1, 2)
    records = [change("c", 1, 1, doc="lost"), change("d", 2, 1), *insert, delete, null]
    mirror(records, dead_letters=1, soft_deletes=True)
    calve.call("dlq", "retry", mirror.table.name)
    assert calve.status(mirror.table)["missing_changes"] == 1


@pytest.mark.parametrize(
    "later",
    [[change("u", 3, 1, doc=UNAVAILABLE)], [record for half in key_change(3, 1, 2) for record in half]],
    ids=["an update", "a change of key"],
)
def test_a_row_that_a_filter_has_soft_deleted_hands_on_no_old_value(mirror, later):
    options = {"soft_deletes": True, "transform": "select * from records where hidden is not true"}
    first = [change("c", 1, 1, doc="old", hidden=False), change("u", 2, 1, doc="new", hidden=True)]
    [row] = mirror(first, later, dead_letters=1, **options)
    assert (row["id"], row["_deleted_at"] is not None) == (1, True)


def test_a_letter_stays_although_a_filter_hides_its_large_value(mirror, calve):
    options = {"transform": "select * from records where hidden is not true"}
    records = [
        change("c", 1, 1, doc="old", hidden=False),
        change("u", 2, 1, doc="new " * 1000, hidden=True),
        change("u", 3, 1, doc=UNAVAILABLE, hidden=False),
    ]
    mirror(records, dead_letters=1, max_record_size="1KiB", **options)
    mirror(dead_letters=1, **options)
    calve.call("dlq", "retry", mirror.table.name)
    assert calve.status(mirror.table)["missing_changes"] == 1


def test_no_old_value_is_handed_on_through_a_key_that_a_filter_has_deleted(mirror):
    (first_delete, first_insert), (delete, insert) = key_change(2, 1, 2), key_change(4, 2, 3)
    second = [*first_insert, change("u", 3, 2, doc="new", hidden=True), *delete]
    options = {"transform": "select * from records where hidden is not true"}
    start = [change("c", 1, 1, doc="old", hidden=False)]
    assert mirror(start, second, first_delete, insert, dead_letters=1, **options) == []
