"""Configuration. Each function gives the table's options, a record and its row."""

import json

from .capped import KIB, MIB
from .edges import AVRO_TEXT, TABLE, Edge, avro_of, columns, each


def schema_file(folder, size):
    (folder / "r.avsc").write_text(json.dumps(AVRO_TEXT).rjust(size))
    return {"schema_file": "r.avsc"}, avro_of(AVRO_TEXT, {"v": "a"}), {"v": "a"}


def long_transform(_, size):
    sql = "select v + 1 as v".ljust(size - len("from records")) + "from records"
    return {"transform": sql}, {"v": 1}, {"v": 2}


def wide_key(_, count):
    return {"mode": "upsert", "key": list(columns(count))}, columns(count), columns(count)


SETTINGS = {
    "schema file": Edge(8 * MIB, schema_file, "larger than 8 MiB"),
    "transform text": Edge(256 * KIB, long_transform, "longer than 256 KiB"),
    "key columns": Edge(64, wide_key, "from 1 to 64"),
    "max_columns": Edge(10_000, lambda _, count: ({"max_columns": count}, {"v": 1}, {"v": 1}), "1 to 10"),
    "max_record_size": Edge(
        64 * MIB, lambda _, size: ({"max_record_size": f"{size}B"}, {"v": 1}, {"v": 1}), "64MiB"
    ),
}


@each(SETTINGS)
def test_a_setting_past_a_limit_is_refused_before_any_record_is_read(calve, topic, edge):
    options, _, _ = edge.make(calve.folder, edge.past)
    calve.define(topic, **options)
    assert edge.refusal in calve.catch_up(expect=2).stderr

    options, record, row = edge.make(calve.folder, edge.within)
    topic.send([record])
    table = calve.define(topic, **options)
    calve.catch_up()
    assert table.records() == [row]


def test_the_size_of_the_configuration_file(calve):
    def load(size, expect):
        text = f"warehouse: {calve.warehouse}\nmemory_limit: {calve.memory_limit}B\n"
        last = f"\ntables: {{{TABLE}: {{columns: {{v: double}}}}}}\n"
        (calve.folder / "large.yaml").write_text(f"{text}#".ljust(size - len(last), "x") + last)
        return calve.call("load", TABLE, "a.jsonl", "--config", "large.yaml", expect=expect)

    (calve.folder / "a.jsonl").write_text('{"v": 1}\n')
    assert "larger than 8 MiB" in load(8 * MIB + 1, expect=2).stderr
    load(8 * MIB, expect=0)
    assert (calve.table(TABLE).types(), calve.table(TABLE).records()) == ({"v": "double"}, [{"v": 1}])


def test_the_least_memory_limit(calve):
    (calve.folder / "a.jsonl").write_text('{"v": 1}\n')
    calve.memory_limit = 127 * MIB
    assert "at least 128MiB" in calve.call("load", TABLE, "a.jsonl", expect=2).stderr
    calve.memory_limit = 128 * MIB
    calve.call("load", TABLE, "a.jsonl")
    assert calve.table(TABLE).records() == [{"v": 1}]


def test_the_size_of_an_erasures_condition(calve, topic):
    """It is measured with the query around it, which takes 41 bytes."""

    def erase(size, expect):
        (calve.folder / "where.sql").write_text("v in (0,".ljust(size - len("1)")) + "1)")
        return calve.call("erase", TABLE, "--where-file", "where.sql", "--yes", expect=expect)

    topic.send([{"v": 1}, {"v": 2}])
    table = calve.define(topic)
    calve.catch_up()
    assert "256 KiB" in erase(256 * KIB + 1, expect=2).stderr
    assert table.records() == [{"v": 1}, {"v": 2}]
    erase(256 * KIB - 41, expect=0)
    assert table.records() == [{"v": 2}]
