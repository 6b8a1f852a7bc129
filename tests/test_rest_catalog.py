"""The catalog at /iceberg, as clients see it. Iceberg's own catalog tests run in tests/interop."""

import json
import socket
from urllib.parse import urlsplit

import pyarrow as pa
import pytest
from pyiceberg.transforms import BucketTransform
from pyiceberg.types import StringType

from harness.kafka import numbered
from harness.lake import SCHEMA, Served, ids_in, run_contract, wait_for_records
from harness.table import local_path
from harness.waiting import wait_until
from harness.web import call

ROWS = pa.table({"id": [1, 2, 3]})


@pytest.fixture
def rest(calve):
    served = Served(calve)
    served("POST", "namespaces", {"namespace": ["shop"]})
    return served


def error_of(response):
    assert response.json["error"]["code"] == response.status
    return response.status, response.json["error"]["type"]


def test_it_keeps_the_contract(calve, rest):
    calve.config["catalog"] = {"type": "rest", "url": rest.url}
    run_contract(calve, "CatalogContract")


def test_pyiceberg_reads_and_writes_beside_a_worker(calve, topic):
    table = calve.define(topic)
    catalog = Served(calve).pyiceberg()
    topic.send(numbered(0, 10))
    wait_for_records(catalog, table.name, 10)
    catalog.load_table(table.name).delete("id < 3")
    topic.send(numbered(10, 20))
    wait_for_records(catalog, table.name, 20)
    assert ids_in(catalog, table.name) == table.ids() == list(range(3, 20))

    with catalog.create_table_transaction("shop.staged", ROWS.schema) as creation:
        creation.append(ROWS)
        assert not catalog.table_exists("shop.staged")
    staged = catalog.load_table("shop.staged")
    staged.update_schema().add_column("note", StringType()).commit()
    staged.update_spec().add_field("id", BucketTransform(4)).commit()
    staged.manage_snapshots().create_tag(staged.current_snapshot().snapshot_id, "first").commit()
    catalog.rename_table("shop.staged", "shop.renamed")
    catalog.register_table("shop.again", catalog.load_table("shop.renamed").metadata_location)
    assert calve.sql("select sum(id) as n from shop.renamed") == [{"n": 6}]
    assert ids_in(catalog, "shop.again") == [1, 2, 3]
    # The old name's folder is still in use.
    assert catalog.create_table("shop.staged", ROWS.schema).location() != staged.location()


def test_pages_have_each_name_once(rest):
    names = [f"t{number}" for number in range(5)] + ["a b/c+%é"]
    for name in names:
        assert rest("POST", "namespaces/shop/tables", {"name": name, "schema": SCHEMA}).status == 200
    pages, token = [], ""
    while token is not None:
        page = rest("GET", f"namespaces/shop/tables?pageSize=2&pageToken={token}").json
        pages.append([each["name"] for each in page["identifiers"]])
        token = page["next-page-token"]
    assert pages == [sorted(names)[at : at + 2] for at in (0, 2, 4)]
    assert len(rest("GET", "namespaces/shop/tables?pageSize=2").json["identifiers"]) == 6
    assert rest("HEAD", "namespaces/shop/tables/a%20b%2Fc%2B%25%C3%A9").status == 204


