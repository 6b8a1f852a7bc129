"""A masked value is in no file of the warehouse and in no log, whatever becomes of its record."""

import hmac
import json
import resource
from random import Random

import pytest

from harness.kafka import Record
from harness.remains import files_with
from harness.serializers import avro_writer, bare_avro, compile_proto, field, protobuf_record, record_of

SECRET = "0123456789abcdef0123"
PERSONAL = "PERSONAL"  # Every value to be masked has this in it.
EMAIL = f"{PERSONAL}@example.com"


def hashed(text):
    return hmac.new(SECRET.encode(), text.encode(), "sha256").hexdigest()


@pytest.fixture
def masked(calve):
    calve.environment["MASK_KEY"] = SECRET
    calve.config["defaults"] |= {"mask_key": "${MASK_KEY}", "keep_raw": True, "dead_letter_limit": "100%"}
    yield lambda expect=0: calve.call("run", "--until-caught-up", "--log-level", "debug", expect=expect)
    for folder in (calve.warehouse, calve.folder / "logs"):
        assert files_with(folder, PERSONAL) + files_with(folder, SECRET) == []


def test_the_search_finds_a_value_that_is_not_masked(calve, topic):
    calve.define(topic)
    topic.send([{"text": "x" * 40 + PERSONAL * 50}])
    calve.catch_up()
    assert [name.rpartition(".")[2] for name in files_with(calve.warehouse, PERSONAL * 50)] == ["parquet"]


def test_json_with_its_key_headers_raw_bytes_and_dead_letters(calve, topic, masked):
    mask = {"email": "hash", "user.phone": "redact", "cards.number": "drop", "secrets": "drop"}
    mask |= {"_kafka.key": "hash", "_kafka.headers.ip": "redact"}
    table = calve.define(topic, mask=mask, expect=[{"column": "id", "max": 5, "on_failure": "dead_letter"}])
    value = {
        "id": 0,
        "email": EMAIL,
        "user": {"phone": PERSONAL, "age": 3},
        "secrets": {PERSONAL: [PERSONAL]},
    }
    value["cards"] = [{"number": PERSONAL, "kind": "visa"}]
    topic.send(
        [
            Record(value, key=EMAIL.encode(), headers=[("ip", PERSONAL.encode()), ("via", b"web")]),
            rb'{"id": 1, "E\u006dail": "%s", "user.phone": "PERSONAL"}' % EMAIL.encode(),
            value | {"id": 6},
            b'{"email": "PERSONAL", "email": "PERSONAL too"}',
            b'{"email": "PERSONAL", cut short',
            json.dumps(json.dumps(value)).encode(),
            b"\x00\x00\x00\x00\x09PERSONAL",
        ]
    )
    masked()

    first, second = table.rows()
    assert (first["email"], first["user"], first["cards"]) == (
        hashed(EMAIL),
        {"phone": "[redacted]", "age": 3},
        [{"kind": "visa"}],
    )
    assert second["email"] == hashed(EMAIL)
    assert first["_kafka"]["key"] == hashed(EMAIL).encode()
    assert [header["value"] for header in first["_kafka"]["headers"][:2]] == [b"[redacted]", b"web"]
    assert json.loads(first["_raw"])["secrets"] is None
    letters = table.dead_letters.rows()
    assert [row["error_code"] for row in letters] == [
        "expectation_failed",
        "duplicate_key",
        *["unmaskable"] * 3,
    ]

    del calve.config["tables"][table.name]["expect"]
    assert "3 records still bad, as unmaskable" in calve.call("dlq", "retry", table.name).stdout
    assert [row["email"] for row in table.rows()] == [hashed(EMAIL)] * 3


