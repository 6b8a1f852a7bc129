"""`calve erase`. Every file is searched, and PyIceberg, Iceberg Java and delta-rs read what is left."""

import hmac
import json
from base64 import b64decode

import pyarrow as pa
import pytest
from deltalake import write_deltalake

from harness.api import Api
from harness.delta import read_delta
from harness.java import agreed_rows
from harness.kafka import Record
from harness.lake import Served
from harness.remains import files_with
from harness.serializers import avro_writer, field, record_of
from harness.waiting import wait_until

# They sort first and last, so that they are the bounds of every file that has them.
ADA, ZOE = "aa.ada", "zz.zoe"


def event(number, user, kind="view"):
    return {"id": number, "email": f"{user}@x.io", "kind": kind, "amount": number}


def events(start, stop):
    users = [ADA, "max", ZOE, "mia"]
    return [
        event(number, users[number % 4], "buy" if number % 3 == 0 else "view")
        for number in range(start, stop)
    ]


def erase(calve, *arguments, where=f"email = '{ADA}@x.io'", expect=0):
    return calve.call("erase", *arguments, "--where", where, expect=expect)


def counts(output):
    lines = [line.split() for line in output.splitlines()]
    return {words[0]: words[1] for words in lines if len(words) > 3 and words[0].startswith("shop.")}


def test_a_person_is_in_no_file_afterwards_and_does_not_come_back(calve, topic, java):
    bronze = calve.define(topic, "shop.clicks", keep_raw=True, publish=["delta"])
    silver = calve.define(
        topic, "shop.buys", transform="select id, upper(email) as who from records where kind = 'buy'"
    )
    calve.config["models"] = {
        "shop.totals": "select email, sum(amount) as total from shop.clicks group by 1",
        "shop.top": "select email from shop.totals order by email limit 1",
    }
    for start in (0, 20):
        topic.send([*events(start, start + 20), f'{{"email": "{ADA}@x.io", oops'.encode()])
        calve.catch_up()
        bronze.load().manage_snapshots().create_tag(bronze.snapshot_id(), f"keep-{start}").commit()
    topic.send([f'{{"email": "not{ADA[1:]}@x.io", oops'.encode()])
    calve.catch_up()
    before = files_with(calve.warehouse, ADA)
    assert all(
        any(part in name for name in before) for part in ("_delta_log", ".avro", "_dlq", "totals", "top")
    )

    planned = erase(calve, bronze.name).stdout
    assert files_with(calve.warehouse, ADA) == before
    done = erase(calve, bronze.name, "--yes").stdout

    assert (
        counts(done)
        == counts(planned)
        == {
            "shop.clicks": "10",
            "shop.clicks_dlq": "2",
            "shop.buys": "4",
            "shop.buys_dlq": "2",
            "shop.totals": "computed",
            "shop.top": "computed",
        }
    )
    assert f"the topic {topic.name}" in done
    assert "shop.clicks_dlq: 1 dead letter" in done
    assert files_with(calve.warehouse, ADA) == files_with(calve.warehouse, ADA.upper()) == []
    others = [number for number in range(40) if number % 4]
    assert [row["id"] for row in agreed_rows(java, bronze)] == others
    assert sorted(row["id"] for row in read_delta(bronze.load().location())) == others
    assert silver.ids() == [number for number in others if number % 3 == 0]
    assert calve.table("shop.top").records() == [{"email": "max@x.io"}]
    for table in (bronze, silver):
        calve.call("verify", table.name)

    # Neither a new table, nor a rebuild, nor reading again brings the person back. A new record is a new row.
    calve.call("rebuild", silver.name)
    again = calve.define(topic, "shop.again", keep_raw=True)
    calve.set_offsets(bronze, "earliest")
    calve.catch_up()
    assert again.ids() == others
    assert bronze.ids() == sorted(others * 2)
    calve.call("rebuild", silver.name, "--from", again.name)
    assert files_with(calve.warehouse, ADA) == files_with(calve.warehouse, ADA.upper()) == []
    topic.send([event(100, ADA)])
    calve.catch_up()
    assert again.ids() == [*others, 100]


def test_the_audit_has_only_a_keyed_hash(calve, topic):
    table = calve.define(topic)
    topic.send(events(0, 8))
    calve.catch_up()
    condition = f"email = '{ADA}@x.io'"
    output = erase(calve, table.name, "--yes", where=condition).stdout

    secret = b64decode(json.loads((calve.warehouse / ".calve/erased/secret.json").read_text())["secret"])
    digest = "hmac-sha256:" + hmac.new(secret, condition.encode(), "sha256").hexdigest()
    assert digest in output
    assert [
        (row["action"], row["tables"], row["detail"], row["outcome"], row["records"])
        for row in sorted(calve.table("calve.audit").rows(), key=lambda row: row["event_time"])
    ] == [
        ("erase", [table.name], digest, "begun", 0),
        ("erase", [table.name], digest, "ok", 2),
    ]


