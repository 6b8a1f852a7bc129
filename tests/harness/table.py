"""A table in a warehouse, as PyIceberg and anyone with the catalog file see it."""

import json
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pyiceberg.table
from pyiceberg import expressions
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.types import IcebergType, ListType, MapType, StructType

from harness.kafka import Position

type Row = dict[str, Any]

ADDED_COLUMNS = ("_kafka", "_ingested_at", "_kafka_key", "_schema_id", "_schema_name", "_raw", "_cdc")


class Filter(NamedTuple):
    column: str
    operator: str  # "==", "<" or ">".
    value: Any  # None, with "==", selects nulls.

    def holds(self, row: Row) -> bool:
        found: Any = row
        for name in self.column.split("."):
            found = found and found[name]
        if self.operator == "==":
            return bool(found == self.value)
        return found is not None and (found < self.value if self.operator == "<" else found > self.value)

    def expression(self) -> expressions.BooleanExpression:
        kinds: dict[str, Any] = {
            "==": expressions.EqualTo,
            "<": expressions.LessThan,
            ">": expressions.GreaterThan,
            "null": expressions.IsNull,
        }
        made: expressions.BooleanExpression = (
            kinds["null"](self.column)
            if self.value is None
            else kinds[self.operator](self.column, self.value)
        )
        return made


def local_path(location: str) -> Path:
    return Path(location.removeprefix("file://").removeprefix("file:"))


def position(row: Row) -> Position:
    return row["_kafka"]["partition"], row["_kafka"]["offset"]


def in_kafka_order(rows: list[Row]) -> list[Row]:
    """Rows that did not come from Kafka go first."""

    def key(row: Row) -> tuple[object, ...]:
        source = (row["_kafka"]["topic"], *position(row)) if row.get("_kafka") else ()
        return source, repr(record_fields(row)), row.get("_ingested_at") or 0 if source else 0

    return sorted(rows, key=key)


def record_fields(row: Row) -> Row:
    return {name: value for name, value in row.items() if name not in ADDED_COLUMNS}


def spell(kind: IcebergType) -> str:
    """The type as Calve's configuration writes it."""
    if isinstance(kind, StructType):
        return f"struct<{', '.join(f'{field.name}: {spell(field.field_type)}' for field in kind.fields)}>"
    if isinstance(kind, ListType):
        return f"list<{spell(kind.element_type)}>"
    if isinstance(kind, MapType):
        return f"map<{spell(kind.key_type)},{spell(kind.value_type)}>"
    return str(kind).replace(" ", "").replace("[", "(").replace("]", ")")


def open_catalog(warehouse: Path, *, create: bool = False) -> SqlCatalog:
    if create:
        warehouse.mkdir(parents=True, exist_ok=True)
    return SqlCatalog(
        "calve",
        uri=f"sqlite:///{warehouse}/catalog.db?timeout=30",
        warehouse=f"file://{warehouse}",
        init_catalog_tables=str(create).lower(),
    )


@dataclass(frozen=True)
class Table:
    warehouse: Path
    name: str

    @property
    def dead_letters(self) -> "Table":
        return Table(self.warehouse, f"{self.name}_dlq")

    # These read the catalog directly, so they are cheap to poll and work before the table exists.

    def metadata_location(self) -> str | None:
        database = self.warehouse / "catalog.db"
        query = "select metadata_location from iceberg_tables where table_namespace || '.' || table_name = ?"
        try:
            with closing(sqlite3.connect(f"file:{database}?mode=rw", uri=True, timeout=1)) as catalog:
                found = catalog.execute(query, [self.name]).fetchone()
        except sqlite3.OperationalError:  # Not made yet, or locked by a frozen worker.
            return None
        return str(found[0]) if found else None

    def summary(self) -> dict[str, str]:
        """Of the current snapshot; empty if there is none."""
        location = self.metadata_location()
        metadata = json.loads(local_path(location).read_bytes()) if location else {}
        for snapshot in metadata.get("snapshots", []):
            if snapshot["snapshot-id"] == metadata.get("current-snapshot-id"):
                return dict(snapshot["summary"])
        return {}

    def count(self) -> int:
        """Rows in data files, whether or not a delete file hides them."""
        return int(self.summary().get("total-records", 0))

    # These go through PyIceberg.

    def load(self) -> pyiceberg.table.Table:
        return open_catalog(self.warehouse).load_table(self.name)

    def drop(self) -> None:
        open_catalog(self.warehouse).drop_table(self.name)

    def snapshot_id(self) -> int | None:
        return self.load().metadata.current_snapshot_id

    def scan(self, where: Filter | None = None) -> pyiceberg.table.DataScan:
        return self.load().scan(where.expression() if where else expressions.AlwaysTrue())

    def rows(self, where: Filter | None = None) -> list[Row]:
        return in_kafka_order(self.scan(where).to_arrow().to_pylist(maps_as_pydicts="strict"))

    def records(self) -> list[Row]:
        return [record_fields(row) for row in self.rows()]

    def ids(self) -> list[int]:
        return sorted(row["id"] for row in self.rows())

    def files(self, where: Filter | None = None) -> list[Path]:
        return [local_path(task.file.file_path) for task in self.scan(where).plan_files()]

    def named_files(self) -> set[Path]:
        """The manifest lists, manifests and live files of every snapshot."""
        loaded, named = self.load(), set()
        for snapshot in loaded.snapshots():
            named.add(snapshot.manifest_list)
            for manifest in snapshot.manifests(loaded.io):
                named.add(manifest.manifest_path)
                named.update(entry.data_file.file_path for entry in manifest.fetch_manifest_entry(loaded.io))
        return set(map(local_path, named))

    def stored_files(self) -> set[Path]:
        """The Parquet, Avro and Puffin files in its folder."""
        found = local_path(self.load().location()).rglob("*")
        return {path for path in found if path.suffix in (".parquet", ".avro", ".puffin")}

    def types(self) -> dict[str, str]:
        return record_fields({field.name: spell(field.field_type) for field in self.load().schema().fields})
