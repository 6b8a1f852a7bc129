"""`calve load` and uploads: modes, inputs, and all or nothing."""

import os
import pty
import signal
import subprocess
import time
from datetime import date

import pyarrow as pa
import pytest

from harness.api import Api
from harness.java import agreed_rows
from harness.kafka import numbered
from harness.lake import use_bucket
from harness.paths import CALVE
from harness.process import tethered
from harness.table import open_catalog
from harness.waiting import wait_until


@pytest.fixture
def table(calve):
    return calve.table("shop.prices")


def write(calve, name, text):
    path = calve.folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return name


def prices(rows):
    return sorted((row["sku"], row["price"]) for row in rows)


def write_large(calve, rows):
    with (calve.folder / "large.csv").open("w") as file:
        file.write("id,text\n")
        file.writelines(f"{number},{number * 2654435761:x}{' filler' * 20}\n" for number in range(rows))
    return "large.csv"


@pytest.mark.parametrize("version", [2, 3])
def test_append_upsert_and_replace(calve, table, java, version):
    calve.config["tables"][table.name] = {"format_version": version}
    first = write(calve, "first.csv", "sku,price\n007,1\n010,2\n")
    second = write(calve, "second.csv", "Price;SKU;since\n3;007;2026-01-05\n4;111;\n5;111;\n")
    assert calve.call("load", table.name, first).stdout == "shop.prices: loaded 2 rows from 1 file\n"
    calve.call("load", table.name, first)
    assert prices(agreed_rows(java, table)) == [("007", 1), ("007", 1), ("010", 2), ("010", 2)]

    calve.call("load", table.name, second, "--mode", "upsert", "--key", "sku")
    assert prices(agreed_rows(java, table)) == [("007", 3), ("010", 2), ("010", 2), ("111", 5)]
    assert {row["since"] for row in table.rows()} == {date(2026, 1, 5), None}
    # It is still an append table, and these digits are still codes.
    calve.call("load", table.name, write(calve, "third.csv", "sku,price\n111,6\n"))
    assert prices(table.rows())[-2:] == [("111", 5), ("111", 6)]

    calve.call("load", table.name, first, "--mode", "replace")
    assert prices(agreed_rows(java, table)) == [("007", 1), ("010", 2)]


def test_a_table_that_an_upsert_makes_keeps_its_key(calve, table, java):
    calve.call("load", table.name, write(calve, "a.csv", "sku,price\na,1\nb,2\n"), "--key", "sku")
    second = write(calve, "b.csv", "sku,price\nb,3\nc,4\nc,5\n")
    calve.call("load", table.name, second)
    Api(calve).post(table.name, {"sku": "a", "price": 9})
    assert prices(agreed_rows(java, table)) == [("a", 9), ("b", 3), ("c", 5)]
    assert "cannot be append" in calve.call("load", table.name, second, "--mode", "append", expect=2).stderr
    assert (
        "line 3"
        in calve.call("load", table.name, write(calve, "c.csv", "sku,price\nd,1\n,2\n"), expect=2).stderr
    )
    calve.call("load", table.name, second, "--mode", "replace")
    assert prices(agreed_rows(java, table)) == [("b", 3), ("c", 5)]


def test_a_replacement_forgets_deleted_keys(calve, table):
    calve.config["tables"][table.name] = {
        "mode": "upsert",
        "key": "sku",
        "order_by": "price",
        "delete_when": "gone",
    }
    calve.call("load", table.name, write(calve, "a.csv", "sku,price,gone\na,5,true\nb,5,false\nc,5,false\n"))
    older = write(calve, "b.csv", "sku,price,gone\na,1,false\nb,1,false\n")
    assert "2 superseded changes" in calve.call("load", table.name, older).stdout
    calve.call("load", table.name, older, "--mode", "replace")
    assert prices(table.rows()) == [("a", 1), ("b", 1)]


