"""Clients that retry while workers die: the Java client, and plain HTTP."""

import http.client
import os
import random
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from harness.api import Api
from harness.lake import make_key, open_directly, rows_in, use_bucket, use_postgres
from harness.paths import CHECKOUT, installed
from harness.process import LIGHT_JVM, free_port, tethered
from harness.waiting import PATIENCE_SECONDS, wait_until
from harness.web import Front, answer, call, forward

pytestmark = pytest.mark.xdist_group("java-client")


@pytest.fixture(scope="module")
def sender(tmp_path_factory):
    """The command that runs tests/jvm/client/Sender.java."""
    classes, tools = tmp_path_factory.mktemp("client"), installed("JAVA_HOME") / "bin"
    sources = [*(CHECKOUT / "clients/java/src").rglob("*.java"), CHECKOUT / "tests/jvm/client/Sender.java"]
    subprocess.run(
        [tools / "javac", "--release", "17", "-Xlint:all", "-Werror", "-d", classes, *sources], check=True
    )
    return lambda *arguments: tethered([tools / "java", *LIGHT_JVM, "-cp", classes, "Sender", *arguments])


def output_of(command):
    return subprocess.run(
        command, check=True, text=True, stdout=subprocess.PIPE, timeout=PATIENCE_SECONDS
    ).stdout.splitlines()


def test_the_java_client_sends_exact_values_through_lost_answers_and_overload(calve, sender):
    key = make_key(calve, "app", "write:shop.*")
    calve.config["access"] = {"require_key": True}
    api, fates = Api(calve), ["overloaded", "lost", "proxy"]

    def meddle(request):
        fate = fates.pop(0) if fates else "passed"
        response = answer({}, 429) if fate == "overloaded" else forward(request, api.url)
        return None if fate == "lost" else answer("<html>", 502) if fate == "proxy" else response

    with Front(meddle) as front:
        printed = output_of(sender("values", "shop.events", key, front.url))

    assert printed == ['rejected malformed_json {"id": 3', "rejected malformed_json {oops}", "in all 2"]
    table = calve.table("shop.events")
    assert table.records() == [
        {
            "id": 1,
            "text": 'a "b"\n\\ é😀',
            "at": datetime(2026, 1, 5, 9, 30, 0, 123456, UTC),
            "big": Decimal(2**64 - 1),
            "tags": ["x", "y"],
            "geo": {"lat": 1.5},
        },
        {"id": 2, "text": "\\", "at": None, "big": None, "tags": None, "geo": None},
    ]


def test_the_java_client_hands_back_what_it_cannot_deliver(calve, sender):
    reader = make_key(calve, "app", "read:*")
    reason, counts = output_of(sender("refused", "shop.events", reader, Api(calve).url))
    assert ("write:shop.events" in reason, counts) == (True, "in doubt 0, not sent 3")
    with Front(lambda _: None) as front:
        reason, counts = output_of(sender("refused", "shop.events", "", front.url))
    assert ("given up" in reason, counts) == (True, "in doubt 1, not sent 2")


def test_each_acknowledged_record_lands_once_while_workers_are_killed(calve, sender, minio, postgres):
    use_bucket(calve, minio)
    catalog = open_directly(postgres, use_postgres(calve, postgres), minio)
    # A change that was applied twice, or out of turn, would show in the counts or the last version.
    calve.config["tables"]["shop.latest"] = {"mode": "upsert", "key": ["client"]}
    chance, ports = random.Random(int(os.environ.get("CALVE_SEED", "1"))), [free_port(), free_port()]
    urls = [f"http://127.0.0.1:{port}" for port in ports]
    stop, tally = threading.Event(), Counter()

    def start(at):
        return calve.spawn("run", "--listen", ports[at])

    def send(client, table):
        """Says how many records were acknowledged."""
        for batch in range(1_000_000):
            if stop.is_set():
                return batch * 3
            records = [{"client": client, "id": batch * 3 + n} for n in range(3)]

            def acknowledged(records=records, key=f"{client}-{batch}"):
                try:
                    reply = call(
                        "POST",
                        f"{random.choice(urls)}/api/v1/tables/{table}/records",
                        records,
                        {"idempotency-key": key},
                    )
                except (OSError, http.client.HTTPException) as error:
                    tally["cut off"] += not isinstance(error, ConnectionRefusedError)
                    return False
                assert reply.status in (200, 429, 500, 503), reply.body
                tally[table] += reply.status == 200
                return reply.status == 200

            wait_until("a request is acknowledged", acknowledged)
        raise AssertionError

    workers = [start(0), start(1)]
    java = subprocess.Popen(
        sender("stream", "shop.events", "", *urls), stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    with java, ThreadPoolExecutor(8) as pool:
        clients = {f"c{n}": "shop.events" if n < 6 else "shop.latest" for n in range(8)}
        sending = {client: pool.submit(send, client, table) for client, table in clients.items()}
        try:
            for kills in range(int(os.environ.get("CALVE_KILLS", "8"))):
                wait_until(
                    "more is acknowledged",
                    lambda before=tally["shop.events"]: tally["shop.events"] > before + 12,
                )
                time.sleep(chance.random() / 4)
                workers[kills % 2].kill()
                workers[kills % 2] = start(kills % 2)
        finally:
            stop.set()
            by_java = int(java.communicate(timeout=PATIENCE_SECONDS)[0])
    sent = {client: each.result() for client, each in sending.items()} | {"java": by_java}

    assert tally["cut off"] > 0
    appended = sorted((row["client"], row["id"]) for row in rows_in(catalog, "shop.events"))
    assert appended == [
        (client, n)
        for client in sorted(sent)
        if clients.get(client) != "shop.latest"
        for n in range(sent[client])
    ]
    assert {row["client"]: row["id"] for row in rows_in(catalog, "shop.latest")} == {
        client: sent[client] - 1 for client in ("c6", "c7")
    }
    assert calve.status(calve.table("shop.latest"))["rows"] == sent["c6"] + sent["c7"]
