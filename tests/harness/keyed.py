"""Changes of a keyed table, and the rows that they leave."""

from typing import Any

import pytest

from harness.java import IcebergJava, agreed_rows
from harness.kafka import Record
from harness.table import Table


def with_and_without(transform: str) -> pytest.MarkDecorator:
    return pytest.mark.parametrize("options", [{}, {"transform": transform}], ids=["plain", "transformed"])


def put(key: int, **fields: object) -> Record:
    return Record({"id": key, **fields}, b"%d" % key)


def delete(key: int) -> Record:
    return Record(None, b"%d" % key)


def values(java: IcebergJava, table: Table, column: str = "v") -> dict[Any, Any]:
    """By id, as PyIceberg and Iceberg Java agree."""
    rows = agreed_rows(java, table)
    found = {row["id"]: row[column] for row in rows}
    assert len(found) == len(rows), "a key has two rows"
    return found
