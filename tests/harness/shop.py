"""A database that changes at random."""

import random
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from uuid import UUID

from harness.postgres import Postgres
from harness.table import Row

KEYS = {"customers": ("id",), "order_lines": ("order_id", "line")}
SCHEMA = """
create table customers (
  id bigint primary key, name varchar(40) not null, visits int, balance numeric(12,2), ratio numeric,
  score float8, is_active boolean, born date, seen timestamptz, noted timestamp, token uuid,
  tags text[], doc text, photo bytea);
alter table customers alter doc set storage external, alter photo set storage external;
create table order_lines (order_id int, line smallint, quantity int, note text, primary key (order_id, line));
alter table order_lines replica identity full
"""
ALTERATIONS = (
    "alter table customers add column city text",
    "alter table customers alter visits type bigint",
    "alter table customers drop column score",
    "alter table order_lines add column price numeric(8,3)",
    "alter table customers alter balance type numeric(18,2)",
)
# PostgreSQL keeps these out of line, and leaves them out of an update that does not change them.
LARGE = ("doc", "photo")


class Shop:
    def __init__(self, database: Postgres, seed: int) -> None:
        self._database = database
        self._chance = random.Random(seed)
        self._alterations = list(ALTERATIONS)
        database(SCHEMA)

    def rows(self, table: str) -> list[Row]:
        return self._database(f"select * from {table} order by {', '.join(KEYS[table])}")

    def alter(self) -> None:
        if self._alterations:
            self._database(self._alterations.pop(0))

    def truncate_order_lines(self) -> None:
        self._database("truncate order_lines")

    def transact(self) -> None:
        self._database("begin")
        for _ in range(self._chance.randint(1, 6)):
            self._change(self._chance.choice(["customers", "customers", "order_lines"]))
        self._database("rollback" if self._chance.random() < 0.05 else "commit")

    def _change(self, table: str) -> None:
        chance = self._chance
        key, other_key = self._key(table), self._key(table)
        where = " and ".join(f"{column} = {value}" for column, value in key.items())
        values = {column: self._value(column) for column in self._columns(table) if column not in key}
        if not self._exists(table, key):
            values |= key
            marks = ", ".join(f":{column}" for column in values)
            self._database(f"insert into {table} ({', '.join(values)}) values ({marks})", **values)
        elif chance.random() < 0.2:
            self._database(f"delete from {table} where {where}")
        else:
            values = {
                name: value for name, value in values.items() if name not in LARGE or chance.random() < 0.2
            }
            if chance.random() < 0.3 and not self._exists(table, other_key):
                values |= other_key
            settings = ", ".join(f"{column} = :{column}" for column in values)
            self._database(f"update {table} set {settings} where {where}", **values)

    def _columns(self, table: str) -> list[str]:
        query = "select attname from pg_attribute where attrelid = :name::regclass and not attisdropped"
        return [
            row["attname"] for row in self._database(f"{query} and attnum > 0 order by attnum", name=table)
        ]

    def _exists(self, table: str, key: dict[str, int]) -> bool:
        where = " and ".join(f"{column} = {value}" for column, value in key.items())
        return bool(self._database(f"select 1 from {table} where {where}"))

    def _key(self, table: str) -> dict[str, int]:
        return {column: self._chance.randrange(100 if table == "customers" else 8) for column in KEYS[table]}

    def _value(self, column: str) -> object:
        chance = self._chance
        if column != "name" and chance.random() < 0.1:
            return None
        number = chance.randrange(-(10**8), 10**8)
        moment = datetime(2000, 1, 1, tzinfo=UTC) + timedelta(
            microseconds=chance.randrange(-(10**15), 10**15) * 2 + 1
        )
        match column:
            case "visits" | "quantity":
                return number * (10**6 if column == "visits" and len(self._alterations) < 4 else 1)
            case "balance" | "price":
                return Decimal(number).scaleb(-2 if column == "balance" else -3)
            case "ratio":
                return Decimal(f"{number}{chance.randrange(10**40)}e-{chance.randrange(50)}")
            case "score":
                return number / 7
            case "is_active":
                return number > 0
            case "born":
                return date(1970, 1, 1) + timedelta(days=number % 40_000 - 20_000)
            case "seen" | "noted":
                return moment if column == "seen" else moment.replace(tzinfo=None)
            case "token":
                return UUID(int=chance.getrandbits(128))
            case "tags":
                return [f"t{number}", None, "é"][: chance.randrange(4)]
            case "doc":
                return chance.randbytes(2500).hex()
            case "photo":
                return chance.randbytes(3000)
        return f"{column} 東京 {number}"
