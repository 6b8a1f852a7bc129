"""This version resumes from a warehouse of each version before it."""

import pytest

from harness import stored
from harness import stored_scenes as scenes
from harness.api import Api
from harness.delta import read_delta
from harness.java import agreed_rows
from harness.kafka import numbered
from harness.leaves import leaves
from harness.registry import Registry
from harness.table import record_fields

VERSIONS = sorted(path.name for path in stored.STORED.glob("*/"))


def test_a_warehouse_of_this_version_is_stored(calve):
    assert stored.version_of(calve) in VERSIONS, "run ./dev store-warehouse and commit what it writes"


@pytest.mark.parametrize("version", VERSIONS)
def test_resumes(version, tmp_path, java):
    records = [scenes.order(number) for number in range(scenes.STORED_RECORDS + 40)]
    good = [record for record in records if isinstance(record, dict)]
    bad = [record for record in records if isinstance(record, bytes)]

    with stored.restored(stored.STORED / version / "orders", tmp_path) as calve:
        topic = stored.restored_topic(calve, scenes.TOPIC, scenes.PARTITIONS)
        table = scenes.define_orders(calve, topic)
        topic.send(records[scenes.STORED_RECORDS :])
        calve.catch_up()
        calve.call("maintain")

        assert len(table.files()) == 3
        rows = sorted(agreed_rows(java, table), key=lambda row: row["id"])
        assert [leaves(record_fields(row)) for row in rows] == list(map(leaves, good))
        assert sorted(row["value"] for row in agreed_rows(java, table.dead_letters)) == sorted(bad)
        assert calve.sql(f"select count(*) as n from {table.name}") == [{"n": len(good)}]
        status = calve.status(table)
        counts = (status["rows"], status["dead_letters"], status["null_values"])
        assert counts == (len(good), len(bad), records.count(None))


@pytest.mark.parametrize("version", VERSIONS)
def test_every_feature_remembers(version, tmp_path, java):
    with stored.restored(stored.STORED / version / "features", tmp_path) as calve, Registry() as registry:
        topics = {name: stored.restored_topic(calve, name) for name in scenes.FEATURE_TOPICS}
        visits, stocks, people, parcels = topics.values()
        scenes.define_features(calve, topics)
        old, new = scenes.parcel_writers(calve, registry, parcels)
        calve.define(visits, "shop.again")
        calve.define(people, "shop.changes")

        visits.send([scenes.visit(5, "max", "buy")])
        # The first two are older than a row and a tombstone.
        stocks.send([scenes.stock(0, 1), scenes.stock(1, 2), scenes.stock(2, 4)])
        people.send([scenes.change("u", 15, 0, "late"), scenes.change("u", 30, 1, "maria")])
        parcels.send([old({"id": 2, "town": "Riga"}), new({"id": 3, "city": "Rome"})])
        assert "shop.defined has not caught up: it is paused" in calve.catch_up(expect=1).stderr

        api = Api(calve)
        key = {"authorization": f"Bearer {(calve.warehouse / scenes.KEY_FILE).read_text()}"}
        answer = api.post("shop.posted", scenes.POSTED, idempotency_key="first", **key).json
        assert (answer["replayed"], answer["rows"], answer["errors"][0]["line"]) == (True, 2, 2)
        api.ok("POST", "tables/shop.defined/resume", **key)
        calve.wait_for_rows(calve.table("shop.defined"), 8)
        api.worker.terminate()
        calve.call("maintain")

        def values(name, *columns):
            rows = agreed_rows(java, calve.table(name))
            return sorted(tuple(row[column] for column in columns) for row in rows)

        for name, ids in {
            "visits": [1, 3, 4, 5],
            "again": [1, 3, 4, 5],
            "recent_archive": [1, 3, 4, 5],
            "buys": [1, 5],
            "kind_buy": [1, 5],
            "kind_view": [3, 4],
            "people_history": [0, 0, 0, 1, 1],
            "posted": [1, 2],
        }.items():
            assert values(f"shop.{name}", "id") == [(number,) for number in ids], name
        assert values("shop.stock", "id", "version") == [(0, 3), (2, 4)]
        assert values("shop.people", "id", "name") == [(1, "maria")]
        assert values("shop.parcels", "city") == [("Bern",), ("Oslo",), ("Riga",), ("Rome",)]
        assert values("shop.totals", "kind", "n") == [("buy", 2), ("view", 2)]
        assert calve.table("shop.changes").count() == 5
        assert values("ops.audit", "action").count(("erase",)) == 4
        for table in map(calve.table, ("shop.stock", "shop.parcels")):
            assert sorted(row["id"] for row in read_delta(table.load().location())) == table.ids()
        for name in ("visits", "recent", "buys", "stock", "people", "parcels"):
            calve.call("verify", f"shop.{name}")
        assert calve.status(calve.table("shop.visits"))["quality"]["failures"] == {"id <= 3": 2}
        assert "draining" in calve.call("gateway", "status").stdout