@pytest.mark.parametrize(
    ("defaults", "flags"),
    [({"mode": "upsert", "key": ["sku"]}, []), ({"key_format": "string"}, ["--key", "sku"])],
)
def test_a_new_table_gets_its_key_under_any_defaults(calve, defaults, flags):
    calve.config |= {"defaults": defaults, "tables": {"shop.listed": {}}}
    calve.call("load", "shop.prices", write(calve, "a.csv", "sku,price\na,1\na,2\n"), *flags)
    assert [row["price"] for row in calve.table("shop.prices").rows()] == [2]


@pytest.mark.parametrize("key_format", ["raw", "string"])
def test_a_loaded_key_does_not_depend_on_the_format_of_kafka_keys(calve, key_format):
    calve.config["defaults"] = {"key_format": key_format}
    for price, flags in enumerate([["--key", "sku"], ["--key", "sku"], [], []]):
        calve.call("load", "shop.prices", write(calve, "a.csv", f"sku,price\na,{price}\n"), *flags)
        assert prices(calve.table("shop.prices").rows()) == [("a", price)]


def test_globs_folders_buckets_and_pipes(calve, minio):
    bucket = use_bucket(calve, minio)
    for number in (1, 2):
        write(calve, f"in/{number}.csv", f"id\n{number}\n")
        minio.s3.put_object(Bucket=bucket, Key=f"in/{number}.jsonl", Body=b'{"id":%d}' % (number * 10))
    write(calve, "in/_SUCCESS", "")
    sources = {
        "glob": (["in/*.csv", "in/1.csv"], [1, 2]),
        "folder": (["in"], [1, 2]),
        "objects": ([f"s3://{bucket}/in/*.jsonl", "in/2.csv"], [2, 10, 20]),
        "prefix": ([f"s3://{bucket}/in"], [10, 20]),
    }
    for name, (inputs, ids) in sources.items():
        calve.call("load", name, *inputs)
        assert [row["id"] for row in calve.sql(f'select id from default."{name}" order by id')] == ids
    subprocess.run(
        ["bash", "-c", '"$0" load piped - <(gzip <in/2.csv) <in/1.csv', CALVE], cwd=calve.folder, check=True
    )
    assert calve.sql("select sum(id) as ids from default.piped") == [{"ids": 3}]
    for missing in ("in/*.tsv", f"s3://{bucket}/in/3.jsonl"):
        assert f"no file {missing}" in calve.call("load", "glob", missing, expect=2).stderr


def test_a_broken_file_or_a_dry_run_changes_nothing(calve, table):
    good = write(calve, "good.csv", "sku,price,extra\n007,1,x\n")
    broken = write(calve, "broken.jsonl", '{"sku":"b","other":1}\n' * 80_000 + '{"sku":\n')
    shown = calve.call("load", table.name, good, "--dry-run").stdout
    assert [line.split() for line in shown.splitlines()[1:4]] == [
        ["sku", "string", "new"],
        ["price", "long", "new"],
        ["extra", "string", "new"],
    ]
    assert not calve.warehouse.exists()
    assert "broken.jsonl: line 80001" in calve.call("load", table.name, good, broken, expect=2).stderr
    assert table.metadata_location() is None

    calve.call("load", table.name, write(calve, "first.csv", "sku,price\na,1\n"))
    before, files = table.metadata_location(), table.stored_files()
    calve.call("load", table.name, good, broken, "--mode", "replace", expect=2)
    misfit = calve.call("load", table.name, write(calve, "misfit.csv", "sku,price\nb,2\nc,free\n"), expect=2)
    assert "line 3" in misfit.stderr
    calve.call("load", table.name, good, "--dry-run")
    assert (table.metadata_location(), table.stored_files()) == (before, files)


@pytest.mark.parametrize("pattern", ["exports", "exports/**", "exports/*/*.csv", "{}/exports/*/p.csv"])
def test_files_come_in_the_order_of_their_whole_paths(calve, table, pattern):
    write(calve, "exports/2026-1/p.csv", "sku,price\na,1\n")
    write(calve, "exports/2026/p.csv", "sku,price\na,2\n")
    calve.call("load", table.name, pattern.format(calve.folder), "--key", "sku")
    assert prices(table.rows()) == [("a", 2)]


