"""Records in a topic. Each function gives a record and its row."""

import json
from decimal import Decimal
from functools import partial

import pytest

from harness.kafka import Record, encode

from .capped import MIB
from .edges import AVRO_TEXT, Edge, assert_same, avro_of, avro_record, columns, each, filler, json_text

AVRO_LIST = avro_record(v={"type": "array", "items": "boolean"})
AVRO_CHAIN = avro_record(v=["null", "R"])


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def proto(fields):
    return f'syntax = "proto3"; message R {{ {fields} }}', "PROTOBUF"


def proto_field(body):
    """A message whose first field has these bytes."""
    return b"\x0a" + varint(len(body)) + body


def json_list(cells):
    return b'{"v":[' + b",".join([b"1"] * cells) + b"]}", {"v": [1] * cells}


def json_list_of_structs(elements):
    """Each element fills eight cells: the struct and its seven fields."""
    record = {"v": [columns(7)] + [{}] * (elements - 1)}
    return encode(record), {"v": [columns(7)] + [dict.fromkeys(columns(7))] * (elements - 1)}


def avro_text(size):
    row = {"v": filler(size - 5 - 4)}  # The schema's id, and the text's length.
    return avro_of(AVRO_TEXT, row), row


def avro_list(cells):
    return varint(2 * cells) + b"\1" * cells + b"\0", {"v": [True] * cells}


def avro_chain(levels):
    return b"\2" * (levels - 1) + b"\0", {"v": '{"v":' * (levels - 1) + "null" + "}" * (levels - 1)}


def proto_text(size):
    row = {"v": filler(size - 6 - 5)}  # The schema's id and the message's index; a tag and a length.
    return b"\0" + proto_field(row["v"].encode()), row


def proto_list(cells):
    return b"\0" + proto_field(b"\1" * cells), {"v": [True] * cells}


def proto_chain(levels):
    message = b""
    for _ in range(levels - 1):
        message = proto_field(message)
    return b"\0" + message, {"v": '{"v":' * (levels - 2) + "{}" + "}" * (levels - 2)}


CELLS = 2_097_152
RECORDS = {
    "json size": Edge(8 * MIB, json_text, "too_large"),
    "json size at the largest setting": Edge(
        64 * MIB, json_text, "too_large", {"max_record_size": "64MiB"}, memory_limit=512 * MIB
    ),
    "json cells": Edge(CELLS, json_list, "too_large"),
    "json cells of structs": Edge(CELLS // 8, json_list_of_structs, "too_large"),
    "json cells at a larger setting": Edge(
        9 * MIB // 4, json_list, "too_large", {"max_record_size": "9MiB"}, memory_limit=512 * MIB
    ),
    "avro size": Edge(8 * MIB, avro_text, "too_large", schema=(AVRO_TEXT, "AVRO")),
    "avro cells": Edge(CELLS, avro_list, "too_large", schema=(AVRO_LIST, "AVRO")),
    # Levels are counted from where the column of JSON text begins.
    "avro depth": Edge(200, avro_chain, "too_deep", schema=(AVRO_CHAIN, "AVRO"), slack=1),
    "protobuf size": Edge(8 * MIB, proto_text, "too_large", schema=proto("string v = 1;")),
    "protobuf cells": Edge(CELLS, proto_list, "too_large", schema=proto("repeated bool v = 1;")),
    "protobuf depth": Edge(100, proto_chain, "too_deep", schema=proto("R v = 1;")),
}


@each(RECORDS)
def test_a_record_past_a_limit_is_a_dead_letter(calve, kafka, registry, edge):
    room = {"max.message.bytes": str(80 * MIB)}
    topic = kafka.create_topic(config=room)
    frame = registry.add(f"{topic.name}-value", *edge.schema) if edge.schema else b""
    (fitting, row), (excessive, _) = edge.make(edge.within), edge.make(edge.past)
    topic.send([frame + excessive, frame + fitting], kafka.producer({"message.max.bytes": 80 * MIB}))
    calve.memory_limit = edge.memory_limit
    table = calve.define(topic, **edge.options)
    calve.catch_up()

    letters = table.dead_letters.rows()
    assert [(each["_kafka"]["offset"], each["error_code"]) for each in letters] == [(0, edge.refusal)]
    assert_same(letters[0]["value"], frame + excessive)
    assert_same(table.records(), [row])


def test_headers(calve, topic):
    headers = [("h", b"%d" % (number % 10)) for number in range(100_001)]
    topic.send([Record({"id": 0}, headers=headers), Record({"id": 1}, headers=headers[:-1])])
    table = calve.define(topic)
    calve.catch_up()

    [row], [letter] = table.rows(), table.dead_letters.rows()
    assert row["id"] == 1
    assert_same([(each["key"], each["value"]) for each in row["_kafka"]["headers"]], headers[:-1])
    assert (letter["error_code"], letter["value"]) == ("bad_headers", b'{"id": 0}')


def test_a_schema_past_max_columns_makes_dead_letters(calve, topic, registry):
    def record(count):
        schema = avro_record(**dict.fromkeys(columns(count), "long"))
        return registry.add(f"{topic.name}-value", schema) + avro_of(schema, columns(count))

    fitting, excessive = record(2000), record(2001)
    topic.send([fitting, excessive])
    table = calve.define(topic)
    calve.catch_up()

    assert_same(table.records(), [columns(2000)])
    [letter] = table.dead_letters.rows()
    assert (letter["error_code"], letter["value"]) == ("bad_schema", excessive)


# Past these limits a value is kept in another form: the record, its row, and the table's options.

COMPACT = partial(json.dumps, separators=(",", ":"))
FORMS = {
    "2,000 columns": (columns(2000), columns(2000), {}),
    "2,001 columns": (columns(2001), {**columns(2000), "_overflow": '{"c2000":2000}'}, {}),
    "10,000 columns": (columns(10_000), columns(10_000), {"max_columns": 10_000}),
    "500 nested keys": ({"v": columns(500)}, {"v": columns(500)}, {}),
    "501 nested keys": ({"v": columns(501)}, {"v": COMPACT(columns(501))}, {}),
    "a name of 240 bytes": ({filler(240): 1}, {filler(240): 1}, {}),
    "a name of 241 bytes": ({filler(241): 1}, {filler(240) + "…": 1}, {}),
    "38 digits": ({"v": 10**38 - 1}, {"v": Decimal(10**38 - 1)}, {}),
    "39 digits": ({"v": 10**38 + 1}, {"v__json": str(10**38 + 1)}, {}),
}


@pytest.mark.parametrize(("record", "row", "options"), FORMS.values(), ids=FORMS)
def test_what_has_no_room_in_a_column_is_kept_in_another_form(calve, topic, record, row, options):
    topic.send([COMPACT(record).encode()])
    table = calve.define(topic, **options)
    calve.catch_up()

    assert_same(table.records(), [row])
