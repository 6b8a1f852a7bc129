"""Change events as Debezium sends them from PostgreSQL, and a table that mirrors them."""

from typing import Any

from harness.calve import Calve
from harness.java import IcebergJava, agreed_rows
from harness.kafka import Record, Topic
from harness.table import Row, Table, record_fields

UNAVAILABLE = "__debezium_unavailable_value"
START_MS = 1_767_600_000_000


def envelope(op: str, lsn: int, after: object = None, before: object = None) -> dict[str, object]:
    source = {"connector": "postgresql", "ts_ms": START_MS + lsn, "lsn": lsn}
    return {"before": before, "after": after, "source": source, "op": op, "ts_ms": START_MS}


def key_of(number: int) -> bytes:
    return b'{"id":%d}' % number


def change(op: str, lsn: int, number: int, **fields: object) -> Record:
    images: dict[str, object]
    images = {"before": {"id": number}} if op == "d" else {"after": {"id": number, **fields}}
    return Record(envelope(op, lsn, **images), key_of(number))


def tombstone(number: int) -> Record:
    return Record(None, key_of(number))


def key_change(lsn: int, old: int, new: int) -> list[list[Record]]:
    """Its two halves, which may be read in either order."""
    delete, insert = change("d", lsn, old).value, change("c", lsn, new, doc=UNAVAILABLE).value
    return [
        [Record(delete, key_of(old), [("__debezium.newkey", key_of(new))]), tombstone(old)],
        [Record(insert, key_of(new), [("__debezium.oldkey", key_of(old))])],
    ]


class Mirror:
    table: Table

    def __init__(self, calve: Calve, topic: Topic, java: IcebergJava) -> None:
        self._calve, self._topic, self._java = calve, topic, java

    def __call__(self, *batches: list[Any], dead_letters: int = 0, **options: Any) -> list[Row]:
        """Gives each list of records a run of its own, and then the rows by id."""
        self.table = self._calve.define(self._topic, mode="debezium", **options)
        for batch in batches:
            self._topic.send(batch)
            self._calve.catch_up()
        assert self.table.dead_letters.count() == dead_letters, self.table.dead_letters.rows()
        rows = [record_fields(row) for row in agreed_rows(self._java, self.table)]
        return sorted(rows, key=lambda row: row.get("id", 0))
