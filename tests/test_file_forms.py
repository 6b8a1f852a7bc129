"""Files that other libraries write, loaded by `calve load` and read back with PyIceberg."""

import gzip
import json
import uuid
from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from io import BytesIO
from pathlib import Path

import fastavro
import openpyxl
import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet
import pytest
import xlwt
from openpyxl.utils.datetime import CALENDAR_MAC_1904
from python_calamine import CalamineWorkbook, SheetTypeEnum

from harness.calve import Calve
from harness.paths import PUBLIC_DATA
from harness.table import Table

TYPES = {"code": "string", "unit_price": "double", "sold": "date", "name": "string", "paid": "boolean"}
ROWS = [
    ["007", 1234.5, date(2026, 1, 25), "Café crème", True],
    ["120", -0.25, date(2026, 3, 4), 'Tea; "green", loose', False],
    ["300", None, date(2026, 12, 1), None, True],
]
RECORDS = [dict(zip(TYPES, row, strict=True)) for row in ROWS]
HEADINGS = [" Code", "Unit Price", "SOLD ", "Name", "Paid"]

CLEAN = """code,unit_price,sold,name,paid
007,1234.5,2026-01-25,Café crème,true
120,-0.25,2026-03-04,"Tea; ""green"", loose",false
300,,2026-12-01,,true
"""
GERMAN = """Preise;;;;;
;;;;;
 Code;Unit Price;SOLD ;Name;Paid;
007;1.234,50;25.01.2026;Café crème;TRUE;
120;-0,25;04.03.2026;"Tee";FALSE;

300;;01.12.2026;;TRUE;
""".replace("Tee", 'Tea; ""green"", loose').replace("\n", "\r\n")

type Sheets = dict[str, list[list[object]]]

ONE_SHEET: Sheets = {"Prices": [HEADINGS, *ROWS]}
SEVERAL_SHEETS: Sheets = {
    "Read me": [["Exported from the shop"]],
    "Spring": [["Prices"], [], HEADINGS, *ROWS[:2]],
    "Winter": [HEADINGS, [], ROWS[2]],
}


def saved(write: Callable[[BytesIO], object]) -> bytes:
    write(file := BytesIO())
    return file.getvalue()


def xlsx(sheets: Sheets, from_1904: bool = False) -> bytes:
    book = openpyxl.Workbook()
    if from_1904:
        book.epoch = CALENDAR_MAC_1904
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return saved(book.save)


def xls(sheets: Sheets, from_1904: bool = False) -> bytes:
    book = xlwt.Workbook()
    book.dates_1904 = from_1904
    plain, dated = xlwt.XFStyle(), xlwt.easyxf(num_format_str="DD/MM/YYYY")
    for name, rows in sheets.items():
        sheet = book.add_sheet(name)
        for row, values in enumerate(rows):
            for column, value in enumerate(values):
                sheet.write(row, column, value, dated if isinstance(value, date) else plain)
    return saved(book.save)


def avro() -> bytes:
    kinds = TYPES | {"sold": {"type": "int", "logicalType": "date"}}
    fields = [{"name": name, "type": ["null", kind]} for name, kind in kinds.items()]
    schema = {"type": "record", "name": "price", "fields": fields}
    return saved(lambda file: fastavro.writer(file, schema, RECORDS, codec="deflate", sync_interval=1))


FORMS: dict[str, Callable[[], bytes]] = {
    "csv": CLEAN.encode,
    "gzip": lambda: gzip.compress(CLEAN.encode()),
    "zstd": lambda: pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "german_1252": lambda: GERMAN.encode("cp1252"),
    "german_utf16": lambda: GERMAN.encode("utf-16"),
    "xlsx": lambda: xlsx(ONE_SHEET),
    "xlsx_1904_sheets": lambda: xlsx(SEVERAL_SHEETS, from_1904=True),
    "xls": lambda: xls(ONE_SHEET),
    "xls_1904_sheets": lambda: xls(SEVERAL_SHEETS, from_1904=True),
    "parquet": lambda: saved(lambda file: pyarrow.parquet.write_table(pa.Table.from_pylist(RECORDS), file)),
    "orc": lambda: saved(lambda file: pyarrow.orc.write_table(pa.Table.from_pylist(RECORDS), file)),
    "avro": avro,
}


def load(calve: Calve, name: str, content: bytes, *settings: str, expect: int = 0) -> Table:
    """The file's name says nothing of its format."""
    (calve.folder / name).write_bytes(content)
    calve.call("load", f"shop.{name}", name, *settings, expect=expect)
    return calve.table(f"shop.{name}")


def test_every_form_gives_the_same_table(calve: Calve) -> None:
    for form, write in FORMS.items():
        table = load(calve, form, write())
        assert (table.types(), table.records()) == (TYPES, RECORDS), form


