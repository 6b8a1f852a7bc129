"""How many requests a worker holds at once. Each is held by keeping its body back."""

import socket
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest

from harness.waiting import PATIENCE_SECONDS
from harness.web import call

from .edges import assert_refused, assert_same, stored
from .unfinished import Unfinished, answered

BODY_SIZE = 20
CROWDS = {
    "requests for one table": ("records", 288, 1),
    "requests": ("records", 384, 2),
    "uploads": ("files?format=jsonl", 4, 1),
}


@pytest.fixture
def calve(calve):
    calve.more_threads = 385
    return calve


@pytest.mark.parametrize(("route", "limit", "table_count"), CROWDS.values(), ids=CROWDS)
def test_one_request_too_many_is_refused_and_the_rest_are_taken(calve, api, route, limit, table_count):
    tables = [calve.table(f"shop.t{number}") for number in range(table_count)]
    with ExitStack() as stack:
        held = {
            stack.enter_context(Unfinished(api, f"{tables[v % table_count].name}/{route}", BODY_SIZE)): v
            for v in range(limit + 1)
        }
        # Whichever the worker comes to last.
        [refused] = answered(list(held), PATIENCE_SECONDS)
        assert_refused(refused.response(), "429 .*too much is waiting")
        assert call("GET", f"{api.url}/healthz").status == 200

        del held[refused]
        for request, v in held.items():
            request.send((b'{"v": %d}' % v).ljust(BODY_SIZE))
        assert {request.response().status for request in held} == {200}
    assert_same(sorted(row["v"] for table in tables for row in stored(table)), list(held.values()))


def test_connections_past_the_threads_wait_their_turn(calve, request):
    calve.more_threads = 512
    api = request.getfixturevalue("api")
    address = urlsplit(api.url)

    def hold():
        connection = stack.enter_context(socket.create_connection((address.hostname, address.port)))
        connection.sendall(b"GET /healthz HTTP/1.1\r\n")
        return connection

    with ExitStack() as stack:
        for _ in range(511):
            hold()
        assert api.post("shop.t", {"v": 0}).status == 200
        last = hold()
        waiting = stack.enter_context(Unfinished(api, "shop.t/records", BODY_SIZE))
        waiting.send(b'{"v": 1}'.ljust(BODY_SIZE))
        assert not answered([waiting], 2)
        last.close()
        assert waiting.response().status == 200
    assert stored(calve.table("shop.t")) == [{"v": 0}, {"v": 1}]


def test_connections_wait_when_the_system_allows_no_more_threads(calve, request):
    calve.more_threads = 0
    api = request.getfixturevalue("api")
    with ExitStack() as stack:
        held = [stack.enter_context(Unfinished(api, "shop.t/records", BODY_SIZE)) for _ in range(280)]
        assert not answered(held, 2)
    assert call("GET", f"{api.url}/healthz").status == 200
