"""How many tenants, tables, definitions and subjects there can be."""

import json

from harness.lake import SCHEMA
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
