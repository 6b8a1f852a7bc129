"""What is in the stored warehouses. `./dev store-warehouse` adds those that the current version lacks.

The archives depend on all of this file, so a new format gets a new scene.
"""

import sqlite3
from collections.abc import Callable, Mapping
from contextlib import closing
from typing import Any

from harness.api import Api
from harness.calve import Calve
from harness.kafka import Record, Topic, Value, numbered
from harness.lake import Served, make_key
from harness.registry import Registry
from harness.serializers import avro_writer, field, record_of
from harness.stored import store
from harness.table import Table
from harness.waiting import wait_until

TOPIC, PARTITIONS, STORED_RECORDS = "orders", 2, 60


def order(number: int) -> Value:
    if number % 20 == 7:
        return b"not JSON %d" % number
    if number % 20 == 13:
        return None
    price = "unknown" if number % 10 == 5 else number
    return {
        "id": number,
        "price": price,
        "at": f"2026-01-0{1 + number % 3}T12:00:00Z",
        "to": {"zip": [number]},
    }


def define_orders(calve: Calve, topic: Topic) -> Table:
    return calve.define(topic, "shop.orders", partition_by=["day(at)"])


def write_orders(calve: Calve) -> None:
    topic = calve.cluster.create_topic(PARTITIONS, TOPIC)
    define_orders(calve, topic)
    for start in range(0, STORED_RECORDS, 20):
        topic.send(map(order, range(start, start + 20)))
        calve.catch_up()


FEATURE_TOPICS = ("visits", "stock", "people", "parcels")
FOR_GOOD = "36500d"
POSTED = b'{"id":1}\n{"id":\n{"id":2}\n'
KEY_FILE = "test-key.txt"


def visit(number: int, user: str, kind: str = "view") -> Value:
    return {"id": number, "user": user, "kind": kind, "at": "2020-01-01T00:00:00Z"}


def stock(number: int, version: int, *, gone: bool = False) -> Value:
    return {"id": number, "version": version, "gone": gone}


def change(op: str, lsn: int, number: int, name: str) -> Record:
    image = {"before" if op == "d" else "after": {"id": number, "name": name}}
    return Record(
        {**image, "source": {"connector": "postgresql", "lsn": lsn}, "op": op}, b'{"id":%d}' % number
    )


def parcel_writers(calve: Calve, registry: Registry, topic: Topic) -> list[Callable[[object], Record]]:
    """For two versions of a schema, which get the same ids in any empty registry."""
    calve.use_registry(registry.url)
    versions = [field("town", "string"), field("city", "string", aliases=["town"])]
    schemas = [record_of(field("id", "long"), place) for place in versions]
    for schema in schemas:
        registry.add(f"{topic.name}-value", schema)
    return [avro_writer(registry, topic, schema) for schema in schemas]


def define_features(calve: Calve, topics: Mapping[str, Topic]) -> None:
    visits, stocks, people, parcels = (topics[name] for name in FEATURE_TOPICS)
    timed: dict[str, Any] = {"columns": {"at": "timestamptz"}}
    calve.config |= {"audit": "ops.audit", "access": {"require_key": True}}
    calve.define(visits, "shop.visits", keep_raw=True, expect=[{"column": "id", "max": 3}], **timed)
    calve.define(visits, "shop.recent", archive={"after": "1d", "column": "at"}, **timed)
    calve.define(
        visits, "shop.buys", transform="select id, upper(user) as who from records where kind = 'buy'"
    )
    calve.route(visits, "shop.kinds", by={"field": "kind"}, table="shop.kind_{value}")
    calve.define(
        stocks,
        "shop.stock",
        mode="upsert",
        key=["id"],
        order_by="version",
        delete_when="gone",
        horizon=FOR_GOOD,
        format_version=3,
        publish=["delta"],
    )
    calve.define(people, "shop.people", mode="debezium", history=True, horizon=FOR_GOOD)
    calve.define(parcels, "shop.parcels", publish=["delta"])
    calve.config["tables"]["shop.posted"] = {"idempotency_window": FOR_GOOD}
    calve.config["models"] = {"shop.totals": "select kind, count(*) as n from shop.visits group by kind"}
    calve.config["gateway"] = {"clusters": {"blue": {"url": "http://127.0.0.1:1"}}}


