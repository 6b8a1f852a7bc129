"""A field that a schema renames, or that records spell otherwise, is still the one that settings name."""

import json

import pytest

from harness.kafka import Record
from harness.serializers import bare_avro, field, record_of

NANOS = {"type": "long", "logicalType": "timestamp-nanos"}
START = 1_700_000_000 * 10**9


@pytest.fixture
def send(calve, topic, registry):
    """Registers a version of these fields, and has a record of each of the rows read."""

    def run(fields, *rows, catches_up=True):
        schema = record_of(*fields)
        prefix = registry.add(f"{topic.name}-value", schema)
        names = [each["name"] for each in fields]
        topic.send(Record(prefix + bare_avro(schema, dict(zip(names, row, strict=True)))) for row in rows)
        if catches_up:
            calve.catch_up()

    return run


def versions_of_email():
    names = (field("email", "string"), field("mail", "string", aliases=["email"]), field("mail", "string"))
    return [[field("id", "long"), name] for name in names]


@pytest.mark.parametrize("name", ["email", "mail"])
def test_a_mask_follows_its_field(calve, topic, send, name):
    table = calve.define(topic, mask={name: "redact"})
    first, second, third = versions_of_email()
    for number, fields in enumerate([first, second, third, first]):
        send(fields, (number, "a@example.com"))
    assert [row["mail"] for row in table.rows()][1:] == ["[redacted]"] * 3


@pytest.mark.parametrize("name", ["email", "mail"])
def test_also_into_a_routes_dead_letters(calve, topic, send, name):
    calve.config["defaults"]["dead_letter_limit"] = "100%"
    route = calve.route(topic, by={"field": "kind"}, mask={name: "redact"})
    first, second, third = ([field("kind", "string"), *fields] for fields in versions_of_email())
    send(first, ("a", 0, "x"))
    send(second, ("a", 1, "x"))
    for fields in (third, first):
        send(fields, ("?", 2, "a@example.com"))
    letters = [row["value"] for row in route.dead_letters.rows()]
    assert [(b"[redacted]" in value, b"example" in value) for value in letters] == [(True, False)] * 2


def test_even_if_only_dead_letters_have_had_the_new_name(calve, topic, send):
    calve.config["defaults"]["dead_letter_limit"] = "100%"
    route = calve.route(topic, by={"field": "kind"}, mask={"email": "redact"}, max_columns=3)
    first, second, third = ([field("kind", "string"), *fields] for fields in versions_of_email())
    send(first, ("a", 0, "x"))
    send([*second, field("more", "long")], ("?", 1, "a@example.com", 0), catches_up=False)
    send(third, ("?", 2, "a@example.com"))
    assert [b"[redacted]" in row["value"] for row in route.dead_letters.rows()] == [True, True]


def test_so_do_a_transform_and_an_expectation(calve, topic, send):
    calve.config["defaults"]["dead_letter_limit"] = "100%"
    shaped = calve.define(topic, "shop.shaped", transform="select id, email from records")
    checked = calve.define(topic, expect=[{"column": "email", "matches": "a.*", "on_failure": "dead_letter"}])
    for number, fields in enumerate(versions_of_email()):
        send(fields, (number, "b@example.com"))
    assert [row["email"] for row in shaped.rows()] == ["b@example.com"] * 3
    assert (checked.ids(), checked.dead_letters.count()) == ([], 3)


def test_sql_that_is_ready_for_the_new_name_gets_it(calve, topic, send):
    table = calve.define(topic, transform="select id, email from records")
    first, second, _ = versions_of_email()
    send(first, (0, "a"))
    named = [{"column": "email", "matches": "."}]
    calve.define(topic, transform="select id, mail as email from records", expect=named)
    send(second, (1, "b"))
    assert [row["email"] for row in table.rows()] == ["a", "b"]


