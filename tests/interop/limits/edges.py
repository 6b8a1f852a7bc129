"""A case has a limit, and a function that makes an input of a given size and the rows it should give."""

import io
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import fastavro
import pytest

from harness.kafka import encode
from harness.table import Row, Table, record_fields
from harness.web import Response

from .capped import CappedCalve

TABLE = "shop.events"


@dataclass(frozen=True)
class Edge:
    limit: int
    make: Callable[..., Any]
    refusal: str  # A dead letter's code, or a part of the message; for a request, a pattern.
    options: Mapping[str, object] = field(default_factory=dict)  # The table's.
    schema: tuple[object, str] | None = None  # For the registry, with its kind.
    memory_limit: int = CappedCalve.memory_limit
    slack: int = 0  # How far the program's count may be from the input's own.

    @property
    def within(self) -> int:
        return self.limit - self.slack

    @property
    def past(self) -> int:
        return self.limit + self.slack + 1


def each(edges: Mapping[str, Edge]) -> pytest.MarkDecorator:
    return pytest.mark.parametrize("edge", edges.values(), ids=edges)


def assert_same(found: object, expected: object) -> None:
    """Without pytest's account of the difference, which takes minutes for values this large."""
    if found != expected:
        pytest.fail(f"found {found!r:.500}, expected {expected!r:.500}")


def assert_refused(response: Response, pattern: str) -> None:
    assert re.match(pattern, f"{response.status} {response.body[:1000].decode()}")


def unordered(rows: Iterable[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: row["v"])


def stored(table: Table) -> list[Row]:
    return unordered(map(record_fields, table.scan().to_arrow().to_pylist()))


def filler(size: int) -> str:
    """Text that would show a piece out of place."""
    return ("abcdefghijklmnopqrstuvw" * (size // 23 + 1))[:size]


def columns(count: int) -> dict[str, int]:
    return {f"c{number}": number for number in range(count)}


def json_text(size: int) -> tuple[bytes | None, Row]:
    row = {"v": filler(size - len('{"v": ""}'))}
    return encode(row), row


def avro_of(schema: dict[str, Any], value: object) -> bytes:
    out = io.BytesIO()
    fastavro.schemaless_writer(out, schema, value)
    return out.getvalue()


def avro_record(**types: object) -> dict[str, Any]:
    return {"type": "record", "name": "R", "fields": [{"name": n, "type": t} for n, t in types.items()]}


AVRO_TEXT = avro_record(v="string")