def write_features(calve: Calve) -> None:
    topics = {name: calve.cluster.create_topic(1, name, {"retention.ms": "-1"}) for name in FEATURE_TOPICS}
    visits, stocks, people, parcels = topics.values()
    define_features(calve, topics)
    secret = make_key(calve, "app", "admin:*")
    (calve.warehouse / KEY_FILE).write_text(secret)
    with Registry() as registry:
        old, new = parcel_writers(calve, registry, parcels)
        visits.send([visit(0, "erased"), visit(1, "max", "buy"), visit(2, "erased", "buy")])
        stocks.send([stock(number, 2) for number in range(3)])
        people.send(
            [change("c", 10 + number, number, name) for number, name in enumerate(["max", "mia", "erased"])]
        )
        parcels.send([old({"id": 0, "town": "Oslo"})])
        calve.catch_up()
        calve.call("erase", "shop.visits", "--where", "\"user\" = 'erased'", "--yes")
        calve.call("erase", "shop.people", "--where", "name = 'erased'", "--yes")

        visits.send([visit(3, "mia"), visit(4, "mia")])
        stocks.send([stock(0, 3), stock(1, 3, gone=True)])
        people.send([change("d", 20, 0, "max")])
        parcels.send([new({"id": 1, "city": "Bern"})])
        calve.catch_up()

        api, key = Api(calve), {"authorization": f"Bearer {secret}"}
        api.post("shop.posted", POSTED, idempotency_key="first", **key)
        api.ok("POST", "tables/shop.defined/definition", {"topic": stocks.name}, **key)
        calve.wait_for_rows(calve.table("shop.defined"), 5)
        api.ok("POST", "tables/shop.defined/pause", {"reason": "stored"}, **key)
        api.worker.terminate()
        calve.call("maintain", "shop.recent")
        calve.call("gateway", "drain", "blue")


UPKEEP_TOPICS = {"ticks": 40, "notes": 1, "codes": 1, "undone": 1}  # With their partitions.
TICK_COMMITS = 12  # Past the first Delta checkpoint.


def define_upkeep(calve: Calve, topics: Mapping[str, Topic], grace: str) -> None:
    upkeep = {"max_snapshots": 2, "grace": grace}
    calve.define(topics["ticks"], "shop.ticks", publish=["delta"], maintenance=upkeep)
    calve.define(topics["notes"], "shop.notes", schema={"id": "long", "note": "string"})
    calve.define(topics["codes"], "shop.codes")
    calve.define(topics["undone"], "shop.undone")
    calve.config["catalog"] = {"keep_dropped": FOR_GOOD}
    calve.config["gateway"] = {"listen": "127.0.0.1:0", "clusters": {"blue": {"url": "http://127.0.0.1:1"}}}


def run_gateway(calve: Calve) -> None:
    gateway = calve.spawn("gateway")
    gateway.wait_until("it listens", lambda: "gateway is at" in gateway.stderr)
    gateway.terminate()


def retry_halfway(calve: Calve, table: Table) -> None:
    """The rows and their receipt commit, and the dead letters stay, as after a crash between the two."""
    name = table.dead_letters.name.partition(".")[2]
    with closing(sqlite3.connect(calve.warehouse / "catalog.db")) as catalog:
        catalog.execute(
            f"create trigger held before update on iceberg_tables when old.table_name = '{name}' "
            "begin select raise(abort, 'held'); end"
        )
        with calve.spawn("dlq", "retry", table.name) as retry:
            wait_until("the receipt commits", lambda: "calve.retry-receipt" in table.load().properties)
            retry.kill()
        catalog.execute("drop trigger held")