@pytest.mark.parametrize("column", ["email as mail", "email as address, 'mail' as channel"])
def test_sql_that_only_mentions_the_new_name_keeps_the_old(calve, topic, send, column):
    table = calve.define(topic, transform=f"select id, {column} from records where email like 'a%'")
    for number, fields in enumerate(versions_of_email()):
        send(fields, (number, "a"))
    assert table.ids() == [0, 1, 2]


@pytest.mark.parametrize(("where", "left"), [("person.mail = 'a'", [1]), ("person.mail is null", [0, 1])])
def test_an_erasure_knows_an_archives_columns_by_their_new_names(calve, topic, send, where, left):
    table = calve.define(topic, archive={"after": "1h", "column": "at"})
    common = [field("id", "long"), field("at", NANOS | {"logicalType": "timestamp-micros"})]
    old, new = (record_of(fields[1], name="Inner") for fields in versions_of_email()[:2])
    send([*common, field("contact", old)], (0, 0, {"email": "a"}), (1, 0, {"email": "b"}))
    calve.call("maintain")
    send([*common, field("person", new, aliases=["contact"])], (2, 4 * 10**15, {"mail": "c"}))
    archive = calve.table("shop.events_archive")
    assert archive.ids() == [0, 1]
    calve.call("erase", table.name, "--where", where, "--yes")
    assert (archive.ids(), table.ids()) == (left, [2])
    assert archive.rows()[-1]["contact"] == {"email": "b"}


def test_a_migration_gives_no_row_an_age_by_default(calve, topic, send):
    at = field("at", NANOS | {"logicalType": "timestamp-micros"}, default=0)
    table = calve.define(topic)
    send([field("id", "long")], (0,))
    send([field("id", "long"), at, field("tier", "long", default=3)], (1, 4 * 10**15, 1))
    calve.define(topic, retention={"age": "100d", "column": "at"})
    calve.call("migrate", table.name, "--keep", "tier")
    calve.call("maintain")
    assert [(row["id"], row["tier"]) for row in table.rows()] == [(0, 3), (1, 1)]


def test_a_hash_under_the_new_name_gets_a_column(calve, topic, send):
    table = calve.define(topic, mask={"contact.email": "hash"}, mask_key="0123456789abcdef")
    inner = record_of(field("x", "long"), name="Inner")
    send([field("contact", inner)], ({"x": 0},))
    send([field("person", inner, aliases=["contact"])], ({"x": 1},))
    topic.send([{"person": {"email": 7}}])
    calve.catch_up()
    assert len(table.rows()[2]["person"]["email"]) == 64


def test_a_column_with_an_expectation_is_still_folded(calve, topic):
    table = calve.define(topic, expect=[{"column": "amount", "max": 100}])
    for amount in (1, 1.5):
        topic.send([{"amount": amount}])
        calve.catch_up()
    calve.call("migrate", table.name)
    assert table.records() == [{"amount": 1}, {"amount": 1.5}]


def test_but_not_into_text(calve, topic):
    table = calve.define(topic, expect=[{"column": "amount", "max": 100}])
    for amount in (1, "many"):
        topic.send([{"amount": amount}])
        calve.catch_up()
    calve.call("migrate", table.name)
    topic.send([{"amount": 2}])
    calve.catch_up()
    assert [row["amount"] for row in table.rows()] == [1, None, 2]


def test_a_keys_nanoseconds_stay_with_it(calve, topic, send):
    table = calve.define(topic, mode="upsert", key=["at"])
    send([field("at", NANOS)], (START + 1,), (START + 2,))
    for nanos in (3, 4, 2):
        send([field("ts", NANOS, aliases=["at"])], (START + nanos,))
    assert sorted(row["at__nanos"] for row in table.rows()) == [1, 2, 3, 4]


