"""The management API, and configuration that changes while workers run."""

import json
import re

import pytest

from harness.api import Api
from harness.kafka import numbered
from harness.lake import make_key
from harness.waiting import wait_until
from harness.web import call


def message(response):
    return response.json["error"]["message"]


def listed(api, **headers):
    return {table["name"]: table for table in api.ok("GET", "tables", **headers)["tables"]}


def wait_for_condition(api, name, condition):
    wait_until(f"{name} is {condition}", lambda: listed(api).get(name, {}).get("condition") == condition)


def reported_states(calve, name):
    """By the workers themselves, where the status has a pause at once."""
    beats = [json.loads(path.read_text()) for path in (calve.warehouse / ".calve/workers").glob("*.json")]
    return [
        table["state"]
        for beat in beats
        if not beat["ended"]
        for table in beat["tables"]
        if table["name"] == name
    ]


def test_a_pause_holds_every_worker_and_outlasts_them(calve, kafka):
    topic = kafka.create_topic(4)
    table, other = calve.define(topic), calve.define(topic, "shop.other")
    calve.config["models"] = {"shop.total": "select count(*) as n from shop.other"}
    total = calve.table("shop.total")
    first, second = Api(calve), Api(calve)
    topic.send(numbered(0, 8))
    calve.wait_for_rows(table, 8)
    wait_until("the model is current", lambda: total.count() and total.records() == [{"n": 8}])
    wait_until("both are listed", lambda: len(first.ok("GET", "tables")["workers"]) == 2)

    for name in (table.name, total.name):
        first.ok("POST", f"tables/{name}/pause", {"reason": "a bad deploy"})
        wait_until("both have heard", lambda name=name: reported_states(calve, name) == ["paused"] * 2)
    topic.send(numbered(8, 16))
    calve.wait_for_rows(other, 16)
    status = calve.wait_for_status(table, state="paused", lag=8, rows=8)
    assert status["message"].endswith(": a bad deploy")
    assert (second.post(table.name, {"id": 99}).status, total.records()) == (409, [{"n": 8}])

    for api in (first, second):
        api.worker.terminate()
    assert f"{table.name} has not caught up: it is paused" in calve.catch_up(expect=1).stderr
    api = Api(calve)
    for name in (table.name, total.name):
        api.ok("POST", f"tables/{name}/resume")
    calve.wait_for_rows(table, 16)
    wait_until("the model is current", lambda: total.records() == [{"n": 16}])
    assert table.ids() == list(range(16))
    assert api("POST", "tables/shop.nothing/pause").status == 404


def test_a_route_is_paused_whole(calve, topic):
    route = calve.route(topic, by={"field": "kind"}, table="shop.kind_{value}")
    routed, api = calve.table("shop.kind_a"), Api(calve)
    topic.send([{"id": 0, "kind": "a"}])
    calve.wait_for_rows(routed, 1)
    assert f"the route {route.name}; pause that" in message(api("POST", f"tables/{routed.name}/pause"))

    api.ok("POST", f"tables/{route.name}/pause")
    wait_until("it has heard", lambda: reported_states(calve, route.name) == ["paused"])
    topic.send([{"id": 1, "kind": "a"}])
    calve.wait_for_status(route, state="paused", lag=1)
    assert (listed(api)[routed.name]["condition"], routed.ids()) == ("paused", [0])
    api.ok("POST", f"tables/{route.name}/resume")
    calve.wait_for_rows(routed, 2)


def test_a_paused_table_holds_up_none_that_joins_it(calve, kafka, topic):
    people, orders_topic = calve.define(topic, "shop.people"), kafka.create_topic()
    orders = calve.define(
        orders_topic, "shop.orders", transform="select r.id from records r join shop.people p on p.id = r.id"
    )
    topic.send(numbered(0, 1))
    api = Api(calve)
    calve.wait_for_rows(people, 1)
    api.ok("POST", f"tables/{people.name}/pause")
    api.worker.terminate()

    topic.send(numbered(1, 2))
    orders_topic.send(numbered(0, 1))
    calve.start()
    calve.wait_for_rows(orders, 1)


def test_the_tables_of_a_paused_pattern_start_paused(calve, topic):
    route = calve.route(None, topic_pattern=topic.name, table="shop.found")
    table, api = calve.table("shop.found"), Api(calve)
    topic.send(numbered(0, 1))
    calve.wait_for_rows(table, 1)
    api.ok("POST", f"tables/{route.name}/pause")
    api.worker.terminate()

    topic.send(numbered(1, 2))
    assert "it is paused" in calve.catch_up(expect=1).stderr
    assert table.ids() == [0]


