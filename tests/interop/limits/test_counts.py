"""How many tenants, tables, definitions and subjects there can be."""

import sqlite3
from contextlib import closing

from harness.lake import SCHEMA
from harness.waiting import wait_until
from harness.web import call

from .edges import assert_refused, assert_same, avro_of, avro_record


def test_tenants(calve, topic):
    calve.more_threads = 32 * 8  # Each tenant has Kafka clients of its own.
    topic.send([{"v": 1}])
    tables = [calve.define(topic, f"n{number}.events") for number in range(32)]
    calve.config["tenants"] = {f"n{number}": {"share": 1} for number in range(33)}
    assert "32 tenants at most" in calve.catch_up(expect=2).stderr

    del calve.config["tenants"]["n32"]
    calve.catch_up()
    assert [table.records() for table in tables] == [[{"v": 1}]] * 32


def test_tenants_beyond_the_threads_that_the_system_allows(calve, topic):
    for number in range(32):
        calve.define(topic, f"n{number}.events")
    calve.config["tenants"] = {f"n{number}": {"share": 1} for number in range(32)}
    assert "no more threads" in calve.catch_up(expect=1).stderr


def test_the_tables_of_a_route(calve, topic):
    topic.send({"v": number} for number in range(1001))
    calve.route(topic, by={"field": "v"}, max_tables=1001)
    assert "from 1 to 1000" in calve.catch_up(expect=2).stderr

    route = calve.route(topic, by={"field": "v"}, max_tables=1000)
    calve.catch_up()
    assert_same([calve.table(f"{route.name}_{number}").count() for number in range(1001)], [1] * 1000 + [0])
    assert calve.table(f"{route.name}_999").records() == [{"v": 999}]
    [letter] = route.dead_letters.rows()
    assert (letter["error_code"], letter["value"]) == ("too_many_tables", b'{"v": 1000}')


def test_the_runs_of_a_routes_dead_letters_beyond_a_table_that_has_stopped(calve, topic):
    def send_runs(count):
        topic.send(record for _ in range(count) for record in ({"kind": "a"}, {}))

    strict = {"schema": {"kind": "string", "id": "long"}, "on_error": "stop"}
    route = calve.route(topic, by={"field": "kind"}, overrides={"events_b": strict}, dead_letter_limit="100%")
    going, stopped = calve.table("shop.events_a"), calve.table("shop.events_b")
    topic.send([{"kind": "b", "id": "x"}])
    send_runs(10_000)
    calve.catch_up(expect=1)
    topic.send([{"kind": "a"}])
    calve.catch_up(expect=1)
    assert going.count() == 10_001

    send_runs(1)
    calve.catch_up(expect=1)
    send_runs(1)
    calve.catch_up(expect=1)
    assert going.count() == 10_002

    calve.set_offsets(stopped, 1, "--partition", 0)
    calve.catch_up()
    assert (going.count(), route.dead_letters.count()) == (10_003, 10_002)


def test_the_events_that_wait_for_the_audit_table(calve, request):
    calve.config["audit"] = "ops.audit"
    api, audit = request.getfixturevalue("api"), calve.table("ops.audit")

    def ask(number):
        assert call("DELETE", f"{api.url}/api/v1/tables/shop.t_{number}/definition").status == 404

    def dropped():
        lines = call("GET", f"{api.url}/metrics").body.decode().splitlines()
        return [line.split()[1] for line in lines if line.startswith("calve_audit_events_dropped_total")]

    ask("first")
    wait_until("the table is there", audit.count)
    with closing(sqlite3.connect(calve.warehouse / "catalog.db", timeout=30)) as catalog:
        catalog.execute("begin immediate")
        ask("in_hand")
        api.worker.wait_until("it cannot write", lambda: "cannot write to ops.audit" in api.worker.stderr)
        for number in range(10_000):
            ask(number)
        assert dropped() == ["0"]
        ask("over")
        assert dropped() == ["1"]
    wait_until("all are written", lambda: audit.count() == 10_003)
    assert [row["times"] for row in audit.records() if row["action"] == "other"] == [1]


def test_the_subjects_of_a_table(calve, topic, registry):
    def record(number):
        schema = avro_record(v="long") | {"name": f"R{number}"}
        return registry.add(f"R{number}", schema) + avro_of(schema, {"v": number})

    records = [record(number) for number in range(501)]
    topic.send(records)
    table = calve.define(topic)
    calve.catch_up()

    assert_same(table.records(), [{"v": number} for number in range(500)])
    [letter] = table.dead_letters.rows()
    assert (letter["value"], "500 subjects" in letter["error"]) == (records[500], True)


def test_definitions(calve, api):
    def define(number, **options):
        return api("POST", f"tables/shop.t{number}/definition", {"columns": {"v": "double"}, **options})

    assert {define(number).status for number in range(500)} == {201}
    assert_refused(define(500), "422 .*500 definitions")
    assert define(0, freshness="1s").status == 200
    api.ok("DELETE", "tables/shop.t0/definition")
    assert define(500).status == 201
    assert api.post("shop.t500", {"v": 1}).status == 200
    assert calve.table("shop.t500").types() == {"v": "double"}


def test_the_tables_of_a_transaction(api):
    def rest(method, path, body=None):
        return call(method, f"{api.url}/iceberg/v1/{path}", body)

    def commit(names):
        updates = [{"action": "set-properties", "updates": {"seen": "yes"}}]
        changes = [
            {"identifier": {"namespace": ["shop"], "name": name}, "requirements": [], "updates": updates}
            for name in names
        ]
        return rest("POST", "transactions/commit", {"table-changes": changes})

    def changed():
        tables = {name: rest("GET", f"namespaces/shop/tables/{name}").json for name in names}
        return [name for name in names if "seen" in tables[name]["metadata"].get("properties", {})]

    names = [f"t{number}" for number in range(101)]
    rest("POST", "namespaces", {"namespace": ["shop"]})
    for name in names:
        assert rest("POST", "namespaces/shop/tables", {"name": name, "schema": SCHEMA}).status == 200

    assert_refused(commit(names), "400 .*100 tables")
    assert changed() == []
    assert commit(names[:100]).status == 204
    assert changed() == names[:100]