@pytest.mark.parametrize(("version", "key"), [(2, ["email"]), (3, None)])
def test_a_mirror_loses_old_versions_and_tombstones_too(calve, topic, java, version, key):
    options = {
        "mode": "upsert",
        "format_version": version,
        "maintenance": False,
        **({"key": key} if key else {}),
    }
    table = calve.define(topic, **options)

    def put(user, number):
        return Record(event(number, user), f"{user}@x.io".encode())

    for batch in (
        [put(ADA, 0), put(ADA, 1), put("max", 2), put(ZOE, 3)],
        [put(ADA, 4), put("max", 5), Record(None, f"{ZOE}@x.io".encode())],
    ):
        topic.send(batch)
        calve.catch_up()
    assert any("_tombstones" in name for name in files_with(calve.warehouse, ZOE))

    # Only the last version meets the first condition, and only a deleted one the second.
    erase(calve, table.name, "--yes", "--where", "id = 3", where="id = 4")
    assert files_with(calve.warehouse, ADA) == files_with(calve.warehouse, ZOE) == []
    assert [row["id"] for row in agreed_rows(java, table)] == [5]

    calve.set_offsets(table, "earliest")
    calve.catch_up()
    assert files_with(calve.warehouse, ADA) == []
    assert [row["id"] for row in agreed_rows(java, table)] == [5]


def test_rows_that_were_loaded_from_one_line_are_told_apart(calve):
    (calve.folder / "rows.json").write_text(json.dumps([event(0, ADA), event(1, ZOE)]))
    calve.call("load", "shop.loaded", "rows.json")
    erase(calve, "shop.loaded", "--yes", where="id = 0")
    assert calve.table("shop.loaded").ids() == [1]


def test_a_tombstone_that_was_kept_for_rollbacks_goes_too(calve, topic):
    table = calve.define(topic, mode="upsert", maintenance=False)
    for record in (event(0, ADA), None, event(1, ADA)):
        topic.send([Record(record, ADA.encode())])
        calve.catch_up()
    assert any("_tombstones" in name for name in files_with(calve.warehouse, ADA))
    erase(calve, table.name, "--yes", where="id = 1")
    assert files_with(calve.warehouse, ADA) == []


@pytest.mark.parametrize(
    ("files", "content"),
    [
        ("secret.json", None),
        ("secret.json", ""),
        ("topics/*/*", ""),
        ("topics/*/*", '{"version":1,"logs":[7]}'),
    ],
)
def test_a_table_waits_for_its_memory_of_erasures_to_be_restored(calve, topic, files, content):
    table = calve.define(topic, mode="upsert", key=["id"])
    for batch in ([event(1, "maiden"), event(2, "max")], [event(1, ADA)]):
        topic.send(batch)
        calve.catch_up()
    calve.call("maintain", "--rewrite")
    erase(calve, table.name, "--yes")
    calve.set_offsets(table, "earliest")

    backup = {path: path.read_bytes() for path in (calve.warehouse / ".calve/erased").glob(files)}
    for path in backup:
        path.unlink() if content is None else path.write_text(content)
    assert "Restore it from a backup" in erase(calve, table.name, "--yes", expect=1).stderr
    assert "Restore it from a backup" in calve.catch_up(expect=1).stderr

    for path, original in backup.items():
        path.write_bytes(original)
    calve.catch_up()
    assert table.ids() == [2]


def test_a_row_that_only_used_to_meet_the_condition_stays(calve, topic):
    table = calve.define(topic, mode="upsert", key=["id"], maintenance=False)
    for user in (ADA, "max"):
        topic.send([event(1, user), event(2 if user == ADA else 3, "mia")])
        calve.catch_up()
    erase(calve, table.name, "--yes")

    assert files_with(calve.warehouse, ADA) == []
    assert sorted((row["id"], row["email"]) for row in table.rows()) == [
        (1, "max@x.io"),
        (2, "mia@x.io"),
        (3, "mia@x.io"),
    ]


def test_a_mirror_by_another_key_keeps_other_people(calve, topic):
    table = calve.define(topic)
    last_seen = calve.define(topic, "shop.kinds", mode="upsert", key=["kind"], maintenance=False)
    for record in (event(0, "max"), event(1, ADA), event(2, "mia", "buy")):
        topic.send([record])
        calve.catch_up()
    erase(calve, table.name, "--yes")

    assert files_with(calve.warehouse, ADA) == []
    assert (table.ids(), last_seen.ids()) == ([0, 2], [2])
    calve.call("verify", last_seen.name)
    calve.set_offsets(last_seen, "earliest")
    calve.catch_up()
    assert last_seen.ids() == [0, 2]