def test_definitions_keep_to_their_cluster(calve, kafka, topic):
    own, table, api = calve.define(topic, cluster="main"), calve.table("shop.more"), Api(calve)
    api.ok("POST", f"tables/{table.name}/definition", {"topic": topic.name})
    topic.send(numbered(0, 1))
    calve.wait_for_rows(table, 1)

    calve.config["kafka"]["second"] = {"brokers": kafka.address}
    calve.write_config()
    del calve.config["kafka"]["second"]
    assert f"no longer suits the API's definition of {table.name}" in message(api("POST", "reload"))
    api.worker.terminate()

    topic.send(numbered(1, 2))
    calve.call("run", "--topic", topic.name, "--table", own.name, "--until-caught-up")
    assert (own.ids(), table.ids()) == ([0, 1], [0])


def test_commands_know_a_definition_without_any_file(calve, kafka, topic):
    worker = calve.spawn("run", "--brokers", kafka.address, "--topic", topic.name, "--listen", "127.0.0.1:0")
    [url] = worker.wait_until("it listens", lambda: re.findall(r"catalog is at (\S+)/iceberg", worker.stderr))
    table = calve.table("shop.more")
    assert call("POST", f"{url}/api/v1/tables/{table.name}/definition", {"topic": topic.name}).status == 201
    calve.wait_for_status(table, state="running")
    assert "left out" not in calve.call("status").stdout


def test_definitions_reach_every_worker_and_command(calve, kafka, topic):
    calve.config["kafka"]["main"].pop("group")
    own = calve.define(topic)
    more = kafka.create_topic(4)
    first, second = Api(calve), Api(calve)
    table, model = calve.table("shop.more"), calve.table("shop.total")
    more.send([*numbered(0, 8), {"id": "x"}])

    text = f"\ufeff# Windows\r\ntopic: {more.name}\r\nschema: {{id: long}}\r\n".encode()
    assert first("POST", f"tables/{table.name}/definition", text).status == 201
    calve.wait_for_rows(table, 8)
    assert (
        second(
            "POST",
            f"models/{model.name}/definition",
            {"sql": "select count(*) as n, '😀' as e from shop.more"},
        ).status
        == 201
    )
    wait_until("the model is computed", lambda: model.count() and model.records() == [{"n": 8, "e": "😀"}])
    wait_until("both run it", lambda: reported_states(calve, table.name) == ["running"] * 2)
    wait_until("the first has heard", lambda: listed(first)[model.name]["defined_in"])
    assert [listed(first)[each.name]["defined_in"] for each in (own, table, model)] == ["file", "api", "api"]

    changed = {"topic": more.name, "schema": {"id": "long", "note": "string"}}
    assert first("POST", f"tables/{table.name}/definition", changed, if_none_match="*").status == 409
    assert first("POST", f"tables/{table.name}/definition", changed).status == 200
    wait_until("it has the new column", lambda: "note" in table.types())
    calve.call("verify", table.name)
    assert "1 record still bad" in calve.call("dlq", "retry", table.name).stdout

    assert second("DELETE", f"tables/{model.name}/definition").status == 404
    second.ok("DELETE", f"tables/{table.name}/definition")
    wait_until("neither runs it", lambda: reported_states(calve, table.name) == [])
    more.send(numbered(8, 9))
    topic.send(numbered(0, 3))
    calve.wait_for_rows(own, 3)
    assert (table.ids(), own.ids()) == (list(range(8)), [0, 1, 2])


def test_a_definition_is_checked_and_cannot_reach_outside(calve, topic):
    own = calve.define(topic)
    calve.environment["SECRET"] = "hunter2"
    api = Api(calve)
    topic.send(numbered(0, 1))
    calve.wait_for_rows(own, 1)

    for kind, body, complaint in [
        (
            "tables",
            b"topic: a\nfreshnes: 1s",
            "definition:2: shop.new.freshnes: unknown key; did you mean 'freshness'?",
        ),
        ("tables", b'description: "\\x24{SECRET}"', "only the file may use variables"),
        (
            "tables",
            {"topic": "a", "format": "avro", "schema_file": "/etc/hostname"},
            "only the file may name files",
        ),
        ("tables", {"topic": "a", "format": "avro"}, "its format needs schemas"),
        ("tables", {"mask": {"a": "hash"}, "mask_key": "0123456789abcdef"}, "a secret must not be stored"),
        ("tables", b"<<: {properties: {write.data.path: /tmp}}", "only the file may say where files go"),
        ("tables", {"archive": {"after": "1d", "table": own.name}}, "already the name of another table"),
        ("models", {"sql": "select * from read_text('/etc/hostname')"}, "read_text"),
        ("models", {"sql": "select idd from shop.events"}, "idd"),
        ("models", {"sql": "select * from shop.new"}, "shop.new"),
    ]:
        refused = api("POST", f"{kind}/shop.new/definition", body)
        assert (refused.status, complaint in message(refused)) == (422, True), message(refused)
    assert api("POST", "tables/shop.new/definition", b"a: " + b"x" * 70_000).status == 413
    for method, name in (("POST", own.name), ("POST", own.name.upper()), ("DELETE", own.name)):
        assert "only the file can change that" in message(
            api(method, f"tables/{name}/definition", {} if method == "POST" else None)
        )
    assert list(listed(api)) == [own.name]