@pytest.mark.parametrize("version", VERSIONS)
def test_unfinished_upkeep_is_finished(version, tmp_path):
    with stored.restored(stored.STORED / version / "upkeep", tmp_path) as calve:
        topics = {
            name: stored.restored_topic(calve, name, count) for name, count in scenes.UPKEEP_TOPICS.items()
        }
        scenes.define_upkeep(calve, topics, grace="0s")
        ticks, notes = calve.table("shop.ticks"), calve.table("shop.notes")
        assert "calve.progress-file" in ticks.summary()
        assert "calve.retry-receipt" in notes.load().properties
        assert list(calve.warehouse.glob("shop/ticks/_delta_log/*.checkpoint.parquet"))
        disposals = set(calve.warehouse.glob(".calve/maintenance/*/disposals/*"))
        assert disposals
        secret = (calve.warehouse / ".calve/gateway/secret.json").read_bytes()

        calve.call("undrop", "shop.dropped")
        count = 40 * scenes.TICK_COMMITS
        topics["ticks"].send(numbered(count, count + 40))
        topics["codes"].send([{"code": "y"}])
        calve.call("dlq", "retry", notes.name)
        calve.catch_up()
        calve.call("maintain")
        scenes.run_gateway(calve)

        assert ticks.ids() == list(range(count + 40))
        assert sorted(row["id"] for row in read_delta(ticks.load().location())) == ticks.ids()
        assert not any(path.exists() for path in disposals)
        assert ticks.named_files() <= ticks.stored_files()
        assert (notes.ids(), notes.dead_letters.rows()) == ([0, 1], [])
        assert [row["code"] for row in calve.table("shop.codes").rows()] == ["1", "2", "x", "y"]
        assert "a migration has changed them" in calve.call("verify", "shop.codes").stdout
        assert calve.table("shop.undone").ids() == calve.table("shop.dropped").ids() == [0, 1, 2, 3]
        assert (calve.warehouse / ".calve/gateway/secret.json").read_bytes() == secret


@pytest.mark.parametrize("version", VERSIONS)
def test_a_rollback_restores_the_tombstones_of_a_tag(version, tmp_path):
    with stored.restored(stored.STORED / version / "deletes", tmp_path) as calve:
        topic = stored.restored_topic(calve, "gone")
        table = scenes.define_deletes(calve, topic)
        assert "former-list" in table.load().properties["calve.tombstones"]
        files = set(calve.warehouse.rglob("_tombstones/*"))
        for _ in range(2):
            calve.call("maintain", table.name)
        assert set(calve.warehouse.rglob("_tombstones/*")) < files

        calve.call("rollback", table.name, "--to", "early", "--reread")
        calve.set_offsets(table, "latest")
        topic.send([scenes.stock(number, 1) for number in range(scenes.DELETES)])
        calve.catch_up()
        assert table.ids() == list(range(scenes.DELETES_BEFORE_TAG, scenes.DELETES))


@pytest.mark.parametrize("version", VERSIONS)
def test_a_tombstones_text_is_compared_as_a_time(version, tmp_path):
    with stored.restored(stored.STORED / version / "text-order", tmp_path) as calve:
        topic = stored.restored_topic(calve, "timed")
        table = scenes.define_text_order(calve, topic)
        topic.send(
            [{"id": 0, "at": "2026-01-05T09:30:00+02:00"}, {"id": 1, "at": "2026-01-05T10:30:00+02:00"}]
        )
        calve.catch_up()
        assert table.ids() == [1]


@pytest.mark.parametrize("version", VERSIONS)
def test_former_settings_are_remembered(version, tmp_path):
    with stored.restored(stored.STORED / version / "changed", tmp_path) as calve:
        topic = stored.restored_topic(calve, "changed")
        scenes.define_changed(calve, topic, secret="the second secret")
        assert "'mask_key' is not the one" in calve.call("check", "shop.latest", expect=2).stdout
        scenes.define_changed(calve, topic)
        assert "masked the values of 'phone'" in calve.call("rebuild", "shop.latest", expect=1).stderr

        assert list(calve.warehouse.glob("cold1/**/*.parquet"))
        calve.config["tables"]["shop.aging"] |= {
            "retention": {"age": "100d", "column": "at"},
            "maintenance": {"history": "0s", "keep_tags": "0s", "grace": "0s"},
        }
        for _ in range(2):
            calve.call("maintain", "shop.aging")
        assert list(calve.warehouse.glob("cold?/**/*.parquet")) == []
