"""`calve gateway` before a stand-in for Trino."""

import json

import pytest

from harness.gateway import Gateways
from harness.process import Process, peak_bytes_of
from harness.trino_stand_in import StandIn
from harness.web import Response

from .capped import KIB, MIB, capped
from .edges import assert_same, filler

MEMORY = 512 * MIB  # The gateway has no `memory_limit`, and holds several copies of a page.


class CappedGateways(Gateways):
    def spawn(self, *arguments):
        log = self.folder / "logs" / f"{len(self.processes):03}"
        self.processes.append(Process(capped(MEMORY, *arguments), log, cwd=self.folder))
        return self.processes[-1]


@pytest.fixture
def cluster():
    with StandIn("a") as server:
        yield server


@pytest.fixture
def gateway(tmp_path, cluster):
    with CappedGateways(tmp_path, {"a": cluster.url}) as gateways:
        gateways.section["lost_after"] = "0s"
        gateways.add_key("ana")
        replica = gateways.start()
        yield replica
        assert replica.process.exit_code is None, replica.process.describe()
        assert peak_bytes_of(replica.process.pid) <= MEMORY


def submit(gateway, statement=b"select 1", **headers):
    return gateway.call("ana", "POST", "/v1/statement", statement, **headers)


def test_the_size_of_a_statement(gateway, cluster):
    error = submit(gateway, filler(4 * MIB + 1).encode()).json["error"]
    assert (error["errorName"], "4 MiB" in error["message"]) == ("QUERY_TEXT_TOO_LARGE", True)
    assert not cluster.queries

    statement = filler(4 * MIB).encode()
    assert_same(cluster.queries[submit(gateway, statement).json["id"]].request.body, statement)


def test_the_size_of_a_header_line(gateway, cluster):
    def prepared(line_size):
        return "s=" + filler(line_size - len("x-trino-prepared-statement: s=\r\n"))

    assert submit(gateway, x_trino_prepared_statement=prepared(8 * KIB + 1)).status == 400
    assert not cluster.queries

    query = cluster.queries[submit(gateway, x_trino_prepared_statement=prepared(8 * KIB)).json["id"]]
    assert query.request.headers["x-trino-prepared-statement"] == prepared(8 * KIB)


def test_the_size_of_a_page(gateway, cluster):
    def fetch(size):
        first = submit(gateway).json
        page = {"id": first["id"], "stats": {}, "data": [[""]]}
        page["data"] = [[filler(size - len(json.dumps(page)))]]
        last = Response(json.dumps(page).encode(), status=200)
        cluster.handle = lambda request: last if "/executing/" in request.path else cluster.serve(request)
        return gateway.call("ana", "GET", first["nextUri"]).json, page["data"]

    refused, _ = fetch(64 * MIB + 1)
    assert_same(("error" in refused, "data" in refused), (True, False))
    assert "limit of 64 MiB" in refused["error"]["message"]

    page, rows = fetch(64 * MIB)
    assert_same(page.get("error"), None)
    assert_same(page["data"], rows)