def test_the_file_wins_over_a_definition(calve, topic):
    calve.define(topic)
    api, table = Api(calve), calve.table("shop.more")
    api.ok("POST", f"tables/{table.name}/definition", {"description": "by the API"})
    calve.define(topic, table.name, description="by the file")
    calve.write_config()
    api.ok("POST", "reload")
    topic.send(numbered(0, 2))
    calve.wait_for_rows(table, 2)

    assert table.load().properties["comment"] == "by the file"
    assert "is left out" in listed(api)[table.name]["message"]
    api.ok("DELETE", f"tables/{table.name}/definition")
    assert listed(api)[table.name]["message"] == ""


def test_a_reload_loses_nothing_and_a_bad_one_changes_nothing(calve, kafka):
    topic = kafka.create_topic(4)
    table = calve.define(topic)
    first, second = Api(calve), Api(calve)
    topic.send(numbered(0, 100))
    calve.wait_for_rows(table, 100)

    def errors():
        return sorted(worker["reload_error"] for worker in first.ok("GET", "tables")["workers"])

    for key, value, complaint in [
        ("tabels", {}, "did you mean 'tables'"),
        ("memory_limit", "1GiB", "'memory_limit' has changed, which takes a restart"),
    ]:
        calve.config[key] = value
        calve.write_config()
        del calve.config[key]
        assert complaint in message(first("POST", "reload"))
        second.worker.hang_up()
        wait_until("the group knows", lambda complaint=complaint: complaint in errors()[-1])
    assert b"\ncalve_reload_failed 1" in call("GET", f"{second.url}/metrics").body
    topic.send(numbered(100, 200))
    calve.wait_for_rows(table, 200)

    added = calve.define(topic, "shop.added")
    calve.write_config()
    first.ok("POST", "reload")
    sent = 200
    while reported_states(calve, added.name) != ["running"] * 2:
        topic.send(numbered(sent, sent := sent + 10))
    for each in (table, added):
        calve.wait_for_rows(each, sent)
        assert each.ids() == list(range(sent))
    assert errors() == ["", ""]


def test_a_table_is_shown_maintained_and_mended(calve, topic):
    table = calve.define(
        topic, schema={"id": "long"}, owner="ops", maintenance={"enabled": False, "quiet_after": "0s"}
    )
    api = Api(calve)
    for number in range(3):
        topic.send([{"id": number}, {"id": 10 + number, "note": "<b>\x1b"}])
        calve.wait_for_status(table, rows=number + 1, dead_letters=number + 1)
    wait_for_condition(api, table.name, "fresh")

    shown = api.ok("GET", f"tables/{table.name}")
    assert (shown["owner"], shown["snapshots"][0]["id"]) == ("ops", str(table.snapshot_id()))
    assert [size["files"] for size in shown["maintenance"]["file_sizes"]] == [len(table.files())] + [0] * 7
    assert "compaction" in [step["task"] for step in api.ok("POST", f"tables/{table.name}/maintain")["steps"]]
    assert len(table.files()) == 1
    wait_until(
        "it has a history",
        lambda: [point["records"] for point in listed(api)[table.name]["history"]][-1:] == [6],
    )

    letters = api.ok("GET", f"tables/{table.name}/dead-letters?limit=2")
    assert (letters["codes"], len(letters["letters"])) == ({"unknown_field": 3}, 2)
    assert json.loads(letters["letters"][0]["value"]) == {"id": 10, "note": "<b>\x1b"}
    assert api.ok("POST", f"tables/{table.name}/dead-letters/retry")["still_bad"][0]["count"] == 3
    calve.config["tables"][table.name]["schema"]["note"] = "string"
    calve.write_config()
    api.ok("POST", "reload")
    assert api.ok("POST", f"tables/{table.name}/dead-letters/retry", {"offset": 3})["rows"] == 1
    assert table.ids() == [0, 1, 2, 11]
    assert "did you mean 'offset'" in message(
        api("POST", f"tables/{table.name}/dead-letters/retry", {"ofset": 1})
    )