def write_upkeep(calve: Calve) -> None:
    kept = {"retention.ms": "-1"}
    topics = {name: calve.cluster.create_topic(count, name, kept) for name, count in UPKEEP_TOPICS.items()}
    ticks, notes, codes, undone = topics.values()
    define_upkeep(calve, topics, FOR_GOOD)
    calve.define(notes, "shop.notes", schema={"id": "long"})
    calve.define(undone, "shop.dropped")
    notes.send([{"id": 0}, {"id": 1, "note": "late"}])
    codes.send([{"code": 1}, {"code": 2}])
    undone.send(numbered(0, 2))
    calve.catch_up()
    rolled_back = calve.table("shop.undone")
    rolled_back.load().manage_snapshots().create_tag(rolled_back.snapshot_id() or 0, "good").commit()
    undone.send(numbered(2, 4))
    codes.send([{"code": "x"}])
    for commit in range(TICK_COMMITS):
        ticks.send(numbered(40 * commit, 40 * (commit + 1)))
        calve.catch_up()
    calve.call("maintain", "shop.ticks")
    calve.call("migrate", "shop.codes")

    del calve.config["tables"]["shop.dropped"]
    served = Served(calve)
    served.pyiceberg().drop_table("shop.dropped")
    served.worker.terminate()
    calve.call("rollback", rolled_back.name, "--to", "good", "--reread")
    define_upkeep(calve, topics, FOR_GOOD)
    retry_halfway(calve, calve.table("shop.notes"))
    make_key(calve, "app", "admin:*")
    run_gateway(calve)


DELETES, DELETES_BEFORE_TAG = 26, 3  # Enough merges for a list of former tombstone files.


def define_deletes(calve: Calve, topic: Topic) -> Table:
    upkeep = {"max_snapshots": 1, "keep_tags": "0s", "grace": "0s", "orphan_age": "0s", "enabled": False}
    keying: dict[str, Any] = {"key": ["id"], "order_by": "version", "delete_when": "gone"}
    return calve.define(topic, "shop.gone", mode="upsert", horizon=FOR_GOOD, maintenance=upkeep, **keying)


def write_deletes(calve: Calve) -> None:
    topic = calve.cluster.create_topic(1, "gone", {"retention.ms": "-1"})
    table = define_deletes(calve, topic)
    for number in range(DELETES):
        if number == DELETES_BEFORE_TAG:
            table.load().manage_snapshots().create_tag(table.snapshot_id() or 0, "early").commit()
        topic.send([stock(number, 2, gone=True)])
        calve.catch_up()


def define_text_order(calve: Calve, topic: Topic) -> Table:
    keying: dict[str, Any] = {"key": ["id"], "order_by": "at", "delete_when": "gone"}
    return calve.define(
        topic, "shop.timed", mode="upsert", horizon=FOR_GOOD, columns={"at": "string"}, **keying
    )


def write_text_order(calve: Calve) -> None:
    topic = calve.cluster.create_topic(1, "timed", {"retention.ms": "-1"})
    define_text_order(calve, topic)
    topic.send({"id": number, "at": "2026-01-05T10:00:00+02:00", "gone": True} for number in (0, 1))
    calve.catch_up()


def define_changed(calve: Calve, topic: Topic, secret: str = "the first secret") -> None:
    """After a mask has been taken off, and an archive has moved."""
    hashed: dict[str, Any] = {"mask": {"who": "hash"}, "mask_key": secret}
    calve.define(topic, "shop.bronze", keep_raw=True, keep_nulls=True, **hashed)
    calve.define(topic, "shop.latest", mode="upsert", key=["who"], **hashed)
    archive = {"after": "30d", "column": "at", "location": str(calve.warehouse / "cold2")}
    calve.define(topic, "shop.aging", archive=archive, maintenance={"enabled": False})


def write_changed(calve: Calve) -> None:
    topic = calve.cluster.create_topic(1, "changed", {"retention.ms": "-1"})
    for is_first in (True, False):
        define_changed(calve, topic)
        if is_first:
            calve.config["tables"]["shop.bronze"]["mask"] = {"who": "hash", "phone": "drop"}
            calve.config["tables"]["shop.aging"]["archive"]["location"] = str(calve.warehouse / "cold1")
        topic.send([{"who": "ann", "phone": "1", "at": "2001-01-01T00:00:00Z"}])
        calve.catch_up()
        calve.call("maintain", "shop.aging")


if __name__ == "__main__":
    store("orders", write_orders)
    store("features", write_features)
    store("upkeep", write_upkeep)
    store("deletes", write_deletes)
    store("text-order", write_text_order)
    store("changed", write_changed)
