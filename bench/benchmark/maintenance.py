"""What maintenance costs a stream, what it gains a reader, and how its compaction compares with Spark's."""

import os
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from benchmark.freshness import Freshness, Stream, warm_stream
from benchmark.workload import RUN_SECONDS_MAX, start_producer
from harness.kafka import Cluster
from harness.spark import Spark
from harness.table import Table

BYTES_PER_SECOND = 5_000_000
# Calve's defaults, spelled out so that Spark writes the same.
PROPERTIES = {
    "write.parquet.compression-codec": "zstd",
    "write.parquet.compression-level": "1",
    "write.target-file-size-bytes": str(256 << 20),
}
SPARK = {"spark.driver.memory": "6g", "spark.driver.extraJavaOptions": "-XX:+UseParallelGC"}
WRITTEN_ONCE = "shop.once"
SCANS = {
    "Every column": "select count(*) as n, bit_xor(xxhash64(*)) as digest from {}",
    "Three columns": "select kind, max(amount), sum(duration_ms) from {} group by 1 order by 1",
}


@dataclass(frozen=True)
class Scans:
    files: int
    files_written_once: int
    seconds: dict[str, tuple[float, float]]  # Of the maintained table, and of the one written once.


@dataclass(frozen=True)
class Compaction:
    files: int
    bytes: int
    calve_cpu_seconds: float
    spark_cpu_seconds: float
    calve_peak_bytes: int


@dataclass(frozen=True)
class Maintenance:
    maintained: Freshness
    unmaintained: Freshness
    complaints: list[str]  # Whatever the maintaining worker logged about a failure or a batch read again.
    scans: Scans
    compaction: Compaction


def measure_scans(stream: Stream, rounds: int) -> Scans:
    """Of the table as the stream left it, while the stream goes on."""
    table, once = stream.table, Table(stream.table.warehouse, WRITTEN_ONCE)
    with start_producer(stream.topic, 10**10, stream.calve.folder / "more", rate=BYTES_PER_SECOND):
        loaded = table.load()
        pinned = f"{table.name} version as of {loaded.metadata.current_snapshot_id}"
        files = len(list(loaded.scan().plan_files()))
        with Spark(table.warehouse, stream.calve.folder, SPARK) as spark:
            write_once(spark, pinned)
            seconds = {
                name: time_in_turns(spark, query, [pinned, once.name], rounds)
                for name, query in SCANS.items()
            }
    return Scans(files, len(once.files()), seconds)


def write_once(spark: Spark, source: str) -> str:
    """Names a copy that has no more files than it needs, and no deletes."""
    properties = ", ".join(f"'{key}' = '{value}'" for key, value in PROPERTIES.items())
    spark(
        f"create table {WRITTEN_ONCE} tblproperties ({properties}) "
        f"as select /*+ coalesce(1) */ * from {source}"
    )
    return WRITTEN_ONCE


def time_in_turns(spark: Spark, query: str, sources: list[str], rounds: int) -> tuple[float, float]:
    """The medians, after a round that warms Spark up and compares the results."""
    if spark(query.format(sources[0])) != spark(query.format(sources[1])):
        raise RuntimeError(f"the tables differ in: {query}")
    times: list[list[float]] = [[], []]
    # A short query gets more rounds, since its time varies more.
    while len(times[0]) < rounds or sum(times[0]) < 10 * rounds:
        for source, taken in zip(sources, times, strict=True):
            began = time.monotonic()
            spark(query.format(source))
            taken.append(time.monotonic() - began)
    return median(times[0]), median(times[1])


def measure_compaction(stream: Stream, rounds: int) -> Compaction:
    """Each rewrites the same small files, and is then rolled back. Spark's first run only warms it up."""
    calve, table = stream.calve, stream.table
    files, rows, start = table.files(), table.count(), table.snapshot_id()
    size = sum(file.stat().st_size for file in files)

    def check_and_undo() -> None:
        if table.count() != rows or len(table.files()) > 2 * size // (256 << 20) + 2:
            raise RuntimeError(
                f"a compaction left {table.count()} of {rows} rows, in {len(table.files())} files"
            )
        calve.call("rollback", table.name, "--to", str(start), "--skip")
        os.sync()

    by_spark, by_calve = [], []
    with Spark(table.warehouse, calve.folder, SPARK) as spark:
        for turn in range(rounds + 1):
            before = spark.cpu_seconds()
            spark(f"call system.rewrite_data_files(table => 'calve.{table.name}')")
            by_spark.append(spark.cpu_seconds() - before)
            check_and_undo()
            if turn > 0:
                by_calve.append(
                    calve.spawn("maintain", table.name, measured=True).finish(seconds=RUN_SECONDS_MAX).usage
                )
                check_and_undo()
    cpu, peak = median(run.cpu_seconds for run in by_calve), max(run.peak_bytes for run in by_calve)
    return Compaction(len(files), size, cpu, median(by_spark[1:]), peak)


def measure_maintenance(cluster: Cluster, folder: Path, seconds: int, rounds: int) -> Maintenance:
    with warm_stream(cluster, folder / "maintained", properties=PROPERTIES) as stream:
        stream.send(seconds, BYTES_PER_SECOND)
        scans = measure_scans(stream, rounds)
        lines = stream.worker.terminate().stderr.splitlines()
        complaints = [
            line for line in lines if " info " not in line or "read again" in line or "meanwhile" in line
        ]
        maintained = stream.freshness()
    os.sync()
    with warm_stream(cluster, folder / "unmaintained", properties=PROPERTIES, maintenance=False) as stream:
        stream.send(seconds, BYTES_PER_SECOND)
        stream.worker.terminate()
        return Maintenance(
            maintained, stream.freshness(), complaints, scans, measure_compaction(stream, rounds)
        )
