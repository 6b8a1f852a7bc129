"""Silver on the way in: transforms and expectations."""

from datetime import UTC, datetime
from decimal import Decimal

import pytest

from harness.calve import IMPATIENT
from harness.java import agreed_rows
from harness.kafka import Record, numbered
from harness.table import position, record_fields


def codes(table):
    return [(position(row)[1], row["error_code"]) for row in table.dead_letters.rows()]


def test_one_read_fills_bronze_and_a_silver_that_projects_casts_filters_and_unnests(calve, topic, java):
    bronze = calve.define(topic, "shop.bronze", keep_raw=True)
    silver = calve.define(
        topic,
        "shop.silver",
        transform="""select id, to_timestamp(seconds) as placed_at, line.sku,
                            line.price::decimal(9, 2) as price
                     from records, unnest(lines) as t(line) where kind = 'order'""",
        partition_by=["day(placed_at)"],
    )
    lines = [{"sku": "a", "price": "1.50"}, {"sku": "b", "price": "2"}]
    topic.send(
        [
            {"id": 0, "kind": "order", "seconds": 86400, "lines": lines},
            {"id": 1, "kind": "view"},
            {"id": 2, "kind": "order", "seconds": 0, "lines": [lines[0], {"sku": "c", "price": "free"}]},
            {"id": 3, "kind": "order", "seconds": 0, "lines": lines[1:]},
        ]
    )
    calve.catch_up()

    days = [datetime(1970, 1, day, tzinfo=UTC) for day in (1, 2)]
    rows = agreed_rows(java, silver)
    assert [record_fields(row) for row in rows] == [
        {"id": 0, "placed_at": days[1], "sku": "a", "price": Decimal("1.50")},
        {"id": 0, "placed_at": days[1], "sku": "b", "price": Decimal("2.00")},
        {"id": 3, "placed_at": days[0], "sku": "b", "price": Decimal("2.00")},
    ]
    assert [position(row) for row in rows] == [(0, 0), (0, 0), (0, 3)]
    assert bronze.ids() == [0, 1, 2, 3]
    assert codes(silver) == [(2, "transform_failed")]
    status = calve.status(silver)
    assert (status["rows"], status["filtered"], status["dead_letters"]) == (2, 1, 1)

    options = calve.config["tables"][silver.name]
    options["transform"] = options["transform"].replace(
        "line.price::decimal(9, 2)", "try_cast(line.price as decimal(9, 2))"
    )
    calve.call("dlq", "retry", silver.name)
    assert silver.ids() == [0, 0, 2, 2, 3]
    assert silver.dead_letters.rows() == []


def test_a_field_that_no_record_has_had_is_null_and_gets_its_type_when_it_comes(calve, topic):
    table = calve.define(topic, transform="select id, coupon.code, tip * 2 as tips from records")
    topic.send(numbered(0, 2))
    assert "names 'coupon', which no record has had" in calve.catch_up().stderr
    assert table.types() == {"id": "long"}

    topic.send([{"id": 2, "coupon": {"code": "X"}, "tip": 0.25}])
    calve.catch_up()
    assert table.types() == {"id": "long", "code": "string", "tips": "double"}
    assert table.records()[1:] == [{"id": 1, "code": None, "tips": None}, {"id": 2, "code": "X", "tips": 0.5}]


def test_a_value_of_another_type_never_passes_for_null(calve, topic):
    table = calve.define(topic, transform="select amount::double as amount from records")
    topic.send([{"amount": 1}, {"amount": 2}])
    calve.catch_up()
    topic.send([{"amount": 2.5}, {"amount": 3}])
    calve.catch_up()
    assert codes(table) == [(2, "type_mismatch")]

    calve.config["tables"][table.name]["columns"] = {"amount": "double"}
    calve.call("dlq", "retry", table.name)
    assert [row["amount"] for row in table.rows()] == [1, 2, 2.5, 3]


def test_drift_counts_inside_lists_and_in_expectations_but_not_in_fields_that_are_not_read(calve, topic):
    sql = "select id, line.price::double as price from records, unnest(lines) as t(line)"
    table = calve.define(topic, transform=sql)
    plain = calve.define(topic, "shop.plain", expect=[{"column": "n", "max": 9, "on_failure": "dead_letter"}])
    first = {"id": 0, "n": 1, "lines": [{"price": 2}], "owner": {"id": 1}}
    topic.send([first])
    calve.catch_up()
    topic.send(
        [
            first | {"lines": [{"price": 2.5}]},
            first | {"id": 2, "owner": {"id": "x"}},
            first | {"id": 3, "n": 99.5},
        ]
    )
    calve.catch_up()
    assert (table.ids(), codes(table)) == ([0, 2, 3], [(1, "type_mismatch")])
    assert codes(plain) == [(3, "expectation_failed")]


