"""Iceberg Java, as one long-lived process running tests/jvm/iceberg/OtherEngine.java."""

import json
import select
import subprocess
from collections.abc import Callable
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any, Self
from uuid import UUID

from harness.process import LIGHT_JVM, java, tethered
from harness.table import Filter, Row, Table, in_kafka_order
from harness.waiting import PATIENCE_SECONDS

# From the tags of TaggedJson.java to the values that PyIceberg gives.
DECODERS: dict[str, Callable[[Any], object]] = {
    "pairs": dict,
    "double": float,
    "decimal": Decimal,
    "date": date.fromisoformat,
    "time": time.fromisoformat,
    "timestamp": datetime.fromisoformat,
    "uuid": UUID,
    "bytes": bytes.fromhex,
}


def untag(tagged: dict[str, Any]) -> object:
    [(tag, value)] = tagged.items()
    return DECODERS[tag](value)


def single_value_json(value: object) -> str:
    if isinstance(value, date | time):
        return value.isoformat()
    return value.hex() if isinstance(value, bytes) else str(value)


class JavaShell:
    """A JVM that answers each line of JSON with one of tagged JSON."""

    def __init__(self, jars_variable: str, main: str) -> None:
        self._main = main
        command = java(jars_variable, *LIGHT_JVM, main, log_level="error")
        self._child = subprocess.Popen(tethered(command), stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._child.kill()
        self._child.communicate()

    def ask(self, request: object, task: str) -> Any:
        requests, replies = self._child.stdin, self._child.stdout
        assert requests
        assert replies
        requests.write(json.dumps(request, default=single_value_json).encode() + b"\n")
        requests.flush()
        if not select.select([replies], [], [], 2 * PATIENCE_SECONDS)[0]:
            self._child.kill()  # A late reply would be taken for the answer to the next request.
        if not (line := replies.readline()):
            raise RuntimeError(f"{self._main} ended or hung during {task}")
        outcome, result = json.loads(line, object_hook=untag)
        if outcome != "ok":
            raise AssertionError(f"{self._main} failed at {task}:\n{result}")
        return result


class IcebergJava(JavaShell):
    def __init__(self) -> None:
        super().__init__("CALVE_ICEBERG_JARS", "OtherEngine")

    def rows(self, table: Table, where: Filter | None = None) -> list[Row]:
        return in_kafka_order(self._ask(table, "rows", where=where))

    def count_files(self, table: Table, where: Filter | None = None) -> int:
        return int(self._ask(table, "count_files", where=where))

    def misplaced_rows(self, table: Table) -> list[str]:
        """Describes each row whose file is listed under another partition than Java computes for it."""
        return list(self._ask(table, "misplaced_rows"))

    def append_copies(self, table: Table, where: Filter, column: str, value: int) -> None:
        """Adds the matching rows again, with one long column changed."""
        self._ask(table, "append_copies", where=where, column=column, value=value)

    def delete_by_position(self, table: Table, where: Filter, as_read_at: int | None = None) -> None:
        self._ask(table, "delete_by_position", where=where, snapshot=as_read_at)

    def delete_by_equality(self, table: Table, column: str, value: int) -> None:
        self._ask(table, "delete_by_equality", column=column, value=value)

    def rewrite(self, table: Table) -> None:
        self._ask(table, "rewrite")

    def expire(self, table: Table) -> None:
        """Leaves only the current snapshot, and deletes the files that the others needed."""
        self._ask(table, "expire")

    def roll_back(self, table: Table, snapshot_id: int) -> None:
        self._ask(table, "roll_back", snapshot=snapshot_id)

    def cherry_pick(self, table: Table, snapshot_id: int) -> None:
        self._ask(table, "cherry_pick", snapshot=snapshot_id)

    def _ask(self, table: Table, command: str, **arguments: object) -> Any:
        request = {"warehouse": str(table.warehouse), "table": table.name, "command": command, **arguments}
        return self.ask(request, f"{command} on {table.name}")


def agreed_rows(engine: IcebergJava, table: Table, where: Filter | None = None) -> list[Row]:
    """The rows, after checking that PyIceberg and Iceberg Java read the same ones."""
    rows = table.rows(where)
    assert engine.rows(table, where) == rows, f"the engines disagree on {where or 'a full scan'}"
    return rows
