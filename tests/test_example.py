"""examples/shop, against sums made in Python from the events that it sends."""

import runpy
from collections import Counter
from decimal import Decimal

from harness.java import agreed_rows
from harness.paths import CHECKOUT
from harness.table import Table


def test_the_shop_goes_from_bronze_to_gold(kafka, java, tmp_path, capfd):
    example = runpy.run_path(str(CHECKOUT / "examples/shop/run.py"))
    shop = example["run"](kafka, tmp_path)

    def rows(name):
        return agreed_rows(java, Table(tmp_path, name))

    assert len(rows("bronze.clicks")) == len(shop.clicks)
    assert not any("@" in row["email"] for row in rows("silver.customers"))
    revenue = Counter()
    for order in shop.orders.values():
        if order["status"] == "paid":
            revenue[shop.customers[order["customer_id"]]["country"]] += Decimal(order["total"])
    found = Counter()
    for row in rows("gold.hourly_revenue"):
        found[row["country"]] += row["revenue"]
    assert found == revenue
    assert {row["country"]: row["revenue"] for row in rows("gold.top_countries")} == dict(
        revenue.most_common(3)
    )
    by_people = [click for click in shop.clicks if not click["agent"].endswith("bot")]
    assert sum(row["clicks"] for row in rows("gold.visits")) == len(by_people)
    assert "gold.hourly_revenue" in capfd.readouterr().out
