"""Metrics, probes, traces and JSON logs. tests/interop has a real Prometheus."""

import json
import os
import re
import signal
import sqlite3
import subprocess
from contextlib import closing
from datetime import UTC, datetime, timedelta

from harness.api import Api
from harness.kafka import Record, numbered
from harness.paths import CALVE, CHECKOUT
from harness.waiting import wait_until
from harness.web import Front, answer, call


def scrape(api):
    """By name and labels, less the label of the tests' one table."""
    text = call("GET", f"{api.url}/metrics").body.decode()
    lines = (line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#"))
    return {
        re.sub(r'table="shop.events",?', "", name).replace("{}", ""): float(value) for name, value in lines
    }


def test_metrics_agree_with_the_table(calve, topic):
    table = calve.define(topic, expect=[{"name": "small", "column": "id", "max": 7}])
    old = Record({"id": 0}, time=datetime.now(UTC) - timedelta(minutes=30))
    sent = [*numbered(1, 10), b"not JSON", None]
    topic.send([old, *sent])
    api = Api(calve)
    calve.wait_for_rows(table, 10)
    assert api.post(table.name, {"id": 10}).status == 200
    wait_until("the gauges follow", lambda: scrape(api).get("calve_data_files") == len(table.files()))
    wait_until("it has no lag", lambda: scrape(api).get("calve_lag_offsets") == 0)

    found = scrape(api)
    size = sum(file.stat().st_size for file in table.files())
    expected = {
        'calve_records_total{outcome="rows"}': 11,
        'calve_records_total{outcome="dead_letters"}': 1,
        'calve_records_total{outcome="null_values"}': 1,
        'calve_expectation_failures_total{expectation="small"}': 3,
        "calve_read_bytes_total": 10 * len('{"id": 0}') + len("not JSON"),
        'calve_commits_total{purpose="ingest"}': len(table.load().snapshots()),
        'calve_written_bytes_total{purpose="ingest"}': size,
        "calve_table_bytes": size,
        'calve_freshness_seconds_bucket{le="900"}': 11,
        'calve_freshness_seconds_bucket{le="3600"}': 12,
        "calve_freshness_target_seconds": 0.3,
        'calve_table_state{state="running"}': 1,
        'calve_table_state{state="stopped"}': 0,
    }
    assert {name: found.get(name) for name in expected} == expected
    text = call("GET", f"{api.url}/metrics").body.decode()
    written = re.search(r'calve_store_bytes_total\{table="shop.events",operation="write"\} (\S+)', text)
    assert float(written[1]) > size

    documented = set(re.findall(r"`((?:calve|process)_\w+)`", (CHECKOUT / "docs/monitoring.md").read_text()))
    assert set(re.findall(r"# TYPE (\w+)", text)) == documented


def test_a_stopped_table_shows_in_metrics_and_leaves_the_worker_ready(calve, topic):
    calve.define(topic, on_error="stop")
    topic.send([b"not JSON"])
    api = Api(calve)
    wait_until("it has stopped", lambda: scrape(api).get('calve_table_state{state="stopped"}') == 1)
    assert scrape(api)["calve_lag_offsets"] == 1
    assert [call("GET", f"{api.url}/{probe}").status for probe in ("healthz", "readyz")] == [200, 200]


def test_a_worker_that_is_stopping_is_not_ready(calve, topic):
    table = calve.define(topic)
    api = Api(calve)
    topic.send(numbered(0, 1))
    calve.wait_for_rows(table, 1)
    files = table.stored_files()
    # A commit that cannot land keeps it winding down.
    with closing(sqlite3.connect(calve.warehouse / "catalog.db", timeout=30)) as catalog:
        catalog.execute("begin immediate")
        topic.send(numbered(1, 2))
        wait_until(
            "a commit is tried", lambda: any(p.suffix == ".avro" for p in table.stored_files() - files)
        )
        os.kill(api.worker.pid, signal.SIGTERM)
        wait_until("it says so", lambda: call("GET", f"{api.url}/readyz").status == 503)
        assert call("GET", f"{api.url}/healthz").status == 200


def test_a_batch_is_traced_and_linked_to_its_producers(calve, topic):
    table, requests = calve.define(topic), []
    parents = [f"00-{'a' * 32}-{'b' * 16}-01", f"00-{'c' * 32}-{'d' * 16}-00", "nonsense"]
    topic.send(Record({"id": 1}, headers=[("traceparent", each.encode())]) for each in parents * 2)
    with Front(lambda request: requests.append(request) or answer({})) as receiver:
        calve.config["traces"] = {"endpoint": receiver.url, "headers": {"x-token": "secret"}}
        calve.catch_up()

    assert {(each.path, each.headers["x-token"]) for each in requests} == {("/v1/traces", "secret")}
    sent = [json.loads(each.body)["resourceSpans"][0]["scopeSpans"][0]["spans"] for each in requests]
    batch, *steps = spans = [span for spans in sent for span in spans]
    assert [span["name"] for span in spans] == ["batch", "fetch", "write", "commit"]
    assert batch["links"] == [{"traceId": "a" * 32, "spanId": "b" * 16}]
    attributes = {each["key"]: each["value"] for each in batch["attributes"]}
    assert (attributes["calve.table"], attributes["calve.rows"]) == (
        {"stringValue": table.name},
        {"intValue": "6"},
    )
    assert {(step["traceId"], step["parentSpanId"]) for step in steps} == {
        (batch["traceId"], batch["spanId"])
    }
    times = [int(step[end]) for step in steps for end in ("startTimeUnixNano", "endTimeUnixNano")]
    assert times == sorted(times)
    assert (times[0], times[-1]) == (int(batch["startTimeUnixNano"]), int(batch["endTimeUnixNano"]))


def test_a_receiver_that_is_down_costs_only_its_traces(calve, topic, dead_address):
    table = calve.define(topic)
    calve.config["traces"] = f"http://{dead_address}"
    topic.send(numbered(0, 3))
    api = Api(calve)
    wait_until("they are counted", lambda: scrape(api).get("calve_dropped_spans_total") == 4)
    assert table.ids() == [0, 1, 2]
    api.worker.wait_until("it says so", lambda: "traces are dropped" in api.worker.stderr)


def test_every_line_of_a_json_log_is_an_object(calve, topic):
    table = calve.define(topic, on_error="stop")
    topic.send([{'a"\nb': 1}, b"\xff not JSON"])
    log = calve.call("run", "--until-caught-up", "--log-format", "json", expect=1).stderr
    lines = [json.loads(line) for line in log.splitlines()]
    assert {line.get("table") for line in lines if "new column" in line["message"]} == {table.name}
    assert (lines[-1]["level"], "has not caught up" in lines[-1]["message"]) == ("error", True)
    assert all(datetime.fromisoformat(line["time"]).tzinfo for line in lines)


def test_bash_completes_commands_and_flags():
    def offered(*words):
        script = 'source <(calve completions bash); COMP_WORDS=(calve "$@"); COMP_CWORD=$#; _calve'
        command = ["bash", "-c", script + '; echo "${COMPREPLY[@]}"', "bash", *words]
        path = {"PATH": f"{CALVE.parent}:/usr/bin:/bin"}
        return subprocess.run(command, env=path, capture_output=True, text=True, check=True).stdout.split()

    assert offered("m") == ["maintain", "migrate"]
    assert offered("-c", "run", "dlq", "") == ["discard", "list", "retry", "show"]
    assert offered("dlq", "show", "--l") == ["--limit", "--log-format", "--log-level"]
    assert offered("--warehouse", "") == offered("load", "shop.t", "") == []