def test_json_gives_the_same_table_in_every_layout(calve: Calve) -> None:
    records = [{"id": 1, "geo": {"city": "Köln"}}, {"id": 2, "geo": {"city": None}}]
    layouts = {
        "array": json.dumps(records, indent=2).encode(),
        "lines": "\r\n".join(map(json.dumps, records)).encode("utf-8-sig"),
        "objects": "".join(json.dumps(each, indent=2, ensure_ascii=False) for each in records).encode(
            "utf-16"
        ),
    }
    for layout, content in layouts.items():
        assert load(calve, layout, content).records() == records, layout


def test_parquet_keeps_every_value(calve: Calve) -> None:
    moment, identity = datetime(2026, 1, 5, 9, 30, 0, 250, UTC), uuid.UUID(int=7)
    columns = {
        "large": (pa.array([2**64 - 1], pa.uint64()), Decimal(2**64 - 1)),
        "price": (pa.array([Decimal("-1.50")], pa.decimal256(30, 2)), Decimal("-1.50")),
        "at": (pa.array([moment], pa.timestamp("ns", "Europe/Berlin")), moment),
        "fine": (pa.array([1001], pa.time64("ns")), time(microsecond=1)),
        "took": (pa.array([timedelta(seconds=1.5)], pa.duration("ms")), Decimal("1.5")),
        "kind": (pa.array(["a"]).dictionary_encode(), "a"),
        "id": (pa.array([identity.bytes], pa.uuid()), identity),
        "lines": (pa.array([[{"sku": b"\0"}, None]]), [{"sku": b"\0"}, None]),
        "labels": (pa.array([[("k", 1)]], pa.map_(pa.string(), pa.int16())), {"k": 1}),
    }
    written = pa.table({name: array for name, (array, _) in columns.items()})
    table = load(calve, "types", saved(lambda file: pyarrow.parquet.write_table(written, file)))
    assert table.records() == [{name: value for name, (_, value) in columns.items()} | {"fine__nanos": 1}]


def test_a_large_xls_is_read_whole(calve: Calve) -> None:
    """Its texts run on from record to record, and its sectors outnumber what the header can list."""
    rows: list[list[object]] = [[n, n / 100, f"{n}" + "xж"[n % 2] * 9000] for n in range(600)]
    table = load(calve, "large", xls({"Data": [["n", "share", "text"], *rows]}))
    assert sorted(list(record.values()) for record in table.records()) == rows


def test_a_bad_file_says_why_and_makes_no_table(calve: Calve) -> None:
    cases = [
        (b"id,day\n1,03/04/2026\n", ["line 2", "'day'", "--date-order dmy"]),
        (b"id;price\n1;1.234\n", ["line 2", "'price'", "--decimal comma"]),
        (b'id,name\n1,a\n2,"b\n', ["line 3", "never closed"]),
        (b'[{"id": 1},\n{"id": 2}', ["line 2"]),
        (xlsx({"Data": [["a", "b"], [1, "=A2"]]}), ["sheet Data", "cell B2"]),
        (xls(ONE_SHEET)[:2000], ["cut short"]),
        (b"<html><table><tr><td>1", ["save it as XLSX"]),
    ]
    for content, words in cases:
        assert load(calve, "bad", content, expect=2).metadata_location() is None
        assert [word for word in words if word not in calve.processes[-1].stderr] == []
    settled = load(calve, "bad", cases[0][0], "--date-order", "mdy")
    assert settled.records() == [{"id": 1, "day": date(2026, 3, 4)}]


def as_text(value: object) -> str:
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value).lower() if isinstance(value, bool) else str(value)


def cells_by_calamine(path: Path) -> list[dict[str, str]]:
    book = CalamineWorkbook.from_path(path)
    return [
        {f"column_{n}": as_text(value) for n, value in enumerate(row, 1) if value != ""}
        for sheet in book.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet
        for row in book.get_sheet_by_name(sheet.name).to_python(skip_empty_area=False)
        if any(value != "" for value in row)
    ]


def test_calamines_samples_read_as_calamine_reads_them(calve: Calve) -> None:
    if not (PUBLIC_DATA / "calamine").exists():
        pytest.skip(f"{PUBLIC_DATA / 'calamine'} is absent")
    # python-calamine gives nothing for an error cell, so the unit tests check errors.xlsx.
    expected = {
        path: cells for path in PUBLIC_DATA.glob("calamine/*.xls*") if (cells := cells_by_calamine(path))
    }
    assert len(expected) >= 14
    for number, (path, cells) in enumerate(expected.items()):
        table = load(
            calve, f"sample{number}", path.read_bytes(), "--header", "none", "--sheet", "*", "--text", "*"
        )
        loaded = [
            {name: text.replace("T", " ") for name, text in record.items() if text is not None}
            for record in table.records()
        ]
        wanted = [{name: text.replace("T", " ") for name, text in row.items()} for row in cells]
        assert sorted(sorted(row.items()) for row in loaded) == sorted(
            sorted(row.items()) for row in wanted
        ), path
