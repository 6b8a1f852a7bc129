"""Limits on time. Only outcomes are checked, well to either side of each limit."""

import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from .capped import MIB
from .edges import TABLE, assert_refused, stored
from .unfinished import Unfinished, answered


def test_the_time_for_a_body(calve, api):
    def trickle(v, seconds, at_once=0):
        """Ends with a blank a second, so that the connection is never silent for long."""
        start = (b'{"v": %d}\n' % v).ljust(at_once)
        with Unfinished(api, f"{TABLE}/records", len(start) + seconds) as request:
            request.send(start)
            for _ in range(seconds):
                if answered([request], 1):
                    break
                request.send(b" ")
            return request.response()

    with ThreadPoolExecutor() as pool:
        within, past = pool.submit(trickle, 0, 45), pool.submit(trickle, 1, 75)
        large = pool.submit(trickle, 2, 70, at_once=2 * MIB)  # That earns 32 seconds more.
    assert_refused(past.result(), "400 .*too slowly")
    assert (within.result().status, large.result().status) == (200, 200)
    assert stored(calve.table(TABLE)) == [{"v": 0}, {"v": 2}]


def test_the_time_for_a_transform_and_for_a_query(calve, api):
    """Both at once, to save time. Past the limit each would sleep for hours, a millisecond at a time."""
    sql = "select v, (select count(sleep_ms(ms + n - n)) from range(v) steps(n)) as nothing from records"
    api.ok("POST", f"tables/{TABLE}/definition", {"transform": sql})
    # A record that adds columns goes through the transform twice, so a quick one makes them.
    assert api.post(TABLE, {"v": 2, "ms": 0}).status == 200

    def run(v, ms):
        query = f"with records as (select {v} as v, {ms} as ms) {sql}"
        with ThreadPoolExecutor() as pool:
            posted = pool.submit(api.post, TABLE, {"v": v, "ms": ms})
            return api("POST", "sql", {"sql": query}), posted.result().json["errors"]

    result, [error] = run(10_000_000, ms=1)
    assert_refused(result, "422 .*stopped after 30")
    assert "time limit" in error["message"]

    result, errors = run(1, ms=20_000)
    assert (result.json["rows"], errors) == ([["1", "0"]], [])
    table = calve.table(TABLE)
    assert stored(table) == [{"v": 1, "nothing": 0}, {"v": 2, "nothing": 0}]
    assert [each["value"] for each in table.dead_letters.rows()] == [b'{"v": 10000000, "ms": 1}']


def test_a_slow_transform_holds_no_other_table_up(api):
    api.ok(
        "POST", f"tables/{TABLE}/definition", {"transform": "select v, sleep_ms(ms)::int as n from records"}
    )
    for table in (TABLE, "shop.other"):
        assert api.post(table, {"v": 0, "ms": 0}).status == 200
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(api.post, TABLE, {"v": 1, "ms": 10_000})
        answers_meanwhile = 0
        while not slow.done():
            answers_meanwhile += api.post("shop.other", {"v": 1}).status == 200
    assert slow.result().status == 200
    assert answers_meanwhile > 5


def test_the_time_that_a_request_waits_for_the_catalog(calve, api):
    assert api.post(TABLE, {"v": 0}).status == 200
    with closing(sqlite3.connect(calve.warehouse / "catalog.db")) as other, ThreadPoolExecutor() as pool:
        other.execute("begin immediate")
        within = pool.submit(api.post, TABLE, {"v": 1})
        time.sleep(12)
        assert not within.done()
        other.rollback()
        assert within.result().status == 200

        other.execute("begin immediate")
        assert api.post(TABLE, {"v": 2}).status == 503
    assert stored(calve.table(TABLE)) == [{"v": 0}, {"v": 1}]