def test_avro(calve, topic, registry, masked):
    address = record_of(field("street", "string"), field("floor", "int"), name="Address")
    schema = record_of(
        field("email", "string"),
        field("home", address),
        field("earlier", {"type": "array", "items": "Address"}),
        field("notes", {"type": "map", "values": ["null", "string"]}),
        field("photo", ["null", "bytes"]),
        field("id", "long"),
    )
    mask = {
        "email": "hash",
        "home": "drop",
        "earlier.street": "redact",
        "notes.doctor": "drop",
        "photo": "drop",
    }
    table = calve.define(topic, mask=mask)
    place = {"street": PERSONAL, "floor": 4}
    value = {"email": EMAIL, "home": place, "earlier": [place] * 2, "photo": PERSONAL.encode(), "id": 7}
    record = avro_writer(registry, topic, schema)(value | {"notes": {"doctor": PERSONAL, "door": "blue"}})
    topic.send([record, record.value[:-1]])
    masked()
    assert table.records() == [
        {
            "email": hashed(EMAIL),
            "home": {"street": "", "floor": 0},
            "earlier": [{"street": "[redacted]", "floor": 4}] * 2,
            "notes": {"doctor": None, "door": "blue"},
            "photo": None,
            "id": 7,
        }
    ]
    assert [row["error_code"] for row in table.dead_letters.rows()] == ["unmaskable"]


def test_an_erasure_by_a_value_that_is_hashed_says_that_it_finds_nobody(calve, topic, masked):
    table = calve.define(topic, mask={"email": "hash"})
    topic.send([{"id": 1, "email": EMAIL}])
    masked()

    missed = calve.call("erase", table.name, "--where", f"email = '{EMAIL}'", "--yes").stdout
    assert "the original values of email, which are masked; name them by their hashes" in missed
    assert "No row meets the condition" in missed
    assert "masked" not in calve.call("erase", table.name, "--where", "id = 1").stdout
    assert (
        "No row"
        not in calve.call("erase", table.name, "--where", f"email = '{hashed(EMAIL)}'", "--yes").stdout
    )
    assert table.rows() == []


def test_a_number_with_a_schema_cannot_be_hashed_and_stops_the_table(calve, topic, registry, masked):
    table = calve.define(topic, mask={"id": "hash"})
    topic.send([avro_writer(registry, topic, record_of(field("id", "long")))({"id": 7})])
    assert "a type other than text" in masked(expect=1).stderr
    assert table.rows() == []


def test_protobuf(calve, topic, registry, masked):
    person = compile_proto(
        """syntax = "proto3"; import "google/protobuf/wrappers.proto";
        message Person {
          string email = 1; repeated Card cards = 2; map<string, string> notes = 3; repeated int32 pins = 4;
          google.protobuf.StringValue nick = 5; int64 id = 6;
          message Card { optional string number = 1; string kind = 2; }
        }"""
    )("Person")
    mask = {"email": "hash", "cards.number": "drop", "notes.doctor": "redact", "pins": "drop", "nick": "hash"}
    table = calve.define(topic, mask=mask)
    notes = {"doctor": PERSONAL, "door": "blue"}
    cards = [{"number": PERSONAL, "kind": "visa"}]
    message = person(email=EMAIL, cards=cards, notes=notes, pins=[1, 2], nick={"value": PERSONAL}, id=7)
    topic.send([protobuf_record(registry, topic, message)])
    masked()
    assert table.records() == [
        {
            "email": hashed(EMAIL),
            "cards": [{"number": None, "kind": "visa"}],
            "notes": {"doctor": "[redacted]", "door": "blue"},
            "pins": [],
            "nick": hashed(PERSONAL),
            "id": 7,
        }
    ]


def test_a_mirror_whose_key_is_hashed_still_finds_its_rows(calve, topic, masked):
    table = calve.define(topic, mode="debezium", history=True, mask={"email": "hash", "bio": "hash"})

    def change(op, email, bio):
        row = {"email": email, "bio": bio}
        event = {"op": op, "before": row if op == "d" else None, "after": None if op == "d" else row}
        return Record(event, key=json.dumps({"email": email}).encode())

    topic.send([change("c", EMAIL, PERSONAL), change("c", PERSONAL, PERSONAL)])
    masked()
    topic.send([change("u", EMAIL, "__debezium_unavailable_value"), change("d", PERSONAL, PERSONAL)])
    masked()
    assert table.records() == [{"email": hashed(EMAIL), "bio": hashed(PERSONAL)}]
    assert calve.table(f"{table.name}_history").count() == 4

    calve.config["tables"][table.name]["mask"]["email"] = "redact"
    topic.send([change("u", EMAIL, PERSONAL)])
    assert "its mask must be 'hash'" in masked(expect=1).stderr
    del calve.config["tables"][table.name]["history"]
    calve.config["tables"][table.name]["mask"]["email"] = "none"
    assert "its mask has been added or removed" in masked(expect=1).stderr