def test_absent_fields_are_null_even_where_duckdb_has_other_ideas(calve, topic):
    sql = """select id, user, shipped - placed > interval 1 hour as is_late
             from records where columns('^id') >= 0"""
    table = calve.define(topic, transform=sql)
    topic.send(numbered(0, 1))
    calve.catch_up()
    topic.send([{"id": 1, "user": 7, "placed": "2026-01-05T09:00:00Z", "shipped": "2026-01-05T11:00:00Z"}])
    calve.catch_up()
    assert table.records() == [
        {"id": 0, "user": None, "is_late": None},
        {"id": 1, "user": 7, "is_late": True},
    ]


def test_only_columns_that_are_surely_unchanged_go_round_the_sql(calve, topic):
    expected = {
        "select * replace (a + 10 as A) from records": {"a": 11, "b": 2},
        "select * rename (a as b, b as a) from records": {"a": 2, "b": 1},
        "select * exclude (a), b as a from records": {"a": 2, "b": 2},
        "select r.b as a, t.b from records as r, (select 7::bigint as b) as t": {"a": 2, "b": 7},
        "select * from records as r(b, a)": {"a": 2, "b": 1},
        "select a from (select b as a from records)": {"a": 2},
    }
    tables = [calve.define(topic, f"shop.t{n}", transform=sql) for n, sql in enumerate(expected)]
    topic.send([{"a": 1, "b": 2}])
    calve.catch_up()
    found = [{name.lower(): value for name, value in table.records()[0].items()} for table in tables]
    assert found == list(expected.values())


def test_a_backlog_is_joined_to_a_table_that_has_caught_up_and_later_records_to_its_changes(
    calve, kafka, topic
):
    people = kafka.create_topic()
    clicks = calve.define(
        topic, transform="select r.id, p.name from records r left join shop.people p on p.id = r.who"
    )
    mirror = calve.define(people, "shop.people", mode="upsert", key=["id"])
    people.send({"id": n, "name": f"n{n}"} for n in range(5000))
    topic.send([{"id": 0, "who": 4999}, {"id": 1, "who": -1}])
    calve.catch_up()
    assert clicks.records() == [{"id": 0, "name": "n4999"}, {"id": 1, "name": None}]

    worker = calve.start()
    people.send([{"id": 7, "name": "renamed"}])
    calve.wait_for_rows(mirror, 5001)

    def sees_it():
        topic.send([{"id": 2, "who": 7}])
        return any(row["name"] == "renamed" for row in clicks.rows())

    worker.wait_until("the join has the new name", sees_it)


def test_a_mirror_drops_a_row_that_its_filter_no_longer_passes(calve, topic, java):
    table = calve.define(
        topic,
        mode="debezium",
        key=["id"],
        transform="select upper(name) as name from records where is_active",
    )

    def change(op, number, name, is_active=True):
        row = {"id": number, "name": name, "is_active": is_active}
        return {"op": op, "before": row if op == "d" else None, "after": None if op == "d" else row}

    topic.send(change("c", n, f"n{n}") for n in range(4))
    calve.catch_up()
    topic.send([change("u", 0, "new"), change("u", 1, "n1", is_active=False), change("d", 2, None)])
    topic.send([change("u", 3, "__debezium_unavailable_value")])
    calve.catch_up()
    assert {row["id"]: row["name"] for row in agreed_rows(java, table)} == {0: "NEW", 3: "N3"}
    assert codes(table) == [(7, "unavailable_value")]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"transform": "select id::varchar as id from records"},
            "the column 'id' is long, and the SQL now gives string",
        ),
        ({"transform": "select upper(id) as loud from records"}, "No function matches"),
    ],
)
def test_sql_that_does_not_suit_stops_the_table_and_loses_nothing(calve, topic, options, message):
    table = calve.define(topic)
    topic.send(numbered(0, 2))
    calve.catch_up()
    topic.send(numbered(2, 4))
    calve.define(topic, **options)
    assert message in calve.catch_up(expect=1).stderr
    calve.define(topic, transform="select * from records")
    calve.catch_up()
    assert table.ids() == [0, 1, 2, 3]


def test_the_sql_cannot_change_a_key(calve, topic):
    calve.define(topic, mode="upsert", key=["id"], transform="select id + 1 as id from records")
    topic.send(numbered(0, 2))
    assert "identifies or orders the rows" in calve.catch_up(expect=1).stderr
    calve.define(topic, mode="upsert", key=["next"], transform="select id + 1 as next from records")
    assert "must be a field of the records" in calve.catch_up(expect=1).stderr