def test_a_transform_takes_them_on_when_they_come(calve, topic, send):
    table = calve.define(topic, mode="upsert", key=["at"], transform="select v from records")
    send([field("at", NANOS | {"logicalType": "timestamp-micros"}), field("v", "long")], (START // 1000, 0))
    send([field("at", NANOS), field("v", "long")], (START + 1, 1), (START + 2, 2), (START, 3))
    assert sorted(row["v"] for row in table.rows()) == [1, 2, 3]


def test_an_erasure_spares_the_keys_of_other_nanoseconds(calve, topic, send):
    table = calve.define(topic, mode="upsert", key=["at"])
    send([field("at", NANOS), field("v", "long")], *((START + number, number) for number in range(3)))
    for number in (0, 1):
        calve.call("erase", table.name, "--where", f"v = {number}", "--yes")
        assert sorted(row["v"] for row in table.rows()) == list(range(number + 1, 3))


def test_a_migration_leaves_what_a_transform_fills(calve, topic, send):
    table = calve.define(topic)
    send([field("id", "long"), field("total", "long")], (0, 5))
    send([field("id", "long"), field("half", "long")], (1, 3))
    calve.define(topic, transform="select id, half * 2 as total from records")
    send([field("id", "long"), field("half", "long")], (2, 7))
    calve.config["tables"] = {"shop.other": {"topic": "other"}}
    calve.call("migrate", table.name)
    assert [row["total"] for row in table.rows()] == [5, None, 14]


@pytest.mark.parametrize(
    ("options", "first", "stray"),
    [({}, {"Amount": 1}, {"Amount": 500}), ({"max_columns": 2}, {}, {"amount": 500.5})],
    ids=["spelling", "overflow"],
)
def test_a_value_beside_its_column_does_not_pass_for_null(calve, topic, options, first, stray):
    calve.config["defaults"] |= {"dead_letter_limit": "100%", **options}
    plain = calve.define(topic, "shop.plain")
    shaped = calve.define(topic, "shop.shaped", transform="select id, amount from records")
    checked = calve.define(topic, expect=[{"column": "amount", "max": 100, "on_failure": "dead_letter"}])
    for record in ({"id": 0, "amount": 1, **first}, {"id": 1, **stray}, {"id": 2, "other": 1}):
        topic.send([record])
        calve.catch_up()
    assert [(table.ids(), table.dead_letters.count()) for table in (shaped, checked)] == [([0, 2], 1)] * 2
    assert "add that column" in calve.call("erase", plain.name, "--where", "amount > 99", "--yes").stdout


def test_a_delete_marker_in_another_spelling_deletes(calve, topic):
    table = calve.define(topic, mode="upsert", key=["id"], delete_when="gone")
    topic.send([{"id": 0, "gone": False, "Gone": False}, {"id": 0, "Gone": True}])
    calve.catch_up()
    assert table.rows() == []


@pytest.mark.parametrize("is_nested", [False, True])
def test_a_delete_marker_gets_a_column_in_a_table_that_is_full(calve, topic, apply, is_nested):
    def marked(number, value):
        return {"id": number, **({"meta": {"gone": value}} if is_nested else {"gone": value})}

    marker = "meta.gone" if is_nested else "gone"
    table = calve.define(topic, mode="upsert", key=["id"], delete_when=marker, max_columns=4)
    wide = [{"a": 1, "b": 1, "c": 1, "d": 1, "e": 1, "id": number} for number in range(3)]
    apply(wide, [marked(0, True)], [marked(1, "true")])
    assert [(row["id"], row["_overflow"]) for row in table.rows()] == [(2, '{"e":1}')]


def test_an_erasure_points_out_a_column_that_has_become_json(calve):
    for email in ("a@example.com", ["b@example.com"]):
        (calve.folder / "rows.jsonl").write_text(json.dumps({"email": email}))
        calve.call("load", "shop.people", "rows.jsonl")
    calve.call("migrate", "shop.people")
    said = calve.call("erase", "shop.people", "--where", "email = 'a@example.com'", "--yes").stdout
    assert "does not spell as JSON" in said