def test_a_transaction_changes_all_its_tables_or_none(rest):
    for name in "ab":
        rest("POST", "namespaces/shop/tables", {"name": name, "schema": SCHEMA})

    def change(name, schema_id):
        return {
            "identifier": {"namespace": ["shop"], "name": name},
            "requirements": [{"type": "assert-current-schema-id", "current-schema-id": schema_id}],
            "updates": [{"action": "set-properties", "updates": {"seen": "yes"}}],
        }

    def seen():
        return [
            "seen" in rest("GET", f"namespaces/shop/tables/{name}").json["metadata"]["properties"]
            for name in "ab"
        ]

    tag = rest("GET", "namespaces/shop/tables/a").headers["etag"]
    refused = rest("POST", "transactions/commit", {"table-changes": [change("a", 0), change("b", 7)]})
    assert error_of(refused) == (409, "CommitFailedException")
    assert seen() == [False, False]
    assert (
        call("GET", f"{rest.url}/v1/namespaces/shop/tables/a", headers={"if-none-match": tag}).status == 304
    )
    assert (
        rest("POST", "transactions/commit", {"table-changes": [change("a", 0), change("b", 0)]}).status == 204
    )
    assert seen() == [True, True]
    assert (
        call("GET", f"{rest.url}/v1/namespaces/shop/tables/a", headers={"if-none-match": tag}).status == 200
    )


def test_a_dropped_table_comes_back_and_is_fed_again(calve, topic):
    table = calve.define(topic)
    catalog = Served(calve).pyiceberg()
    topic.send(numbered(0, 5))
    calve.wait_for_rows(table, 5)
    catalog.purge_table(table.name)
    assert "calve undrop" in calve.wait_for_status(table, state="stopped")["message"]
    topic.send(numbered(5, 10))

    assert "are deleted" in calve.call("undrop").stdout
    calve.call("undrop", table.name)

    calve.wait_for_rows(table, 10)
    assert table.ids() == list(range(10))
    assert "lists those that were" in calve.call("undrop", table.name, expect=1).stderr


def test_only_a_purged_tables_own_files_go_once_its_time_is_up(calve):
    calve.config["catalog"] = {"keep_dropped": "1s"}
    rest = Served(calve)
    catalog = rest.pyiceberg()
    catalog.create_namespace("shop")
    tables = {
        name: catalog.create_table(f"shop.{name}", ROWS.schema)
        for name in ("dropped", "shared", "reused", "strange", "purged")
    }
    for table in tables.values():
        table.append(ROWS)
    catalog.register_table("shop.twin", tables["shared"].metadata_location)
    assert rest("POST", "namespaces/shop/tables/reused/unregister").status == 200
    assert catalog.create_table("shop.reused", ROWS.schema).location() == tables["reused"].location()
    catalog.purge_table("shop.reused")
    catalog.drop_table("shop.dropped")
    catalog.purge_table("shop.shared")
    strange = local_path(tables["strange"].location()) / "metadata/later.metadata.json"
    strange.write_text('{"format-version": 9}')
    catalog.purge_table("shop.strange")
    catalog.purge_table("shop.purged")

    def files(name):
        return [path for path in local_path(tables[name].location()).rglob("*") if path.is_file()]

    wait_until("the files are gone", lambda: not files("purged"))
    wait_until("it says why others stay", lambda: "cannot be read" in calve.processes[0].stderr)
    for kept in ("dropped", "reused", "strange"):
        assert tables[kept].scan().to_arrow() == ROWS
    assert ids_in(catalog, "shop.twin") == [1, 2, 3]
    calve.call("undrop", "shop.dropped", expect=1)