def test_a_number_in_a_dead_letter_takes_no_row_of_another_table(calve, topic):
    strict = calve.define(topic, schema={"id": "long"}, dead_letter_limit="100%")
    loose = calve.define(topic, "shop.loose")
    topic.send([{"id": 42}, {"id": 1, "product": {"id": 42}}])
    calve.catch_up()
    erase(calve, strict.name, "--yes", where="id = 42")

    assert (strict.ids(), strict.dead_letters.count(), loose.ids()) == ([], 0, [1])
    calve.call("verify", strict.name)


def test_a_posted_row_loses_its_earlier_versions(calve):
    calve.config["tables"] = {"shop.people": {"mode": "upsert", "key": ["id"], "maintenance": False}}
    api = Api(calve)
    api.post("shop.people", [event(1, "maiden"), event(2, "max")])
    api.post("shop.people", event(1, ADA))
    erase(calve, "shop.people", "--yes")

    assert files_with(calve.warehouse, ADA) == files_with(calve.warehouse, "maiden") == []
    assert calve.table("shop.people").ids() == [2]


def test_a_history_and_an_archive_go_with_their_tables(calve, kafka):
    def change(op, lsn, number, user):
        after = event(number, user)
        return Record(
            {"after": after, "source": {"connector": "postgresql", "lsn": lsn}, "op": op},
            b'{"id":%d}' % number,
        )

    changes, visits = kafka.create_topic(), kafka.create_topic()
    mirror = calve.define(changes, "shop.people", mode="debezium", history=True)
    calve.define(
        visits, "shop.visits", archive={"after": "1h", "column": "at"}, columns={"at": "timestamptz"}
    )
    changes.send([change("c", 1, 1, "maiden"), change("c", 2, 2, "max"), change("u", 3, 1, ADA)])
    visits.send([{**each, "at": "2020-01-01T00:00:00Z"} for each in events(0, 8)])
    calve.catch_up()
    calve.call("maintain")
    archive = calve.table("shop.visits_archive")
    assert archive.ids() == list(range(8))

    (calve.folder / "people.sql").write_bytes(
        f"\ufeffemail in (\r\n'{ADA}@x.io', -- asked first\r\n'{ZOE}@x.io');\r\n".encode()
    )
    calve.call("erase", mirror.name, "shop.visits", "--where-file", "people.sql", "--yes")

    assert [files_with(calve.warehouse, user) for user in (ADA, ZOE, "maiden")] == [[], [], []]
    assert (mirror.ids(), calve.table("shop.people_history").ids(), archive.ids()) == ([2], [2], [1, 3, 5, 7])


def test_a_stopped_delta_log_keeps_only_the_snapshot_that_it_has_come_to(calve, topic):
    table = calve.define(topic, publish=["delta"])
    topic.send([event(0, "max")])
    calve.catch_up()
    published = table.snapshot_id()
    write_deltalake(table.load().location(), pa.table({"id": [99]}), mode="append", schema_mode="merge")
    topic.send([event(1, ADA), event(2, "mia")])
    calve.catch_up(expect=1)

    assert "the snapshot with the tag calve-delta" in erase(calve, table.name, "--yes").stdout
    assert {each.snapshot_id for each in table.load().snapshots()} == {published, table.snapshot_id()}
    assert (table.ids(), files_with(calve.warehouse, ADA)) == ([0, 2], [])


def test_binary_dead_letters_and_partition_values_go(calve, topic, registry):
    table = calve.define(
        topic,
        partition_by=["email"],
        publish=["delta"],
        expect=[{"column": "id", "max": 3, "on_failure": "dead_letter"}],
        dead_letter_limit="100%",
    )
    write = avro_writer(
        registry,
        topic,
        record_of(
            field("id", "long"), field("email", "string"), field("kind", "string"), field("amount", "long")
        ),
    )
    topic.send([write(each) for each in events(0, 8)])
    calve.catch_up()
    erase(calve, table.name, "--yes")

    assert files_with(calve.warehouse, ADA) == []
    assert (table.ids(), [row["_kafka"]["offset"] for row in table.dead_letters.rows()]) == (
        [1, 2, 3],
        [5, 6, 7],
    )


