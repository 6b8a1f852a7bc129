"""What random updates cost a keyed table, beside appends of the same records, and its readers."""

import os
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchmark.maintenance import PROPERTIES, SCANS, SPARK, time_in_turns, write_once
from benchmark.workload import EVENT_BYTES, PARTITIONS, RUN_SECONDS_MAX, produce
from harness.calve import Calve
from harness.kafka import Cluster
from harness.process import Usage, cpu_seconds_of
from harness.spark import Spark

# The index of ten million keys fits within the first, and not within the second.
AMPLE_MEMORY, SCANT_MEMORY = "1GiB", "256MiB"
STREAM_BYTES_PER_SECOND = 10_000_000


@dataclass
class Costs:
    """Each run is a process of its own, so those of a keyed table begin by building the index."""

    appends: list[Usage] = field(default_factory=list)
    updates: list[Usage] = field(default_factory=list)
    index_alone: list[Usage] = field(default_factory=list)
    full_scans: list[Usage] = field(default_factory=list)


@dataclass(frozen=True)
class Reads:
    updates: int
    worker_cpu_seconds: float
    dead_rows: int
    data_files: int
    delete_files: int
    seconds: dict[str, tuple[float, float]]  # Of the table that is being updated, and of a clean copy.


@dataclass(frozen=True)
class Upserts:
    keys: int
    updates: int
    format_version: int
    fewer_keys: Costs  # A tenth.
    in_memory: Costs
    on_disk: Costs
    reads: Reads | None


class Mirror:
    """A keyed table with a row for each key, and an append table that gets only the updates."""

    def __init__(self, cluster: Cluster, folder: Path, keys: int, format_version: int) -> None:
        self._keys, self._folder, self._seed = keys, folder, 0
        self._topic = cluster.create_topic(PARTITIONS)
        self._keyed, self._plain = Calve(folder / "keyed", cluster), Calve(folder / "plain", cluster)
        shared: dict[str, Any] = {"properties": PROPERTIES, "maintenance": False, "freshness": "10s"}
        self._table = self._keyed.define(self._topic, mode="upsert", format_version=format_version, **shared)
        self._appended = self._plain.define(self._topic, start="latest", **shared)
        self._keyed.config["memory_limit"] = self._plain.config["memory_limit"] = AMPLE_MEMORY
        self._send(keys, keys="each")
        self._run(self._keyed, "run", "--until-caught-up")

    def measure_round(self, updates: int, costs: Costs, memory_limit: str = AMPLE_MEMORY) -> None:
        self._run(self._keyed, "maintain")
        costs.full_scans.append(
            self._run(self._keyed, "sql", f"select bit_xor(hash(t)) from {self._table.name} t")
        )
        self._keyed.config["memory_limit"] = memory_limit
        self._send(1, keys=self._keys)
        costs.index_alone.append(self._run(self._keyed, "run", "--until-caught-up"))
        self._run(self._plain, "run", "--until-caught-up")

        appended = self._appended.count()
        self._send(updates, keys=self._keys)
        costs.appends.append(self._run(self._plain, "run", "--until-caught-up"))
        costs.updates.append(self._run(self._keyed, "run", "--until-caught-up"))
        self._keyed.config["memory_limit"] = AMPLE_MEMORY
        if self._appended.count() - appended != updates:
            raise RuntimeError(f"expected {updates} appends, and found {self._appended.count() - appended}")
        self._check()

    def measure_reads(self, seconds: int, rounds: int) -> Reads:
        """Of the snapshot with the most dead rows, among all that a stream of updates gives."""
        self._run(self._keyed, "maintain")
        self._keyed.config["tables"][self._table.name]["maintenance"] = True
        began_ms, updates = time.time() * 1000, seconds * STREAM_BYTES_PER_SECOND // EVENT_BYTES
        with self._keyed.start() as worker:
            self._send(updates, keys=self._keys, rate=STREAM_BYTES_PER_SECOND)
            worker.wait_until("every update is committed", self._has_caught_up)
            cpu_seconds = cpu_seconds_of(worker.pid)
            worker.terminate()
        self._check()
        snapshots = [each for each in self._table.load().snapshots() if each.timestamp_ms > began_ms]
        summaries = {
            each.snapshot_id: each.summary.additional_properties for each in snapshots if each.summary
        }
        worst = max(summaries, key=lambda snapshot: int(summaries[snapshot]["total-records"]))
        pinned = f"{self._table.name} version as of {worst}"
        with Spark(self._table.warehouse, self._folder, SPARK) as spark:
            sources = [pinned, write_once(spark, pinned)]
            times = {name: time_in_turns(spark, query, sources, rounds) for name, query in SCANS.items()}
        rows, files, deletes = (
            int(summaries[worst][f"total-{what}"]) for what in ("records", "data-files", "delete-files")
        )
        return Reads(updates, cpu_seconds, rows - self._keys, files, deletes, times)

    def _has_caught_up(self) -> bool:
        status = self._keyed.status(self._table)
        return bool(status["rows"] + status["superseded"] == sum(self._topic.end_offsets()))

    def _send(self, records: int, **options: object) -> None:
        self._seed += 1
        produce(self._topic, records, self._folder / "produce", seed=self._seed, **options)

    def _run(self, calve: Calve, *arguments: str) -> Usage:
        os.sync()
        with calve.spawn(*arguments, measured=True) as process:
            usage = process.finish(seconds=RUN_SECONDS_MAX).usage
        step = f"{self._folder.name}, {calve.folder.name}, {arguments[0]}"
        print(f"{step}: {usage.cpu_seconds:.1f} CPU s, {usage.wall_seconds:.1f} s", file=sys.stderr)
        return usage

    def _check(self) -> None:
        [found] = self._keyed.sql(
            f"select count(*) as rows, count(distinct _kafka.key) as keys from {self._table.name}"
        )
        if found != {"rows": self._keys, "keys": self._keys}:
            raise RuntimeError(f"expected a row for each of {self._keys} keys, and found {found}")


def measure_upserts(
    cluster: Cluster, folder: Path, keys: int, format_version: int, seconds: int, rounds: int
) -> Upserts:
    updates = keys // 4
    small = Mirror(cluster, folder / "small", keys // 10, format_version)
    large = Mirror(cluster, folder / "large", keys, format_version)
    fewer_keys, in_memory, on_disk = Costs(), Costs(), Costs()
    for _ in range(rounds):
        small.measure_round(updates, fewer_keys)
        large.measure_round(updates, in_memory)
    large.measure_round(updates, on_disk, SCANT_MEMORY)
    reads = large.measure_reads(seconds, rounds) if seconds else None
    return Upserts(keys, updates, format_version, fewer_keys, in_memory, on_disk, reads)