def test_killed_workers_leave_each_records_rows_once(calve, kafka):
    topic = kafka.create_topic(3)
    calve.set_kafka_properties(IMPATIENT)
    table = calve.define(topic, transform="select id, unnest(range(id % 3)) as copy from records")
    for start in range(0, 9000, 3000):
        worker = calve.start()
        topic.send(numbered(start, start + 3000))
        calve.wait_for_rows(table, start + 1)
        worker.kill()
    calve.catch_up()
    assert table.ids() == [n for n in range(9000) for _ in range(n % 3)]


def test_expectations_warn_divert_and_stop_and_are_counted(calve, topic):
    table = calve.define(
        topic,
        dedupe={"key": "id", "window": "1h"},
        expect=[
            {"column": "email", "required": True},
            {"column": "email", "matches": ".+@.+", "name": "email looks right"},
            {"column": "amount", "min": 0.5, "max": 100, "on_failure": "dead_letter"},
            {"column": "cart.state", "in": ["open", "it's paid"], "on_failure": "dead_letter"},
            {"sql": "id < 100", "on_failure": "stop"},
        ],
    )
    good = {"email": "a@b", "amount": 1, "cart": {"state": "it's paid"}}
    changes = [
        {},
        {"email": None},
        {"email": "none"},
        {"amount": 0},
        {"cart": {"state": "lost"}},
        {"amount": None},
    ]
    topic.send(good | {"id": n} | change for n, change in enumerate(changes))
    topic.send([good | {"id": 0}, good | {"id": 100}, good | {"id": 8}])

    log = calve.catch_up(expect=1).stderr
    assert "at offset 7 of" in log
    assert "it fails the expectation 'id < 100'" in log
    assert "1 record failed the expectation 'email required'" in log
    assert table.ids() == [0, 1, 2, 5]
    assert codes(table) == [(3, "expectation_failed"), (4, "expectation_failed")]
    status = calve.status(table)
    assert status["duplicates"] == 1
    assert status["quality"]["missing"] == {"email": 1, "amount": 1}
    assert status["quality"]["failures"] == {
        "email required": 1,
        "email looks right": 1,
        "amount >= 0.5, <= 100": 1,
        "cart.state in set": 1,
    }


def test_a_change_of_type_raises_an_alert(calve, topic):
    table = calve.define(topic, quality=True)
    topic.send(numbered(0, 5))
    calve.catch_up()
    assert calve.status(table)["quality"]["alerts"] == []
    topic.send([Record({"id": "five"})])
    assert "drift: 1 value of another type" in calve.catch_up().stderr
    assert [alert["kind"] for alert in calve.status(table)["quality"]["alerts"]] == ["type"]


def test_check_shows_what_a_sample_would_give_and_writes_nothing(calve, topic):
    calve.define(
        topic,
        transform="select id * 1.5 as more from records where id > 0",
        expect=[{"column": "more", "max": 2}],
    )
    topic.send(numbered(0, 3))
    shown = calve.call("check", "--sample", 10).stdout
    assert "3 sampled records would give 2 rows, 1 filtered record" in shown
    assert "decimal" in shown
    assert "1 record would fail the expectation 'more <= 2'" in shown
    assert not calve.warehouse.exists()


@pytest.mark.parametrize(
    ("sql", "line", "message"),
    [
        ("select id\nfrom records\nwhere (", 7, "syntax error"),
        ("select id,\n  no_such(id) as x from records", 6, "no_such does not exist"),
        ("select sum(id) as total from records", 5, "use a model for that"),
        ("select id from records limit 1", 5, "it has LIMIT"),
        ("select to_json(r) as whole from records as r", 5, "reads 'r' as one value"),
        ("select id from records\njoin shop.missing using (id)", 6, "there is no table 'shop.missing'"),
        ("select id from records\njoin shop.events using (id)", 6, "makes a cycle"),
        ("select * from records,\nread_text('/etc/hostname')", 6, "'read_text' is not allowed"),
        ("select 1 as _kafka from records", 5, "Calve fills the column '_kafka' itself"),
    ],
)
def test_check_names_the_line_of_a_mistake(calve, topic, sql, line, message):
    block = "".join(f"      {each}\n" for each in sql.splitlines())
    text = f"tables:\n  shop.events:\n    topic: {topic.name}\n    transform: |\n{block}"
    (calve.folder / "calve.yaml").write_text(text)
    checked = calve.call("check", "--brokers", calve.cluster.address, expect=2)
    assert f"calve.yaml:{line}: " in checked.stdout + checked.stderr
    assert message in checked.stdout + checked.stderr