def test_sql_is_bounded_and_confined(calve):
    api = Api(calve)
    api.post("shop.events", [{"id": 2**62 + 1, "name": None}])
    result = api.ok("POST", "sql", {"sql": "select id, null from shop.events"})
    assert (result["rows"], result["columns"][0]) == (
        [[str(2**62 + 1), None]],
        {"name": "id", "numeric": True},
    )
    endless = api.ok("POST", "sql", {"sql": "from range(1000000000000)", "limit": 3})
    assert (endless["rows"], endless["truncated"]) == ([["0"], ["1"], ["2"]], True)

    for sql in (
        f"from read_text('{calve.folder}/calve.yaml')",
        f"from glob('{calve.warehouse}/*')",
        "copy (select 1) to 'x.csv'",
        "set enable_external_access = true",
    ):
        assert api("POST", "sql", {"sql": sql}).status == 400, sql


def test_every_route_obeys_grants(calve, topic):
    calve.config["access"] = {"require_key": True}
    calve.define(topic, "shop.events")
    calve.define(topic, "hr.pay")
    calve.config["models"] = {"shop.joined": "select count(*) as n from shop.events, hr.pay"}
    keys = {
        name: {"authorization": f"Bearer {make_key(calve, name, grant)}"}
        for name, grant in [
            ("reader", "read:shop.events"),
            ("writer", "write:shop.*"),
            ("owner", "admin:shop.*"),
        ]
    }
    topic.send([*numbered(0, 2), b"{"])
    calve.catch_up()
    api = Api(calve)

    for method, path, body, statuses in [
        ("GET", "tables/shop.events", None, (200, 200, 200)),
        ("GET", "tables/hr.pay", None, (403, 403, 403)),
        ("GET", "tables/shop.events/dead-letters", None, (403, 200, 200)),
        ("POST", "tables/shop.events/dead-letters/retry", None, (403, 200, 200)),
        ("POST", "tables/shop.events/pause", None, (403, 403, 200)),
        ("POST", "tables/shop.events/resume", None, (403, 403, 200)),
        ("POST", "tables/shop.events/maintain", None, (403, 403, 200)),
        ("POST", "reload", None, (403, 403, 403)),
        ("POST", "sql", {"sql": "from shop.events"}, (200, 200, 200)),
        ("POST", "sql", {"sql": "from hr.pay"}, (400, 400, 400)),
        ("POST", "models/shop.copy/definition", {"sql": "from HR.Pay"}, (403, 403, 403)),
        ("POST", "tables/shop.copy/definition", {"topic": topic.name}, (403, 403, 403)),
        (
            "POST",
            "tables/shop.copy/definition",
            {"transform": "select p.id from records, hr.pay p"},
            (403, 403, 403),
        ),
        (
            "POST",
            "tables/shop.copy/definition",
            {"archive": {"after": "1d", "table": "hr.old"}},
            (403, 403, 403),
        ),
        ("POST", "models/shop.copy/definition", {"sql": "select id from shop.events"}, (403, 403, 201)),
        ("DELETE", "models/shop.copy/definition", None, (403, 403, 204)),
    ]:
        assert api(method, path, body).status == 401
        assert tuple(api(method, path, body, **key).status for key in keys.values()) == statuses, (path, body)
    assert list(listed(api, **keys["reader"])) == ["shop.events"]
    for path in ("tables", "lineage"):
        assert b"hr.pay" not in api("GET", path, **keys["owner"]).body
    assert "hr.pay" not in message(api("POST", "sql", {"sql": "from hr.pays"}, **keys["owner"])).replace(
        "hr.pays", ""
    )


@pytest.mark.parametrize("origin", ["https://example.com", "null", "http://127.0.0.1:1"])
def test_another_site_can_change_nothing(calve, topic, origin):
    table = calve.define(topic)
    api = Api(calve)
    for method, path in [
        ("POST", f"tables/{table.name}/pause"),
        ("POST", "reload"),
        ("POST", "sql"),
        ("DELETE", "tables/shop.a/definition"),
    ]:
        assert api(method, path, origin=origin, content_type="text/plain").status == 403
    assert call("GET", f"{api.url}/api/v1/tables/{table.name}/pause").status == 405
    assert not (calve.warehouse / ".calve/directives").exists()
