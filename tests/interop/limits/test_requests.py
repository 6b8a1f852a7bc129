"""Requests. Each function gives the body, the headers and the rows."""

import gzip
from functools import partial

import zstandard

from harness.kafka import encode
from harness.web import call

from .capped import GIB, KIB, MIB
from .edges import (
    TABLE,
    Edge,
    assert_refused,
    assert_same,
    each,
    filler,
    json_text,
    stored,
    unordered,
)
from .unfinished import Unfinished


def body_of(size, encoding=None):
    first, second = json_text(8 * MIB), json_text(size - 8 * MIB - 1)
    compress = {None: bytes, "gzip": gzip.compress, "zstd": zstandard.compress}[encoding]
    headers = {"content_encoding": encoding} if encoding else {}
    return compress(first[0] + b"\n" + second[0]), headers, [first[1], second[1]]


def many_records(count):
    rows = [{"v": number} for number in range(count)]
    return rows, {}, rows


def keyed_request(size):
    return {"v": 1}, {"idempotency_key": filler(size)}, [{"v": 1}]


REQUESTS = {
    "body": Edge(16 * MIB, body_of, "413 .*16 MiB"),
    "gzip body": Edge(16 * MIB, partial(body_of, encoding="gzip"), "413 .*decompressed"),
    "zstd body": Edge(16 * MIB, partial(body_of, encoding="zstd"), "413 .*decompressed"),
    "records": Edge(100_000, many_records, "413 .*100,000 records"),
    "idempotency key": Edge(255, keyed_request, "400 .*255"),
}


@each(REQUESTS)
def test_a_request_past_a_limit_is_refused_whole(calve, api, edge):
    body, headers, _ = edge.make(edge.past)
    assert_refused(api.post(TABLE, body, **headers), edge.refusal)

    body, headers, rows = edge.make(edge.within)
    assert api.post(TABLE, body, **headers).status == 200
    assert_same(stored(calve.table(TABLE)), unordered(rows))


def test_an_upload_of_too_many_files_is_refused_whole(calve, api):
    def upload(count):
        part = b'--cut\r\nContent-Disposition: form-data; name="file"; filename="%d.csv"\r\n\r\nv\n%d\n\r\n'
        form = b"".join(part % (number, number) for number in range(count)) + b"--cut--\r\n"
        return api.upload(TABLE, form, content_type="multipart/form-data; boundary=cut")

    assert_refused(upload(101), "413 .*100 files")
    assert upload(100).status == 200
    assert stored(calve.table(TABLE)) == [{"v": number} for number in range(100)]


def test_the_size_of_a_definition(calve, api):
    def define(size):
        return api("POST", f"tables/{TABLE}/definition", b"columns: {v: double}\n#".ljust(size, b"x"))

    assert_refused(define(64 * KIB + 1), "413 .*64 KiB")
    assert define(64 * KIB).status == 201
    assert api.post(TABLE, {"v": 1}).status == 200
    assert calve.table(TABLE).types() == {"v": "double"}


def test_a_definition_in_json_is_measured_without_indentation(api):
    columns = {f"c{number}": "long" for number in range(3500)}
    assert api("POST", f"tables/{TABLE}/definition", {"columns": columns, "max_columns": 4000}).status == 201


def test_a_record_that_a_transform_multiplies_too_much_is_a_dead_letter(calve, api):
    """The limit is 32 MiB. Each row has a mebibyte of text, and takes a few bytes more."""
    sql = f"select n, repeat('x', {MIB}) as v from records, unnest(range(n))"
    api.ok("POST", f"tables/{TABLE}/definition", {"transform": sql})
    [error] = api.post(TABLE, {"n": 32}).json["errors"]
    assert api.post(TABLE, {"n": 31}).json["errors"] == []

    table = calve.table(TABLE)
    assert "more than 32 MiB" in error["message"]
    assert [each["value"] for each in table.dead_letters.rows()] == [b'{"n": 32}']
    assert_same(stored(table), [{"n": 31, "v": "x" * MIB}] * 31)


def test_the_rows_of_a_query(api):
    def query(rows, limit):
        return api("POST", "sql", {"sql": f"from range({rows})", "limit": limit})

    assert_refused(query(1, limit=10_001), "400 .*10000")
    for rows, truncated in ((10_000, False), (10_001, True)):
        result = query(rows, limit=10_000).json
        assert_same(result["rows"], [[str(number)] for number in range(10_000)])
        assert result["truncated"] is truncated


def test_the_size_of_an_upload(calve, api):
    """Each record is padded to a mebibyte with blanks, so the table stays small."""
    path = f"{TABLE}/files?format=jsonl"
    with Unfinished(api, path, 4 * GIB + 1) as upload:
        assert_refused(upload.response(), "413 .*4 GiB")

    rows = [{"v": number} for number in range(4 * GIB // MIB)]
    with Unfinished(api, path, 4 * GIB) as upload:
        for row in rows:
            upload.send(encode(row).ljust(MIB - 1) + b"\n")
        assert upload.response().status == 200
    assert_same(stored(calve.table(TABLE)), rows)


def test_the_size_of_an_upload_that_does_not_state_it(calve, api):
    with Unfinished(api, f"{TABLE}/files?format=jsonl", None) as upload:
        for _ in range(4 * GIB // MIB):
            upload.send(b"%x\r\n%s\n\r\n" % (MIB, b'{"v": 1}'.ljust(MIB - 1)))
        upload.send(b"1\r\n\n\r\n0\r\n\r\n")
        assert_refused(upload.response(), "413 .*4 GiB")
    assert calve.table(TABLE).count() == 0


def test_the_size_of_a_request_to_the_catalog(api):
    url = f"{api.url}/iceberg/v1/namespaces"
    assert_refused(call("POST", url, b"", {"content-length": str(8 * MIB + 1)}), "413 .*8 MiB")
    assert call("POST", url, b'{"namespace": ["shop"]}'.rjust(8 * MIB)).status == 200
    assert ["shop"] in call("GET", url).json["namespaces"]


def test_the_size_of_a_result(api):
    """A row has 8 KiB of text, and counts for a few bytes more. The row that passes the limit is the last."""

    def query(rows):
        result = api.ok("POST", "sql", {"sql": f"select repeat('x', {8 * KIB}) from range({rows})"})
        return len(result["rows"]), result["truncated"]

    assert query(511) == (511, False)
    assert query(513) == (512, True)