def test_input_that_cannot_all_be_read_loads_nothing(calve, table):
    def complaint(source, **options):
        # Root would read any folder.
        humble = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
        command = tethered([*humble, CALVE, "load", table.name, source])
        ended = subprocess.run(command, cwd=calve.folder, capture_output=True, text=True, **options)
        assert (ended.returncode, table.metadata_location()) == (2, None)
        return ended.stderr

    for folder in ("a", "b"):
        write(calve, f"exports/{folder}/prices.csv", "sku,price\na,1\n")
    (calve.folder / "exports/b").chmod(0)
    for pattern in ("exports/*/*.csv", "exports/*/prices.csv", "exports/**", "exports"):
        assert "cannot be read" in complaint(pattern)
    (calve.folder / "exports/b").chmod(0o700)
    (calve.folder / "exports/c").mkdir()
    (calve.folder / "exports/c/prices.csv").symlink_to("unmounted.csv")
    assert "cannot be read" in complaint("exports/*/prices.csv")

    reader, writer = os.pipe2(os.O_NONBLOCK)
    with os.fdopen(reader) as unfinished, os.fdopen(writer, "w") as pipe:
        print("sku,price\na,1", file=pipe, flush=True)
        assert "cannot be read to its end" in complaint("-", stdin=unfinished)


def test_a_load_obeys_the_configuration(calve, table, topic):
    calve.define(
        topic, table.name, mask={"email": "redact"}, transform="select id * 10 as id, email from records"
    )
    topic.send([{"id": 1, "email": "a@example.org"}])
    calve.catch_up()
    file = write(calve, "a.csv", "id,email\n2,b@example.org\n")
    calve.call("load", table.name, file)
    assert (table.ids(), "example.org" in repr(table.rows())) == ([10, 20], False)
    assert "from a topic" in calve.call("load", table.name, file, "--mode", "replace", expect=2).stderr
    topic.send(numbered(3, 4))
    calve.catch_up()
    assert table.ids() == [10, 20, 30]


def test_a_long_upsert_lands_beside_a_busy_topic(calve, table, topic):
    calve.define(topic, table.name, mode="upsert", key=["id"], freshness="100ms")
    topic.send([{"id": -1, "text": "0"}])
    calve.start()
    calve.wait_for_rows(table, 1)
    loading, sent = calve.spawn("load", table.name, write_large(calve, 300_000)), 0
    while loading.exit_code is None:
        sent += 1
        topic.send([{"id": -1, "text": str(sent)}])
        time.sleep(0.02)
    loading.finish()
    wait_until("the topic is read", lambda: calve.status(table)["partitions"][0]["next_offset"] == sent + 1)
    query = f"select count(*) as n, max(text) filter (id = -1) as last from {table.name}"
    assert calve.sql(query) == [{"n": 300_001, "last": str(sent)}]


def test_another_engines_table_gets_no_columns_of_calves(calve, table):
    catalog = open_catalog(calve.warehouse, create=True)
    catalog.create_namespace("shop")
    rows = pa.table({"sku": ["a"], "price": pa.array([1], pa.int32())})
    catalog.create_table(table.name, rows.schema).append(rows)
    calve.call("load", table.name, write(calve, "a.csv", "sku,price\n12,2\n"))
    assert table.rows() == [{"sku": "12", "price": 2}, {"sku": "a", "price": 1}]


def test_a_large_file_streams_within_the_limit_and_an_interruption_loads_nothing(calve, table):
    file = write_large(calve, 1_500_000)
    interrupted = calve.spawn("load", table.name, file)
    wait_until("it writes", lambda: any(calve.warehouse.rglob("*.parquet")))
    os.kill(interrupted.pid, signal.SIGINT)
    assert "nothing was loaded" in interrupted.finish(expect=1).stderr
    assert (table.count(), table.stored_files()) == (0, set())

    usage = calve.spawn("load", table.name, file, "--memory-limit", "192MiB", measured=True).finish().usage
    assert usage.peak_bytes < 192 << 20 < (calve.folder / file).stat().st_size
    ids = table.load().scan(selected_fields=("id",)).to_arrow()["id"]
    assert (len(ids), len(ids.unique()), len(table.load().snapshots())) == (1_500_000, 1_500_000, 1)


