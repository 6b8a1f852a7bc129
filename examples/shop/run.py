"""Sends a made-up shop's clicks and database changes to Kafka, and takes them from Bronze to Gold."""

import json
import os
import random
import secrets
import shutil
import subprocess
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from harness.broker import Broker
from harness.kafka import Cluster, Record, Topic
from harness.paths import CALVE, CHECKOUT

type Row = dict[str, Any]

OPENING = datetime(2026, 1, 5, 9, tzinfo=UTC)
REVENUE = "select hour, sum(revenue) as revenue from gold.hourly_revenue group by 1 order by 1"


def change(topic: Topic, op: str, row: Row) -> Record:
    """As Debezium sends it."""
    event = {"op": op, "before": row if op == "d" else None, "after": None if op == "d" else dict(row)}
    return Record(event, key=json.dumps({"id": row["id"]}).encode(), partition=row["id"] % topic.partitions)


class Shop:
    def __init__(self, kafka: Cluster) -> None:
        self._dice = random.Random(1)
        self._clicks = kafka.create_topic(3, "shop.clicks")
        self._orders = kafka.create_topic(3, "shop.public.orders")
        self.clicks: list[Row] = []
        self.orders: dict[int, Row] = {}
        countries = ["BR", "DE", "IN", "JP", "US"]
        self.customers: list[Row] = [
            {"id": n, "email": f"customer{n}@example.com", "country": self._dice.choice(countries)}
            for n in range(200)
        ]
        topic = kafka.create_topic(1, "shop.public.customers")
        topic.send(change(topic, "r", customer) for customer in self.customers)

    def trade(self, clicks: int, orders: int) -> None:
        """At any time of the four hours, so most of a later call's events are late."""
        dice = self._dice

        def some_time() -> str:
            return (OPENING + timedelta(seconds=dice.randrange(4 * 3600))).isoformat()

        new_clicks = [
            {
                "time": some_time(),
                "customer_id": customer["id"],
                "email": customer["email"],
                "ip": f"192.0.2.{customer['id']}",
                "page": dice.choice(["/", "/Cart", "/search", "/item"]),
                "agent": dice.choice(["firefox"] * 9 + ["pricebot"]),
            }
            for customer in dice.choices(self.customers, k=clicks)
        ]
        self.clicks += new_clicks
        self._clicks.send(new_clicks)
        new_orders: list[Row] = [
            {
                "id": len(self.orders) + n,
                "customer_id": dice.choice(self.customers)["id"],
                "placed_at": some_time(),
                "status": dice.choice(["paid"] * 4 + ["open"]),
                "total": f"{dice.randrange(500, 20_000) / 100:.2f}",
            }
            for n in range(orders)
        ]
        self.orders |= {order["id"]: order for order in new_orders}
        self._orders.send(change(self._orders, "c", order) for order in new_orders)

    def refund_and_delete(self) -> None:
        picked = self._dice.sample(list(self.orders.values()), 40)
        for order in picked[:30]:
            order["status"] = "refunded"
        self._orders.send(change(self._orders, "u", order) for order in picked[:30])
        self._orders.send(change(self._orders, "d", self.orders.pop(order["id"])) for order in picked[30:])


def run(kafka: Cluster, warehouse: Path) -> Shop:
    environment = os.environ | {"BROKERS": kafka.address, "MASK_KEY": secrets.token_hex(32)}

    def calve(*arguments: str) -> None:
        print(f"\n$ calve {subprocess.list2cmdline(arguments)}", flush=True)
        command = [str(CALVE), "-c", str(Path(__file__).parent / "calve.yaml"), "--warehouse", str(warehouse)]
        subprocess.run([*command, "--log-level", "warning", *arguments], env=environment, check=True)

    shop = Shop(kafka)
    shop.trade(clicks=3000, orders=500)
    calve("run", "--until-caught-up")
    calve("sql", REVENUE)
    print("\nNow late events arrive, 30 orders are refunded and 10 are deleted.")
    shop.trade(clicks=200, orders=20)
    shop.refund_and_delete()
    calve("run", "--until-caught-up")
    calve("sql", REVENUE)
    calve("sql", "from gold.top_countries")
    calve("lineage", "gold.top_countries")
    return shop


def main() -> None:
    warehouse = CHECKOUT / "build/shop"
    shutil.rmtree(warehouse, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix="calve-kafka-") as folder, Broker(Path(folder)) as broker:
        run(Cluster(broker.address), warehouse)
    print('\nTry: build/release/calve sql --warehouse build/shop "from gold.visits limit 10"')


if __name__ == "__main__":
    main()
