"""Records that are posted, read back by PyIceberg and Iceberg Java."""

import gzip
import json
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest

from harness.api import DESCRIPTION, Api, json_lines
from harness.java import agreed_rows
from harness.kafka import numbered
from harness.lake import make_key, use_postgres
from harness.paths import CHECKOUT
from harness.relay import Relay
from harness.table import local_path, record_fields
from harness.waiting import wait_until
from harness.web import call

EVENTS = [{"id": 1, "name": "é"}, {"id": 2, "name": "b\nc"}]


def message(response):
    return response.json["error"]["message"]


def test_every_form_of_body_gives_the_same_rows(calve, java):
    api, lines = Api(calve), json_lines(EVENTS)
    forms = {
        "array": (json.dumps(EVENTS).encode(), {}),
        "pretty": (json.dumps(EVENTS, indent=2).encode(), {"content_type": "application/json"}),
        "objects": ("\n".join(json.dumps(each, indent=2) for each in EVENTS).encode(), {}),
        "lines": (lines, {"content_type": "application/x-ndjson"}),
        "windows": (b"\xef\xbb\xbf" + lines.replace(b"\n", b"\r\n\r\n"), {}),
        "chunked": (lines, {"transfer_encoding": "chunked"}),
        "gzip": (gzip.compress(lines), {"content_encoding": "gzip"}),
        "zstd": (pa.compress(lines, "zstd", asbytes=True), {"content_encoding": "zstd"}),
        "undeclared": (gzip.compress(lines), {}),
    }
    for name, (body, headers) in forms.items():
        sent = b"%x\r\n%b\r\n0\r\n\r\n" % (len(body), body) if name == "chunked" else body
        answer = api.post(f"shop.{name}", sent, **headers)
        assert (answer.status, answer.json.get("rows"), answer.json.get("errors")) == (200, 2, []), name
        assert calve.table(f"shop.{name}").records() == EVENTS, name
    assert api.post("shop.array", {"id": 3, "more": True}).json["rows"] == 1
    assert [row["more"] for row in agreed_rows(java, calve.table("shop.array"))] == [None, None, True]
    calve.wait_for_status(calve.table("shop.array"), rows=3, state="on_request")
    calve.call("wait", "shop.array", "--through", "now", "--timeout", "10s")


def test_bad_records_are_reported_kept_and_retried(calve):
    calve.config["tables"]["shop.events"] = {"schema": {"id": "long"}}
    table, api = calve.table("shop.events"), Api(calve)
    body = b'{"id":1}\n\n{"id":"two"}\n{"id":\n{"id":4,"note":"x"}\n{"id":5}\n'
    answer = api.post(table.name, body, idempotency_key="a").json

    assert (answer["records"], answer["rows"], answer["dead_letters"]) == (5, 2, 3)
    assert [(each["record"], each["line"], each["code"]) for each in answer["errors"]] == [
        (1, 3, "type_mismatch"),
        (2, 4, "malformed_json"),
        (3, 5, "unknown_field"),
    ]
    assert api.post(table.name, body, idempotency_key="a").json == {**answer, "replayed": True}
    assert [row["value"] for row in table.dead_letters.rows()] == body.splitlines()[2:5]
    api.worker.terminate()
    calve.config["tables"]["shop.events"]["schema"]["note"] = "string"
    calve.call("dlq", "retry", table.name)
    assert (table.ids(), len(table.dead_letters.rows())) == ([1, 4, 5], 2)


def test_masks_transforms_and_expectations_apply(calve):
    calve.config["tables"]["shop.events"] = {
        "mask": {"email": "redact"},
        "transform": "select id, email, amount * 2 as doubled from records where id > 0",
        "expect": [{"column": "doubled", "min": 0, "on_failure": "dead_letter"}],
    }
    table, api = calve.table("shop.events"), Api(calve)
    sent = [
        {"id": id_, "email": "a@example.org", "amount": amount} for id_, amount in [(1, 2), (0, 2), (3, -1)]
    ]
    answer = api.post(table.name, sent).json

    assert (answer["rows"], answer["filtered"], answer["errors"][0]["code"]) == (1, 1, "expectation_failed")
    assert [(row["id"], row["doubled"]) for row in table.rows()] == [(1, 4)]
    assert "example.org" not in repr(table.rows() + table.dead_letters.rows())
    api.worker.terminate()
    calve.config["tables"].clear()
    refused = Api(calve).post(table.name, sent)
    assert (refused.status, "use the configuration that lists it" in message(refused)) == (409, True)


