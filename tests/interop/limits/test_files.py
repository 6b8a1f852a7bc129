"""Files. Each function gives the file's name, its bytes and its rows."""

import gzip
import io
import zipfile
from functools import partial

import fastavro
import openpyxl
import pyarrow as pa
import pyarrow.parquet
import zstandard

from harness.kafka import encode

from .capped import MIB
from .edges import (
    AVRO_TEXT,
    TABLE,
    Edge,
    assert_same,
    columns,
    each,
    filler,
    json_text,
)


def csv_row(size):
    row = {"id": 1, "v": filler(size - len("1,"))}
    return "a.csv", f"id,v\n1,{row['v']}\n".encode(), [row]


def csv_columns(count):
    row = columns(count)
    return "a.csv", f"{','.join(row)}\n{','.join(map(str, row.values()))}\n".encode(), [row]


def json_row(size):
    record, row = json_text(size)
    return "a.jsonl", record + b"\n", [row]


def json_depth(levels):
    """Columns nest 16 deep, and the rest is text."""
    text = value = "[" * (levels - 16) + "1" + "]" * (levels - 16)
    for _ in range(15):
        value = [value]
    return "a.jsonl", f'{{"v":{"[" * 15}{text}{"]" * 15}}}\n'.encode(), [{"v": value}]


def avro_row(size):
    rows, out = [{"v": filler(size - 4)}], io.BytesIO()  # The text's length takes 4 bytes.
    fastavro.writer(out, AVRO_TEXT, rows)
    return "a.avro", out.getvalue(), rows


def avro_block(size):
    """Rows of 2 MiB in one block. A text's length takes 4 bytes."""
    count = size // (2 * MIB)
    lengths = [2 * MIB - 4] * (count - 1) + [2 * MIB - 4 + size % (2 * MIB)]
    rows, out = [{"v": filler(length)} for length in lengths], io.BytesIO()
    fastavro.writer(out, AVRO_TEXT, rows, sync_interval=2 * size)
    return "a.avro", out.getvalue(), rows


def zstd_window(bits):
    """A stream does not state its size, so a reader must allow for the whole window."""
    settings = zstandard.ZstdCompressionParameters(window_log=bits)
    stream = zstandard.ZstdCompressor(compression_params=settings).compressobj()
    return "a.jsonl.zst", stream.compress(b'{"v": 1}\n') + stream.flush(), [{"v": 1}]


def parquet_columns(count):
    rows, out = [columns(count)], io.BytesIO()
    pyarrow.parquet.write_table(pa.Table.from_pylist(rows), out)
    return "a.parquet", out.getvalue(), rows


def expanding(size, suffix, compress):
    """Shrinks far more than 250 times."""
    rows = [{"v": "x" * (MIB - 10)}] * 63 + [{"v": "x" * (size - 63 * MIB - 10)}]
    return f"a.jsonl.{suffix}", compress(b"".join(encode(row) + b"\n" for row in rows)), rows


def expanding_by(times):
    """80 MiB. A frame that readers skip comes first, and makes up the file's size."""
    rows = [{"v": "x" * (MIB - 10)}] * 80
    frame = zstandard.compress(b"".join(encode(row) + b"\n" for row in rows))
    padding = 80 * MIB // times - len(frame) - 8
    return "a.jsonl.zst", b"\x50\x2a\x4d\x18" + padding.to_bytes(4, "little") + bytes(padding) + frame, rows


def workbook(row, sheets=1, edit=lambda part, text: text):
    book, plain, out = openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    book.active.append(list(row))
    book.active.append(list(row.values()))
    for number in range(sheets - 1):
        book.create_sheet(f"empty {number}")
    book.save(plain)
    with zipfile.ZipFile(plain) as parts, zipfile.ZipFile(out, "w") as edited:
        for part in parts.namelist():
            edited.writestr(part, edit(part, parts.read(part).decode()))
    return "a.xlsx", out.getvalue(), [row]


def workbook_depth(levels):
    nest = "<x>" * (levels - 1) + "</x>" * (levels - 1)
    return workbook(columns(2), edit=lambda _, text: text.replace("<sheetData>", nest + "<sheetData>"))


def workbook_styles(count):
    more = '<xf numFmtId="0"/>' * (count - 1)
    return workbook(columns(2), edit=lambda _, text: text.replace("</cellXfs>", more + "</cellXfs>"))


FILES = {
    # A row is measured as text, and again once it is encoded as a record.
    "csv row": Edge(8 * MIB, csv_row, "limit of 8 MiB", slack=5),
    "csv columns": Edge(2000, csv_columns, "limit of 2,000 columns"),
    "json record": Edge(8 * MIB, json_row, "limit of 8 MiB"),
    "json depth": Edge(64, json_depth, "more than 64"),
    "avro record": Edge(8 * MIB, avro_row, "limit of 8 MiB"),
    # Readers have a sixth of `memory_limit` less 96 MiB. A window's size is a power of two.
    "avro block": Edge(16 * MIB, avro_block, "limit of 16 MiB"),
    "avro block with more memory": Edge(32 * MIB, avro_block, "limit of 32 MiB", memory_limit=480 * MIB),
    "zstd window": Edge(23, zstd_window, "needs too much memory"),
    "zstd window with more memory": Edge(25, zstd_window, "needs too much memory", memory_limit=480 * MIB),
    "parquet columns": Edge(2000, parquet_columns, "limit of 2,000 columns"),
    "gzip expansion": Edge(64 * MIB, partial(expanding, suffix="gz", compress=gzip.compress), "64 MiB"),
    "zstd expansion": Edge(64 * MIB, partial(expanding, suffix="zst", compress=zstandard.compress), "64 MiB"),
    "expansion past 64 MiB": Edge(250, expanding_by, "250 times"),
    "workbook columns": Edge(2000, lambda count: workbook(columns(count)), "limit of 2,000 columns"),
    "workbook sheets": Edge(1000, lambda count: workbook(columns(2), count), "limit of 1,000 sheets"),
    "workbook depth": Edge(100, workbook_depth, "more than 100 deep"),
    "workbook styles": Edge(131_072, workbook_styles, "more styles"),
}


@each(FILES)
def test_a_file_past_a_limit_loads_nothing(calve, edge):
    calve.memory_limit = edge.memory_limit
    table = calve.table(TABLE)
    name, content, _ = edge.make(edge.past)
    (calve.folder / name).write_bytes(content)
    assert edge.refusal in calve.call("load", TABLE, name, expect=2).stderr
    assert table.metadata_location() is None

    name, content, rows = edge.make(edge.within)
    (calve.folder / name).write_bytes(content)
    calve.call("load", TABLE, name)
    assert_same(table.records(), rows)