def test_a_record_that_is_no_change_event_is_withheld(calve, topic, masked):
    table = calve.define(topic, mode="debezium", key=["id"], mask={"email": "hash"})
    row = {"id": 1, "email": EMAIL}
    topic.send([row, row | {"op": "c"}, {"payload": {"op": "c", "after": row}}])
    masked()
    assert [row["error_code"] for row in table.dead_letters.rows()] == ["unmaskable"] * 3


def test_a_plain_key_deletes_the_row_of_its_hash(calve, topic, registry, masked):
    table = calve.define(topic, mode="upsert", key=["email"], mask={"email": "hash"})
    emails = [f"{n}{EMAIL}" for n in range(4)]
    topic.send({"email": email} for email in emails)
    in_avro = registry.add(f"{topic.name}-key", {"type": "string"}) + bare_avro("string", emails[2])
    topic.send(Record(None, key=key) for key in (emails[0].encode(), json.dumps(emails[1]).encode(), in_avro))
    masked()
    assert table.records() == [{"email": hashed(emails[3])}]


@pytest.mark.parametrize("options", [{"key": ["email"]}, {}], ids=["a column", "the Kafka key"])
def test_hashes_that_identify_rows_keep_their_secret(calve, topic, masked, options):
    table = calve.define(topic, mode="upsert", mask={"email": "hash"}, **options)
    key = json.dumps({"email": EMAIL}).encode()
    topic.send([Record({"email": EMAIL, "v": 1}, key)])
    masked()
    topic.send([Record({"email": EMAIL, "v": 2}, key)])
    calve.environment["MASK_KEY"] = SECRET[::-1]
    assert "'mask_key' is not the one" in masked(expect=1).stderr
    assert "'mask_key' is not the one" in calve.call("check", expect=2).stdout
    calve.environment["MASK_KEY"] = SECRET
    masked()
    assert table.records() == [{"email": hashed(EMAIL), "v": 2}]


def test_other_tables_may_change_it(calve, topic, masked):
    table = calve.define(topic, mode="upsert", key=["id"], mask={"email": "hash"})
    for secret in (SECRET[::-1], SECRET):
        calve.environment["MASK_KEY"] = secret
        topic.send([{"id": 1, "email": EMAIL}])
        masked()
    assert table.records() == [{"id": 1, "email": hashed(EMAIL)}]


def test_so_may_a_load_that_replaces_every_row(calve, masked):
    calve.config["tables"]["shop.people"] = {"mode": "upsert", "key": ["email"], "mask": {"email": "hash"}}
    (calve.folder / "rows.jsonl").write_text(json.dumps({"email": EMAIL}))
    calve.environment["MASK_KEY"] = SECRET[::-1]
    calve.call("load", "shop.people", "rows.jsonl")
    calve.environment["MASK_KEY"] = SECRET
    calve.call("load", "shop.people", "rows.jsonl", expect=2)
    calve.call("load", "shop.people", "rows.jsonl", "--mode", "replace")
    calve.call("load", "shop.people", "rows.jsonl")
    assert calve.table("shop.people").records() == [{"email": hashed(EMAIL)}]


@pytest.mark.parametrize(
    ("column", "mask", "key", "deletes"),
    [
        ("sku", {"_kafka.key": "hash"}, b"{a}", False),
        ("sku", {"_kafka.key": "redact", "sku": "hash"}, b"{a}", False),
        ("sku", {"_kafka.key": "hash", "sku": "hash"}, b'{"sku": "{a}"}', False),
        ("sku", {"_kafka.key": "hash", "sku": "hash"}, b"{a}", True),
        ("_kafka.key", {"_kafka.key": "hash"}, b"{a}", True),
    ],
)
def test_a_delete_that_a_mask_hides_is_a_dead_letter(calve, topic, masked, column, mask, key, deletes):
    table = calve.define(topic, mode="upsert", key=[column], mask=mask)
    topic.send([Record({"sku": "{a}"}, key), Record(None, key)])
    masked()
    assert (len(table.rows()), calve.status(table)["dead_letters"]) == ((0, 0) if deletes else (1, 1))