def test_a_table_that_stops_at_bad_records_takes_none_of_the_request(calve):
    calve.config["tables"]["shop.events"] = {"schema": {"id": "long"}, "on_error": "stop"}
    api = Api(calve)
    with ThreadPoolExecutor(8) as pool:
        bodies = [json_lines([{"id": n}, {"id": "x" if n % 2 else n + 100}]) for n in range(8)]
        answers = list(pool.map(lambda body: api.post("shop.events", body), bodies))
    assert [answer.status for answer in answers] == [200, 422] * 4
    assert "line 2" in message(answers[1])
    assert calve.table("shop.events").ids() == [0, 2, 4, 6, 100, 102, 104, 106]


def test_concurrent_requests_share_commits_and_repeats_count_once(calve):
    calve.config["defaults"]["freshness"] = "30s"
    table, api = calve.table("shop.events"), Api(calve)
    with ThreadPoolExecutor(60) as pool:
        answers = list(
            pool.map(lambda n: api.post(table.name, {"id": n // 2}, idempotency_key=f"k{n // 2}"), range(120))
        )
    assert table.ids() == list(range(60))
    assert sum(answer.json["replayed"] for answer in answers) == 60
    assert table.load().metadata.last_sequence_number < 30

    reused = api.post(table.name, {"id": -1}, idempotency_key="k0")
    assert (reused.status, reused.json["error"]["type"]) == (422, "IdempotencyKeyReusedException")


def test_keys_outlive_restarts_and_another_engines_maintenance(calve, java):
    table, api = calve.table("shop.events"), Api(calve)
    for number in range(20):
        api.post(table.name, {"id": number}, idempotency_key=str(number))
    api.worker.kill()
    java.rewrite(table)
    java.expire(table)

    api = Api(calve)
    assert all(api.post(table.name, {"id": n}, idempotency_key=f'"{n}"').json["replayed"] for n in range(20))
    assert table.ids() == list(range(20))
    assert len(list(local_path(table.load().location()).glob("_idempotency/*"))) <= 8


def test_any_worker_upserts_beside_the_topic(calve, topic, java):
    table = calve.define(topic, mode="upsert", key=["id"], order_by="version", delete_when="gone")
    apis = [Api(calve), Api(calve)]

    def post(turn):
        records = [{"id": id_, "version": turn, "gone": False} for id_ in range(10)]
        if turn % 3 == 0:
            return topic.send(records)
        assert apis[turn % 2].post(table.name, records).status == 200
        return None

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(post, range(31)))
    wait_until(
        "the topic is read",
        lambda: [each["next_offset"] for each in calve.status(table).get("partitions", [])] == [110],
    )
    assert apis[0].post(table.name, {"id": 0, "version": 99, "gone": True}).json["deletes"] == 1
    assert apis[1].post(table.name, {"id": 0, "version": 98, "gone": False}).json["superseded"] == 1
    rows = sorted((row["id"], row["version"]) for row in agreed_rows(java, table))
    assert rows == [(id_, 30) for id_ in range(1, 10)]


def test_check_tries_a_table_without_a_topic(calve):
    calve.config["kafka"] = {}
    calve.config["tables"]["shop.events"] = options = {"schema": {"id": "long"}, "partition_by": ["di"]}
    assert "partition_by names 'di'" in calve.call("check", expect=2).stdout
    del options["partition_by"]
    assert "will create it" in calve.call("check").stdout
    Api(calve).post("shop.events", {"id": 1})
    options.update(mode="upsert", key=["id"])
    assert "'mode: append'" in calve.call("check", expect=2).stdout


def test_duplicates_are_dropped_and_change_events_applied(calve):
    calve.config["tables"] = {
        "shop.once": {"dedupe": {"key": "id", "window": "1h"}},
        "shop.mirror": {"mode": "debezium", "key": ["id"]},
    }
    api = Api(calve)
    assert [api.post("shop.once", [{"id": 1}, {"id": n}]).json["duplicates"] for n in (1, 2)] == [1, 1]
    assert calve.table("shop.once").ids() == [1, 2]
    changes = [("c", None, {"id": 1}), ("c", None, {"id": 2}), ("d", {"id": 1}, None)]
    for lsn, (op, before, after) in enumerate(changes):
        source = {"connector": "postgresql", "lsn": lsn}
        api.post("shop.mirror", {"op": op, "before": before, "after": after, "source": source})
    assert calve.table("shop.mirror").ids() == [2]


def test_an_outage_gets_503_and_ends_by_itself(calve, postgres):
    with Relay(postgres.port) as relay:
        use_postgres(calve, postgres, relay.port)
        api = Api(calve)
        api.post("shop.events", {"id": 1})
        relay.cut()
        assert api.post("shop.events", {"id": 2}, idempotency_key="a").status == 503
        relay.restore()
        wait_until(
            "it is taken", lambda: api.post("shop.events", {"id": 2}, idempotency_key="a").status == 200
        )
        assert calve.sql("select sum(id) as ids from shop.events") == [{"ids": 3}]


def test_tables_that_requests_make_are_maintained_and_feed_models(calve):
    calve.config["defaults"]["maintenance"] = {"quiet_after": "1s"}
    table, api = calve.table("shop.events"), Api(calve)
    for number in range(12):
        api.post(table.name, {"id": number})
    api.worker.kill()
    calve.config["models"] = {"shop.total": {"sql": "select sum(id) as total from shop.events"}}
    calve.start()
    calve.call("wait", "shop.total", "--through", "now", "--timeout", "30s")
    assert calve.table("shop.total").records() == [{"total": 66}]
    wait_until("its files are merged", lambda: table.summary()["total-data-files"] == "1")
    assert table.ids() == list(range(12))


def test_a_table_that_was_posted_to_can_be_given_a_topic(calve, topic):
    api = Api(calve)
    api.post("shop.events", {"id": 100})
    api.worker.terminate()
    table = calve.define(topic)
    topic.send(numbered(0, 2))
    calve.catch_up()
    assert table.ids() == [0, 1, 100]


def test_a_dropped_table_is_made_again_and_a_rollback_needs_a_decision(calve, java):
    table, api = calve.table("shop.events"), Api(calve)
    api.post(table.name, {"id": 0})
    table.drop()
    api.post(table.name, {"id": 1})
    first = table.snapshot_id()
    api.post(table.name, {"id": 2})
    java.roll_back(table, first)

    stopped = api.post(table.name, {"id": 3})
    assert stopped.status == 409
    calve.follow_remedy(message(stopped))
    assert api.post(table.name, {"id": 3}).status == 200
    assert table.ids() == [1, 3]


def test_only_a_key_that_may_write_the_table_reaches_it(calve):
    keys = {
        grant: make_key(calve, f"k{at}", grant)
        for at, grant in enumerate(["read:*", "write:shop.other", "write:shop.*"])
    }
    calve.config["access"] = {"require_key": True}
    api = Api(calve)
    for send in (api.post, api.upload):
        assert send("shop.events", b'{"id":1}').status == 401
        statuses = [
            send("shop.events", b'{"id":1}', authorization=f"Bearer {key}").status for key in keys.values()
        ]
        assert statuses == [403, 403, 200]
    assert calve.table("shop.events").ids() == [1, 1]


def test_bad_requests_are_refused_and_leave_nothing(calve, topic):
    calve.define(topic, "shop.by_kafka_key", mode="upsert")
    calve.config["models"] = {"shop.model": {"sql": "select count(*) as n from shop.by_kafka_key"}}
    api, bomb = Api(calve), gzip.compress(b" " * (200 << 20), 1)
    cases = [
        ("shop.t", b"", {}, 400, "empty"),
        ("shop.t", b"id,name\n1,a\n", {}, 400, "/files"),
        ("shop.t", '{"id":1}'.encode("utf-16"), {}, 400, "UTF-8"),
        ("shop.t", b'[{"id":1},\n{"id":2}', {}, 400, "line"),
        ("shop.t", b"[" * 1_000_000, {}, 400, ""),
        ("shop.t", b'{"id":1}', {"content_encoding": "gzip"}, 400, "not gzip"),
        ("shop.t", gzip.compress(b'{"id":1}')[:-5], {}, 400, "cut short"),
        ("shop.t", b'{"id":1}', {"content_encoding": "br"}, 415, "gzip, zstd"),
        ("shop.t", b'{"id":1}', {"idempotency_key": "k" * 256}, 400, "255"),
        ("shop.t", b"", {"content_length": str(17 << 20)}, 413, "16"),
        ("shop.t", bomb, {}, 413, "decompressed"),
        ("shop.t", b"{}\n" * 100_001, {}, 413, "100,000 records"),
        ("shop..%2Ft", b'{"id":1}', {}, 400, "name"),
        ("shop.t_dlq", b'{"id":1}', {}, 409, "_dlq"),
        ("shop.model", b'{"id":1}', {}, 409, "a model"),
        ("shop.by_kafka_key", b'{"id":1}', {}, 409, "Kafka key"),
    ]
    for table, body, headers, status, words in cases:
        answer = api.post(table, body, **headers)
        assert (answer.status, words in message(answer)) == (status, True), (
            table,
            body[:40],
            message(answer),
        )
    assert api.post("shop.t", b"[]").json["records"] == 0
    assert calve.table("shop.t").metadata_location() is None
    deep = api.post("shop.t", b'{"id":1}\n{"a":' + b"[" * 100_000 + b"]" * 100_000 + b"}")
    assert [each["code"] for each in deep.json["errors"]] == ["too_deep"]


def test_overload_gets_429_and_leaves_room_for_other_tables(calve):
    calve.config.update(memory_limit="192MiB")
    calve.config["tables"]["shop.slow"] = {"freshness": "200s"}
    api = Api(calve)
    api.post("shop.slow", {"id": -1})
    with ThreadPoolExecutor(40) as pool:
        sent = [pool.submit(api.post, "shop.slow", {"id": n, "pad": "x" * 2_000_000}) for n in range(40)]
        wait_until(
            "one is refused", lambda: any(each.done() and each.result().status == 429 for each in sent)
        )
        assert api.post("shop.other", {"id": 1}).status == 200
        assert call("GET", f"{api.url}/healthz").status == 200
    answers = [each.result() for each in sent]
    assert {(each.status, each.headers.get("retry-after")) for each in answers} == {(200, None), (429, "1")}
    assert calve.table("shop.slow").ids() == [-1] + [
        n for n, each in enumerate(answers) if each.status == 200
    ]


def test_the_description_is_served_and_has_every_setting(calve):
    served = call("GET", f"{Api(calve).url}/api/v1/openapi.json").json
    assert served == json.loads(DESCRIPTION.read_text())
    flags = set(re.findall(r"^ +--([a-z-]+)", calve.call("load", "--help").stdout, re.MULTILINE))
    common = {"memory-limit", "warehouse", "log-level", "log-format", "version"}
    parameters = served["paths"]["/tables/{table}/files"]["post"]["parameters"]
    assert {each.get("name") for each in parameters} - {None, "name"} == flags - common


@pytest.mark.parametrize("page", ["http.md", "load.md"])
def test_the_curl_recipes_work(calve, page):
    api = Api(calve)
    (calve.folder / "events.jsonl").write_bytes(json_lines(EVENTS))
    (calve.folder / "prices.csv").write_text("sku,price\n007,1.5\n")
    recipes = [
        block
        for block in re.findall(r"```sh\n(.*?)```", (CHECKOUT / "docs" / page).read_text(), re.S)
        if "curl" in block
    ]
    assert recipes
    for recipe in recipes:
        script = re.sub("(?m)^calve run.*", "", recipe).replace("http://localhost:8181", api.url)
        subprocess.run(["bash", "-euo", "pipefail", "-c", script], cwd=calve.folder, check=True)
    if page == "http.md":
        assert [row["id"] for row in calve.table("shop.clicks").rows()] == [7, 1, 2]
    else:
        assert [record_fields(row) for row in calve.table("shop.prices").rows()] == [
            {"sku": "007", "price": 1.5}
        ]


def test_a_running_worker_stops_at_a_mask_that_it_lacks(calve):
    table, api = calve.table("shop.people"), Api(calve)
    assert api.post(table.name, {"id": 1}).status == 200
    calve.config["tables"][table.name] = {"mask": {"email": "drop"}}
    (calve.folder / "people.csv").write_text("id,email\n2,b@example.com\n")
    calve.call("load", table.name, "people.csv")

    assert "a mask" in message(api.post(table.name, {"id": 3, "email": "c@example.com"}))
    assert [(row["id"], row.get("email")) for row in table.rows()] == [(1, None), (2, None)]
