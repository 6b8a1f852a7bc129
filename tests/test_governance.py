"""The audit table, and tenants' quotas."""

import getpass
import socket

from pyiceberg.catalog.rest import RestCatalog

from harness.api import Api
from harness.kafka import numbered
from harness.lake import make_key, rows_in
from harness.remains import files_with
from harness.waiting import wait_until


def events_in(table):
    totals = {}
    for row in table.rows():
        event = (
            row["actor"],
            row["via"],
            row["action"],
            " ".join(row["tables"] or []),
            row["detail"],
            row["outcome"],
        )
        times, records = totals.get(event, (0, 0))
        totals[event] = (times + row["times"], records + row["records"])
    return totals


def test_the_audit_table_says_who_did_what_and_keeps_no_values(calve):
    calve.config |= {"audit": "ops.audit", "access": {"require_key": True}}
    me, audit = f"{getpass.getuser()}@{socket.gethostname()}", calve.table("ops.audit")
    secret = make_key(calve, "app", "admin:shop.*", "write:ops.*")
    key = {"authorization": f"Bearer {secret}"}
    (calve.folder / "prices.csv").write_text("sku,price\na,1\nb,2\n")
    calve.call("load", "shop.prices", "prices.csv", "--dry-run")
    calve.call("load", "shop.prices", "prices.csv", "--mode", "replace")
    calve.sql("select 1 from shop.prices where sku = 'hunter2' -- hunter2")
    calve.call("sql", "select nothing from shop.prices", expect=2)

    api = Api(calve)
    for number in range(3):
        api.post("shop.events", numbered(number, number + 2), **key)
    api.ok("POST", "sql", {"sql": "select $$hunter2$$ from shop.events limit 5"}, **key)
    api("POST", "tables/hr.pay/pause", **key)
    assert (
        "it is the audit table" in api.post(audit.name, {"actor": "forged"}, **key).json["error"]["message"]
    )
    engine = RestCatalog("calve", uri=f"{api.url}/iceberg", token=secret)
    assert len(rows_in(engine, "shop.prices")) == 2
    engine.rename_table("shop.prices", "shop.costs")
    api.ok("POST", "tables/shop.events/pause", {"reason": "a test"}, **key)
    api.worker.kill()  # A change is recorded before it is answered.

    assert events_in(audit) == {
        (me, "command", "keys create", "", "app --grant admin:shop.* --grant write:ops.* --json", "ok"): (
            1,
            0,
        ),
        (me, "command", "load", "shop.prices", "prices.csv --mode replace", "ok"): (1, 2),
        (
            me,
            "command",
            "sql",
            "shop.prices",
            "select ? from shop.prices where sku = ? --format jsonl",
            "ok",
        ): (1, 0),
        (me, "command", "sql", "shop.prices", "select nothing from shop.prices", "failed"): (1, 0),
        ("app", "api", "post", "shop.events", "", "ok"): (3, 6),
        ("app", "api", "post", "ops.audit", "", "failed"): (1, 0),
        ("app", "api", "sql", "shop.events", "select ? from shop.events limit ?", "ok"): (1, 0),
        ("app", "api", "pause", "hr.pay", "", "denied"): (1, 0),
        ("app", "api", "pause", "shop.events", "a test", "ok"): (1, 0),
        ("app", "catalog", "read", "shop.prices", "", "ok"): (1, 0),
        ("app", "catalog", "read", "shop.costs", "", "ok"): (1, 0),
        ("app", "catalog", "change", "shop.costs shop.prices", "POST tables/rename", "ok"): (1, 0),
    }
    assert files_with(calve.warehouse, "hunter2") == []


def test_a_quota_holds_its_own_tenant_alone_and_is_raised_by_a_reload(calve, topic):
    calve.config["tenants"] = {"bulk": {"quota": "1kB/s"}, "shop": {"share": 4}}
    held, free = calve.define(topic, "bulk.eu.events"), calve.define(topic, "shop.events")
    # In full batches, of which the first is minutes of the quota.
    records = [{"id": number, "padding": "x" * 1000} for number in range(3000)]
    topic.send(records, topic.cluster.producer({"linger.ms": 10_000}))
    api = Api(calve)
    calve.wait_for_rows(free, 3000)

    status = wait_until("it says why", lambda: (found := calve.status(held))["message"] and found)
    assert status["message"].startswith("held to the quota of bulk")
    assert status["rows"] < 3000
    refused = api.post("bulk.posted", {"id": 1})
    assert (refused.status, refused.headers["retry-after"]) == (429, "1")
    assert api.post("shop.posted", {"id": 1}).status == 200

    calve.config["tenants"]["bulk"]["quota"] = "1 GiB/s"
    calve.write_config()
    api.worker.hang_up()
    calve.wait_for_rows(held, 3000)
    assert held.ids() == list(range(3000))