def test_an_older_file_does_not_load_past_the_workers_mask(calve, topic, masked):
    table = calve.define(topic, mask={"user": "drop"})
    topic.send([{"id": 0, "user": {"email": EMAIL}}])
    masked()
    (calve.folder / "rows.jsonl").write_text(json.dumps({"id": 1, "user": {"email": "a@example.com"}}))
    for options in (
        {"freshness": "1s"},
        {"topic": topic.name, "mask": {"user.phone": "drop"}},
        {"topic": topic.name},
    ):
        calve.config["tables"][table.name] = options
        assert "a mask on 'user'" in calve.call("load", table.name, "rows.jsonl", expect=2).stderr
    masked()
    calve.call("load", table.name, "rows.jsonl")
    assert sorted(table.ids()) == [0, 1]


def test_a_rebuild_knows_of_a_mask_that_has_been_taken_off(calve, topic):
    calve.define(topic, "shop.bronze", keep_raw=True, mask={"email": "drop"})
    silver = calve.define(topic, "shop.silver", transform="select id, email from records")
    topic.send([{"id": 0, "email": EMAIL}])
    calve.catch_up()
    calve.define(topic, "shop.bronze", keep_raw=True)
    calve.catch_up()
    assert "has masked the values of 'email'" in calve.call("rebuild", silver.name, expect=1).stderr
    assert silver.records() == [{"id": 0, "email": EMAIL}]


def test_nor_does_it_mix_the_hashes_of_two_secrets(calve, topic, masked):
    calve.define(topic, "shop.bronze", keep_nulls=True, mask={"email": "hash"})
    topic.send([{"email": EMAIL}])
    masked()
    calve.environment["MASK_KEY"] = SECRET[::-1]
    mirror = calve.define(topic, mode="upsert", key=["email"], mask={"email": "hash"})
    topic.send([{"email": EMAIL}])
    masked()
    refusal = calve.call("rebuild", mirror.name, "--from", "shop.bronze", expect=1).stderr
    assert "another 'mask_key'" in refusal


def test_what_a_route_refuses_is_masked_too(calve, topic, masked):
    route = calve.route(topic, by={"field": "kind"}, mask={"email": "hash"})
    topic.send([{"kind": "a", "email": EMAIL}, {"email": EMAIL}, b'{"email": PERSONAL}'])
    masked()
    assert calve.table("shop.events_a").records() == [{"kind": "a", "email": hashed(EMAIL)}]
    values = [row["value"] for row in route.dead_letters.rows()]
    assert values == [json.dumps({"email": hashed(EMAIL)}).encode(), b""]


def test_a_routes_dead_letter_is_hashed_once_however_often_its_commit_is_tried(calve, topic, masked):
    route = calve.route(topic, by={"field": "kind"}, mask={"email": "hash"})
    worker = calve.start()
    topic.send([{"kind": "a"}])
    calve.wait_for_rows(calve.table("shop.events_a"), 1)
    resource.prlimit(worker.pid, resource.RLIMIT_FSIZE, (1 << 17, resource.RLIM_INFINITY))
    topic.send([{"email": EMAIL, "noise": Random(1).randbytes(200_000).hex()}])
    worker.wait_until("a commit has failed", lambda: "too large" in worker.stderr)
    resource.prlimit(worker.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
    worker.wait_until("it has landed", lambda: "went to shop.events_dlq" in worker.stderr)
    worker.terminate()
    masked()
    assert [json.loads(row["value"])["email"] for row in route.dead_letters.rows()] == [hashed(EMAIL)]


def test_a_misspelt_field_is_pointed_out(calve, topic):
    calve.define(topic, mask={"emial": "drop"})
    topic.send([{"email": "a@b"}])
    assert "mask names 'emial', which no record has had" in calve.call("check", "--sample", 1).stdout
    assert "mask names 'emial'" in calve.catch_up().stderr