def test_a_terminal_shows_a_bar(calve, table):
    terminal, screen = pty.openpty()
    subprocess.run(
        [CALVE, "load", table.name, write_large(calve, 100)], cwd=calve.folder, stderr=screen, check=True
    )
    os.close(screen)
    assert "%" in os.read(terminal, 10_000).decode()


def test_uploads(calve, table):
    api, body = Api(calve), "sku;price;since\r\nшип;1,5;03.04.2026\r\n".encode("utf-16")
    assert api.upload(table.name, body, {"dry-run": "true", "date-order": "dmy"}).json["columns"][2] == {
        "name": "since",
        "type": "date",
        "new": True,
    }
    refusals = [
        (b"since\n03/04/2026\n", {}, 422, "date-order=dmy"),
        (b'a,b\n1,2\n"3,4\n', {"name": "x.csv"}, 422, "x.csv: line 3"),
        (body, {"mdoe": "replace"}, 400, "did you mean 'mode'"),
        (body, {"mode": "upsert"}, 409, "key=COLUMN"),
        (b"", {}, 400, "empty"),
    ]
    for sent, query, status, words in refusals:
        answer = api.upload(table.name, sent, query)
        assert (answer.status, words in answer.json["error"]["message"]) == (status, True), answer.body
    assert api.upload(table.name, b"", content_length=str(5 << 30)).status == 413
    assert table.metadata_location() is None

    answers = [
        api.upload(table.name, body, {"date-order": "dmy"}, idempotency_key="a").json for _ in range(2)
    ]
    assert [(each["rows"], each["replayed"]) for each in answers] == [(1, False), (1, True)]
    assert table.records() == [{"sku": "шип", "price": 1.5, "since": date(2026, 4, 3)}]
    assert api.upload(table.name, body, {"date-order": "mdy"}, idempotency_key="a").status == 422


def test_a_replacement_needs_rows_and_a_table_that_keeps_them_all(calve, table):
    file = write(calve, "prices.csv", "sku,price\n007,1\n")
    calve.call("load", table.name, file)
    failed_export = write(calve, "failed.csv", "ERROR: no such table\n")
    assert "no rows" in calve.call("load", table.name, failed_export, "--mode", "replace", expect=2).stderr
    calve.config["tables"][table.name] = {"dedupe": {"key": "sku", "window": "1h"}}
    assert "'dedupe'" in calve.call("load", table.name, file, "--mode", "replace", expect=2).stderr
    assert prices(table.rows()) == [("007", 1)]


def test_patterns_and_folders_reach_every_depth(calve, table):
    for number, name in enumerate(["d/t.csv", "d/x/t.csv", "d/x/y/t.csv", "d/x/t.txt", "other/t.csv"]):
        write(calve, name, f"id\n{number}\n")
    (calve.folder / "d/linked").symlink_to(calve.folder / "other")
    for inputs, ids in (("d/**/*.csv", [0, 1, 2, 4]), ("d/x/**", [1, 2, 3]), ("d", [0, 1, 2, 3, 4])):
        calve.call("load", table.name, inputs, "--mode", "replace")
        assert table.ids() == ids, inputs
    assert "stand alone" in calve.call("load", table.name, "d/**.csv", expect=2).stderr


def test_a_load_cannot_go_round_the_rules_of_a_table(calve, table):
    file = write(calve, "prices.csv", "sku,price\n007,1\n")
    calve.config["tables"][table.name] = {"dedupe": {"key": "sku", "window": "1h"}}
    calve.call("load", table.name, file)
    calve.config["tables"] = {"shop.bare": {"transform": "select price from records"}}
    assert "it has 'dedupe'" in calve.call("load", table.name, file, expect=2).stderr
    assert "transform" in calve.call("load", "shop.bare", file, "--key", "sku", expect=2).stderr
    assert prices(table.rows()) == [("007", 1)]
