"""Each engine of docs/engines.md, through Calve's REST catalog, on MinIO and PostgreSQL."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest

from harness import minio as store
from harness.calve import Calve
from harness.kafka import Record, numbered
from harness.lake import Served, ids_in, make_key, rows_in, use_bucket, use_postgres, wait_for_records
from harness.paths import CHECKOUT, installed
from harness.process import LIGHT_JVM, Process, java
from harness.recipes import Recipes
from harness.spark import QUICK_START, Spark
from harness.trino import Trino
from harness.waiting import wait_until

CLICKS = [{"id": n, "kind": f"k{n % 3}", "amount": n / 4 if n % 5 else None} for n in range(300)]
EVOLVED = [
    {"id": n, "old": f"o{n}", "new": None} if n < 100 else {"id": n, "old": None, "new": n}
    for n in range(200)
]
KEYED = [{"id": n, "version": 2 if n % 2 else 1} for n in range(100) if n % 10]
FILTERS = {
    "shop.clicks": (
        CLICKS,
        {
            "kind = 'k1'": lambda row: row["kind"] == "k1",
            "id > 290": lambda row: row["id"] > 290,
            "amount is null": lambda row: row["amount"] is None,
        },
    ),
    "shop.evolved": (
        EVOLVED,
        {"new >= 150": lambda row: row["id"] >= 150, "new is null": lambda row: row["id"] < 100},
    ),
    "shop.keyed": (
        KEYED,
        {"version = 1": lambda row: row["version"] == 1, "id < 25": lambda row: row["id"] < 25},
    ),
}


class Lake:
    def __init__(self, calve, kafka, minio, postgres):
        bucket = use_bucket(calve, minio)
        use_postgres(calve, postgres)
        # Short, so that engines have to renew their tokens; Java needs over 3 s of the last tenth for that.
        calve.config["access"] = {"require_key": True, "token_lifetime": "1m"}
        self.calve = calve
        self.topics = {
            name: kafka.create_topic(2) for name in ("clicks", "evolved", "keyed", "spark", "trino", "flink")
        }
        for name, topic in self.topics.items():
            calve.define(topic, f"shop.{name}", freshness="1s")
        tables = calve.config["tables"]
        tables["shop.clicks"]["partition_by"] = ["kind", "bucket(2, id)"]
        tables["shop.keyed"] |= {"mode": "upsert"}
        tables["shop.flink"]["maintenance"] = {"quiet_after": "0s"}
        for name in ("shop.spark", "shop.trino"):
            tables[name] |= {"freshness": "3s", "properties": {"write.delete.mode": "merge-on-read"}}
        key, secret = make_key(calve, "engines", "write:shop.*").split(":")
        places = {
            "localhost:8181": urlsplit(Served(calve).url).netloc,
            "localhost:9000": f"127.0.0.1:{minio.port}",
        }
        self.recipes = Recipes(
            {
                **places,
                "KEY": key,
                "SECRET": secret,
                "STORE_KEY": store.KEY_ID,
                "STORE_SECRET": store.SECRET,
                "BUCKET": bucket,
            }
        )
        self.sent = dict.fromkeys(self.topics, 0)
        self.send("clicks", CLICKS)
        self.calve.call("wait", "shop.clicks", "--through", "now", "--timeout", "60s")
        self.recipe_names = {}
        exec(self.recipes.text("PyIceberg"), self.recipe_names)
        self.catalog = self.recipe_names["catalog"]

    def send(self, name, records):
        self.sent[name] += len(self.topics[name].send(records))

    def settle(self, name):
        wait_for_records(self.catalog, f"shop.{name}", self.sent[name])


@pytest.fixture(scope="module")
def lake(tmp_path_factory, kafka, minio, postgres):
    with Calve(tmp_path_factory.mktemp("calve"), kafka) as calve:
        made = Lake(calve, kafka, minio, postgres)
        for half in (EVOLVED[:100], EVOLVED[100:]):
            made.send(
                "evolved", ({name: value for name, value in row.items() if value is not None} for row in half)
            )
            made.settle("evolved")
        for values in (
            {n: {"id": n, "version": 1} for n in range(100)},
            {n: {"id": n, "version": 2} if n % 2 else None for n in range(100) if n % 2 or n % 10 == 0},
        ):
            made.send("keyed", (Record(value, b"%d" % n, partition=n % 2) for n, value in values.items()))
            made.settle("keyed")
        yield made
        assert not calve.crashes()


@pytest.fixture(scope="module")
def spark(lake, tmp_path_factory):
    folder = tmp_path_factory.mktemp("spark")
    with Spark(folder, folder, {**QUICK_START, **lake.recipes.settings("Spark")}) as engine:
        yield engine


@pytest.fixture(scope="module")
def trino(lake, tmp_path_factory):
    with Trino(tmp_path_factory.mktemp("trino"), lake.recipes.settings("Trino")) as engine:
        engine.wait_until_it_serves("shop.clicks")
        yield engine


@pytest.mark.parametrize("table", FILTERS)
@pytest.mark.parametrize("engine", ["pyiceberg", "spark", "trino"])
def test_it_reads_what_was_sent(request, lake, engine, table):
    source, filters = FILTERS[table]
    for where, holds in {"true": lambda _: True, **filters}.items():
        if engine == "pyiceberg":
            rows = rows_in(lake.catalog, table, where)
        else:
            rows = request.getfixturevalue(engine)(
                f"select {', '.join(source[0])} from {table} where {where}"
            )
        found = sorted(
            ({name: row.get(name) for name in source[0]} for row in rows), key=lambda row: row["id"]
        )
        assert found == list(filter(holds, source)), where


def test_a_model_runs_on_trino_at_the_snapshots_that_it_records(lake, trino, kafka, tmp_path):
    sql = """select k.version, count(*) as n, sum(c.amount) as amount, max(c._kafka.timestamp) as latest,
                    cast(1.5 as decimal(9, 2)) as price, to_utf8('\\x') as bytes, date '2026-01-05' as day,
                    map(array['a'], array[cast(row(1, null) as row(x int, y varchar))]) as nested
             from shop.clicks c join shop.keyed as k on k.id = c.id group by 1"""
    with Calve(tmp_path, kafka) as calve:
        calve.environment = lake.calve.environment
        calve.config = {key: lake.calve.config[key] for key in ("warehouse", "storage", "catalog")}
        calve.config |= {"tables": {}, "listen": "off", "trino": {"url": trino.url}}
        calve.config["models"] = {"shop.versions": {"engine": "trino", "sql": sql}}
        assert "in full, as it runs on Trino" in calve.call("check").stdout
        calve.catch_up()
        assert trino("select * from shop.versions order by 1") == trino(f"{sql} order by 1")
        counts = {row["version"]: row["n"] for row in rows_in(lake.catalog, "shop.versions")}
        assert counts == {1: 40, 2: 50}

        [model, *_] = json.loads(calve.call("lineage", "shop.versions", "--json").stdout)["tables"]
        asked = " ".join(
            row["query"] for row in trino("select query from system.runtime.queries where source = 'calve'")
        )
        assert len(model["tables"]) == 2
        assert all(
            f"{each['name']} FOR VERSION AS OF {each['snapshot']}" in asked for each in model["tables"]
        )

        calve.config["models"]["shop.versions"]["sql"] = "select no_such from shop.clicks"
        assert "Column 'no_such' cannot be resolved" in calve.call("check", expect=2).stdout


@contextmanager
def streaming(lake, name):
    done = threading.Event()

    def send():
        while not done.wait(0.1):
            lake.send(name, numbered(lake.sent[name], lake.sent[name] + 10))

    with ThreadPoolExecutor(1) as pool:
        sender = pool.submit(send)
        try:
            yield
        finally:
            done.set()
        sender.result()
    lake.settle(name)


def despite_races(engine, sql, **options):
    """An engine gives up when Calve has compacted its files meanwhile, and its user then runs it again."""
    for attempts_left in range(4, -1, -1):
        try:
            return engine(sql, **options)
        except AssertionError as error:
            if not attempts_left or not any(
                word in str(error).lower() for word in ("conflict", "missing", "commit")
            ):
                raise
    return None


@pytest.mark.parametrize("name", ["spark", "trino"])
def test_it_deletes_compacts_and_expires_while_calve_ingests(request, lake, name):
    engine, table = request.getfixturevalue(name), f"shop.{name}"
    upkeep = {
        "spark": [
            f"call system.rewrite_data_files(table => '{table}', options => map('rewrite-all', 'true'))",
            f"call system.expire_snapshots('{table}', now(), 3)",
        ],
        "trino": [
            f"alter table {table} execute optimize",
            f"alter table {table} execute expire_snapshots(retention_threshold => '10s')",
        ],
    }[name]
    options = {"session": "calve.expire_snapshots_min_retention=0s"} if name == "trino" else {}
    deleted = set()
    with streaming(lake, name):
        for turn in range(3):
            wait_for_records(lake.catalog, table, below := lake.sent[name] + 50)
            committed = [n for n in ids_in(lake.catalog, table) if n % 7 == turn and n < below]
            # Iceberg does not compare a list of over 200 with bounds, so any new file would conflict with it.
            listed = ", ".join(map(str, committed))
            despite_races(engine, f"delete from {table} where id < {below} and id in ({listed})")
            deleted.update(committed)
            for statement in upkeep:
                despite_races(engine, statement, **options)

    expected = [n for n in range(lake.sent[name]) if n not in deleted]
    assert ids_in(lake.catalog, table) == expected
    assert sorted(row["id"] for row in engine(f"select id from {table}")) == expected
    metadata = lake.catalog.load_table(table).metadata
    assert len(metadata.snapshots) < metadata.last_sequence_number


def test_trino_creates_a_table_and_spark_a_view(lake, trino, spark):
    trino("create table shop.totals as select kind, count(*) as n from shop.clicks group by kind")
    spark("create view shop.busy as select kind from shop.totals where n = 100")
    assert len(spark("select * from shop.busy")) == len(lake.calve.sql("select * from shop.totals")) == 3
    with pytest.raises(AssertionError, match="lacks the grant admin:shop"):
        spark("drop table shop.totals")


@pytest.mark.parametrize("table", FILTERS)
@pytest.mark.parametrize("engine", ["DuckDB", "ClickHouse"])
def test_an_embedded_engine_reads_it(lake, tmp_path, engine, table):
    statements = [each.replace("shop.clicks", table) for each in lake.recipes.statements(engine)]
    shell = [installed("CALVE_EMBEDDED") / "bin/python", "-I", CHECKOUT / "tests/harness/embedded_shell.py"]
    ran = Process([*shell, engine.lower(), *statements], tmp_path / engine, cwd=tmp_path).finish()
    assert sorted(json.loads(ran.stdout)) == [row["id"] for row in FILTERS[table][0]]


def test_flink_streams_each_row_once_through_compaction(lake, tmp_path):
    statements = [each.replace("shop.clicks", "shop.flink") for each in lake.recipes.statements("Flink")]
    lake.send("flink", numbered(0, 10))
    lake.settle("flink")

    def compactions():
        return [
            each
            for each in lake.catalog.load_table("shop.flink").snapshots()
            if each.summary.operation.value == "replace"
        ]

    with Process(
        java("CALVE_FLINK_JARS", *LIGHT_JVM, "-Xmx1g", "Statements", *statements), tmp_path / "flink"
    ) as flink:
        flink.wait_until("it has the first rows", lambda: len(flink.stdout.split()) == 10, seconds=300)
        before = len(compactions())
        with streaming(lake, "flink"):
            wait_until("Calve has compacted twice", lambda: len(compactions()) >= before + 2)
        flink.wait_until("it has every row", lambda: len(flink.stdout.split()) >= lake.sent["flink"])
        assert sorted(map(int, flink.stdout.split())) == list(range(lake.sent["flink"]))
