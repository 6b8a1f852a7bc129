"""Gold: models kept up to date by workers, and held against sums made in Python."""

import json
import random
from collections import Counter
from datetime import UTC, datetime, timedelta

from harness.calve import IMPATIENT
from harness.java import agreed_rows
from harness.kafka import Record, numbered
from harness.serializers import avro_writer, field, record_of
from harness.web import Front, answer

START = datetime(2026, 1, 5, tzinfo=UTC)


def sessions_of(minutes, gap):
    sessions = []
    for minute in sorted(minutes):
        if not sessions or minute - sessions[-1][-1] >= gap:
            sessions.append([])
        sessions[-1].append(minute)
    return sessions


def test_models_follow_late_updated_and_deleted_rows_through_compaction_and_kills(calve, kafka, java):
    topic = kafka.create_topic(2)
    calve.set_kafka_properties(IMPATIENT)
    calve.config["defaults"]["maintenance"] = {"quiet_after": "0s", "max_snapshots": 5}
    calve.define(topic, "shop.orders", mode="upsert")
    calve.config["models"] = {
        "gold.best": "select who, max(total) as best from gold.windows group by who",
        "gold.windows": {
            "sql": "select window_start, who, sum(amount)::bigint as total "
            "from tumble(shop.orders, placed, interval 10 minutes) group by all",
            "partition_by": ["hour(window_start)"],
        },
        "gold.visits": "select who, window_start, count(*) as n "
        "from session(shop.orders, placed, interval 3 minutes, who) group by all",
    }
    dice, orders, log = random.Random(7), {}, ""

    def change():
        number = dice.randrange(150)
        orders[number] = order = dice.choice(
            [None, *[(dice.randrange(200), dice.randrange(3), dice.randrange(9))] * 4]
        )
        value = order and {
            "placed": (START + timedelta(minutes=order[0])).isoformat(),
            "who": order[1],
            "amount": order[2],
        }
        return Record(value, key=b"%d" % number, partition=number % 2)

    for _ in range(4):
        worker = calve.spawn("run", "--log-level", "debug")
        topic.send(change() for _ in range(60))
        calve.call("wait", "shop.orders", "--through", "now", "--timeout", "60s")
        topic.send(change() for _ in range(20))
        worker.kill()
        log += worker.stderr + calve.call("run", "--until-caught-up", "--log-level", "debug").stderr

        live = [order for order in orders.values() if order]
        totals = Counter()
        for minute, who, amount in live:
            totals[START + timedelta(minutes=minute // 10 * 10), who] += amount
        rows = {
            name: [tuple(row.values()) for row in agreed_rows(java, calve.table(name))]
            for name in calve.config["models"]
        }
        assert sorted(rows["gold.windows"]) == sorted((*key, total) for key, total in totals.items())
        assert sorted(rows["gold.best"]) == [
            (who, max(total for key, total in totals.items() if key[1] == who)) for who in range(3)
        ]
        assert sorted(rows["gold.visits"]) == [
            (who, START + timedelta(minutes=session[0]), len(session))
            for who in range(3)
            for session in sessions_of([minute for minute, by, _ in live if by == who], gap=3)
        ]
    assert "incrementally" in log
    assert calve.status(calve.table("gold.windows"))["rows"] == len(totals)


def test_a_proxys_answer_does_not_end_a_result_from_trino(calve, topic):
    def handle(request):
        if request.method != "POST":
            return answer({"message": "try later"})
        column = {"name": "n", "typeSignature": {"rawType": "bigint", "arguments": []}}
        more = f"{front.url}/v1/statement/next"
        return answer({"id": "q", "columns": [column], "data": [[1]], "nextUri": more})

    calve.define(topic)
    topic.send(numbered(0, 1))
    calve.catch_up()
    with Front(handle) as front:
        calve.config["trino"] = {"url": front.url}
        calve.config["models"] = {"gold.n": {"engine": "trino", "sql": "select id as n from shop.events"}}
        worker = calve.start()
        worker.wait_until("it says why it waits", lambda: "no page of a result" in worker.stderr)
    assert calve.table("gold.n").count() == 0


def test_a_model_is_complete_as_far_as_its_idle_input_is_and_gets_no_commits_meanwhile(calve, topic):
    calve.define(topic)
    calve.config["models"] = {
        "gold.counts": "select id % 2 as parity, count(*) as n from shop.events group by 1"
    }
    model = calve.table("gold.counts")
    workers = [calve.start(), calve.start()]
    calve.wait_for_status(model, state="starting", message="waiting for the first rows of shop.events")
    topic.send(numbered(0, 5))
    calve.call("wait", model.name, "--through", "now", "--timeout", "60s")
    assert model.records() == [{"parity": 0, "n": 3}, {"parity": 1, "n": 2}]
    assert "calve.complete-through" in model.summary()

    snapshot = model.snapshot_id()
    calve.call(
        "wait",
        model.name,
        "--through",
        (datetime.now(UTC) + timedelta(seconds=2)).isoformat(),
        "--timeout",
        "60s",
    )
    assert model.snapshot_id() == snapshot
    for worker in workers:
        worker.terminate()


def test_a_failing_model_says_why_and_stops_nothing_else(calve, topic):
    table = calve.define(topic)
    calve.config["models"] = {
        "gold.bad": "select name::int as n from shop.events",
        "gold.good": "select name from shop.events",
    }
    topic.send([{"name": "ann"}])
    assert "gold.bad has not caught up: calve.yaml:" in calve.catch_up(expect=1).stderr
    assert table.count() == calve.table("gold.good").count() == 1
    status = calve.status(calve.table("gold.bad"))
    assert status["state"] == "stopped"
    assert "Could not convert string 'ann'" in status["message"]


def test_check_says_how_models_refresh_before_their_inputs_exist_and_finds_cycles(calve, topic):
    calve.define(topic)
    calve.config["models"] = {
        "gold.a": "select id, count(*) as n from shop.events group by 1",
        "gold.b": "select * from gold.a order by n limit 1",
    }
    shown = calve.call("check").stdout
    assert "when shop.events changes, refreshes incrementally, by group" in shown
    assert "when gold.a changes, refreshes in full, as it has no GROUP BY" in shown
    calve.config["models"]["gold.a"] = "select * from gold.b"
    assert "makes a cycle: gold.a -> gold.b -> gold.a" in calve.call("check", expect=2).stderr


def test_lineage_leads_from_a_model_back_to_offsets_and_schemas(calve, topic, registry):
    sql = "select id from records where id <> ${UNWANTED}"
    calve.environment["UNWANTED"] = "31337"
    silver = calve.define(topic, transform=sql, owner="growth", description="One row a click")
    calve.config["models"] = {
        "gold.count": {"sql": "select count(*) as n from shop.events", "owner": "finance"}
    }
    topic.send(map(avro_writer(registry, topic, record_of(field("id", "long"))), numbered(0, 3)))
    calve.catch_up()
    assert "computed again, with 1 row" in calve.call("rebuild", "gold.count").stdout

    gold, source = json.loads(calve.call("lineage", "gold.count", "--json").stdout)["tables"]
    assert (gold["owner"], gold["engine"]) == ("finance", "duckdb")
    assert gold["tables"] == [{"name": silver.name, "snapshot": str(silver.snapshot_id())}]
    assert (source["owner"], source["description"], source["sql"]) == ("growth", "One row a click", sql)
    assert source["topics"][0]["partitions"] == [{"partition": 0, "next_offset": 3, "records": 3}]
    assert [schema["name"] for schema in source["schemas"]] == ["Event"]
    assert silver.load().properties["comment"] == "One row a click"
    assert f"{topic.name}, up to offsets 0:3" in calve.call("lineage", "gold.count").stdout