def test_it_runs_beside_a_worker(calve, kafka):
    topic = kafka.create_topic(3)
    table = calve.define(topic, publish=["delta"], freshness="100ms")
    api = Api(calve)
    topic.send(events(0, 400))
    api.post(table.name, event(-1, ADA))
    calve.wait_for_rows(table, 401)

    erasure = calve.spawn("erase", table.name, "--where", f"email = '{ADA}@x.io'", "--yes")
    sent = 400
    while erasure.exit_code is None or sent < 500:
        topic.send([event(number, "max") for number in range(sent, sent + 10)])
        sent += 10
    erasure.finish()

    expected = [number for number in range(sent) if number >= 400 or number % 4]
    calve.wait_for_rows(table, len(expected))
    wait_until("Delta has them", lambda: len(read_delta(table.load().location())) == len(expected))
    api.worker.terminate()
    assert table.ids() == expected
    assert files_with(calve.warehouse, ADA) == []
    calve.call("verify", table.name)


def test_the_same_offsets_of_a_later_topic_are_other_records(calve, topic):
    table = calve.define(topic)
    topic.send([event(0, "max"), event(1, ADA)])
    calve.catch_up()
    topic.recreate().send([event(2, ADA), event(3, "max")])
    calve.set_offsets(table, "earliest")
    calve.catch_up()
    erase(calve, table.name, "--yes")
    assert table.ids() == [0, 3]


def test_another_log_of_the_topic_is_named_as_out_of_reach(calve, topic):
    table, other = calve.define(topic), calve.define(topic, "shop.other")
    topic.send(events(0, 4))
    calve.catch_up()
    erase(calve, table.name, "--yes")
    topic.recreate().send(events(0, 4))
    assert "erase again" in calve.call("offsets", "set", table.name, "--to", "earliest").stderr
    assert f"{other.name}, which has read another topic called" in erase(calve, table.name).stdout


def test_a_model_that_keeps_its_history_cannot_be_rolled_back_to_the_person(calve, topic):
    table = calve.define(topic)
    calve.config["models"] = {"shop.all": f"select email from {table.name}"}
    topic.send(events(0, 4))
    calve.catch_up()
    model = calve.table("shop.all")
    before = model.snapshot_id()
    model.load().transaction().set_properties({"gc.enabled": "false"}).commit_transaction()
    erase(calve, table.name, "--yes")
    assert (
        "before an erasure"
        in calve.call("rollback", model.name, "--to", str(before), "--skip", expect=1).stderr
    )


def test_a_table_whose_progress_is_unreadable_is_named_as_out_of_reach(calve, topic):
    table, other = calve.define(topic), calve.define(topic, "shop.other")
    topic.send(events(0, 4))
    calve.catch_up()
    other.load().transaction().set_properties({"calve.progress": '{"version":99}'}).commit_transaction()
    assert "shop.other, which may have copies" in erase(calve, table.name, "--yes").stdout


def test_a_dropped_table_is_named_as_out_of_reach_and_reached_once_it_is_back(calve, topic):
    table, other = calve.define(topic), calve.define(topic, "shop.other")
    topic.send(events(0, 4))
    calve.catch_up()
    del calve.config["tables"][other.name]
    Served(calve).pyiceberg().drop_table(other.name)
    assert "1 dropped table, which `calve undrop` lists" in erase(calve, table.name, "--yes").stdout
    calve.call("undrop", other.name)
    assert other.ids() == [0, 1, 2, 3]
    assert "dropped table" not in erase(calve, table.name, "--yes").stdout
    assert other.ids() == [1, 2, 3]


def test_mistakes_change_nothing_and_what_is_out_of_reach_is_named(calve, kafka, topic):
    table = calve.define(topic, "shop.people")
    orders = kafka.create_topic()
    calve.define(
        orders,
        "shop.orders",
        transform="select r.id, p.email from records r join shop.people p on p.id = r.id",
    )
    calve.config["models"] = {"shop.all": "select email from shop.people"}
    topic.send([*events(0, 4), {"id": 4, "email": 7}])
    orders.send([{"id": 0}])
    calve.catch_up()
    table.load().manage_snapshots().create_branch(table.snapshot_id(), "draft").commit()

    for name, where, complaint in [
        (table.name, "emial = 'x'", "no column 'emial'; did you mean 'email'?"),
        (table.name, "email = ", "syntax error"),
        (table.name, " ", "the condition is empty"),
        (table.name, "email::int = 1", "the condition fails on a row"),
        (table.name, "id in (select id from shop.orders)", "shop.orders"),
        ("shop.all", "email = 'x'", "it is a model"),
    ]:
        assert complaint in erase(calve, name, "--yes", where=where, expect=2).stderr
    assert table.ids() == [0, 1, 2, 3, 4]

    del calve.config["models"]
    report = erase(calve, table.name, "--yes").stdout
    for place in (
        "the branch 'draft'",
        "shop.all: a model that this configuration lacks",
        "shop.orders: whatever",
        "email__long",
    ):
        assert place in report
    assert table.ids() == [1, 2, 3, 4]
    assert len(table.load().scan().use_ref("draft").to_arrow()) == 5