def test_malformed_requests_are_refused_and_change_nothing(rest):
    rest("POST", "namespaces/shop/tables", {"name": "t", "schema": SCHEMA})
    before = rest("GET", "namespaces/shop/tables/t").json
    snapshot = {"snapshot-id": 1, "sequence-number": 2**63 - 1, "timestamp-ms": 1, "manifest-list": "x"}
    updates = [
        {"action": "explode"},
        {"action": "set-current-schema", "schema-id": 9},
        {"action": "set-current-schema", "schema-id": "0"},
        {"action": "upgrade-format-version", "format-version": 1},
        {"action": "assign-uuid", "uuid": "00000000-0000-4000-8000-000000000000"},
        {"action": "set-snapshot-ref", "ref-name": "main", "type": "branch", "snapshot-id": 5},
        {"action": "add-snapshot", "snapshot": snapshot},
        {"action": "add-schema", "schema": SCHEMA, "last-column-id": 2**31 - 1},
    ]
    bodies = [b"{", b"[]", b"\xff", b"[" * 100_000, {}, {"requirements": [{"type": "other"}], "updates": []}]
    for body in [*bodies, *({"updates": [update]} for update in updates)]:
        assert error_of(rest("POST", "namespaces/shop/tables/t", body)) == (400, "BadRequestException"), body
    assert rest("GET", "namespaces/shop/tables/t").json == before

    for levels in ([], [""], ["a.b"], ["a\0"], ["x" * 256], [1], "shop"):
        assert rest("POST", "namespaces", {"namespace": levels}).status == 400, levels
    assert rest("GET", "namespaces?pageToken=&pageSize=0").status == 400
    assert rest("GET", "namespaces/%FF/tables").status == 400
    assert rest("PUT", "namespaces").status == 405
    assert error_of(rest("GET", "namespaces/none/tables")) == (404, "NoSuchNamespaceException")
    assert error_of(rest("GET", "namespaces/shop/views/t")) == (404, "NoSuchViewException")
    assert error_of(rest("DELETE", "namespaces/shop")) == (409, "NamespaceNotEmptyException")
    assert (
        rest("POST", "namespaces/shop/properties", {"updates": {"a": "1"}, "removals": ["a"]}).status == 422
    )


def exchange(rest, data):
    address = urlsplit(rest.url)
    with socket.create_connection((address.hostname, address.port), timeout=30) as connection:
        connection.sendall(data)
        return connection.recv(65536)


def test_an_oversized_request_is_refused_before_it_is_sent(rest):
    head = b"POST /iceberg/v1/namespaces HTTP/1.1\r\nHost: localhost\r\n"
    assert exchange(rest, head + b"Content-Length: %d\r\n\r\n" % (8 * 2**20 + 1)).startswith(b"HTTP/1.1 413")
    chunks = b"%x\r\n%s\r\n" % (2**20, b" " * 2**20) * 8 + b"1\r\n \r\n"
    assert exchange(rest, head + b"Transfer-Encoding: chunked\r\n\r\n" + chunks).startswith(b"HTTP/1.1 413")
    assert exchange(rest, b"GET /" + b"a" * 9000 + b" HTTP/1.1\r\n\r\n").startswith(b"HTTP/1.1 414")
    assert exchange(rest, b"nonsense\r\n\r\n").startswith(b"HTTP/1.1 400")
    just_under = json.dumps({"namespace": ["large"]}).encode().ljust(8 * 2**20)
    assert rest("POST", "namespaces", just_under).status == 200


def test_a_connection_serves_its_next_request_and_never_a_refused_body(rest):
    address = urlsplit(rest.url)
    hidden = b"DELETE /iceberg/v1/namespaces/shop HTTP/1.1\r\nHost: localhost\r\n\r\n"
    with socket.create_connection((address.hostname, address.port), timeout=5) as connection:
        for request, status in [
            (b"DELETE /iceberg/v1/namespaces/none HTTP/1.1\r\nHost: localhost\r\n\r\n", b"404"),
            (
                b"POST / HTTP/1.1\r\nHost: a.example\r\nContent-Length: %d\r\n\r\n%s" % (len(hidden), hidden),
                b"403",
            ),
            (b"HEAD /iceberg/v1/namespaces/shop HTTP/1.1\r\nHost: localhost\r\n\r\n", b"204"),
        ]:
            connection.sendall(request)
            assert connection.recv(65536).split()[1] == status
    assert rest("HEAD", "namespaces/shop").status == 204


def test_a_port_that_is_taken_is_an_error_only_if_it_was_asked_for(calve, rest):
    calve.config["listen"] = urlsplit(rest.url).netloc
    assert "the port is taken; change 'listen'" in calve.call("run", expect=1).stderr
    [worker] = wait_until("its heartbeat is published", calve.workers)
    assert f"{worker['url']}/iceberg" == rest.url
